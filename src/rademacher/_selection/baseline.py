"""The baseline of a comparison: a column's name, or a vector matched to the table's rows."""

from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._sample.cells import label_keys
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import Block, Layout, Sample, map_blocks
from rademacher._tables.convert import as_table
from rademacher._tables.native import is_pandas, vector_of


def with_baseline(table: Sample, data: Any, baseline: Any) -> tuple[Sample, int | None]:
    """Return the table and the baseline's column in it. A vector becomes a last column.

    `data` is the table as the user gave it.
    """
    if baseline is None:
        return table, None
    if isinstance(baseline, str | Number):
        return table, _column_named(baseline, table.layout)
    values = _in_row_order(baseline, data, table)
    names = (*table.layout.names, "baseline")
    return map_blocks(table, partial(_append, values=values), names=names), len(names) - 1


def _column_named(name: Any, layout: Layout) -> int:
    texts = [str(column) for column in layout.names]
    for spelling in (str, lambda text: str(text).strip().casefold()):
        matches = [column for column, text in enumerate(texts) if spelling(text) == spelling(name)]
        if len(matches) == 1:
            return matches[0]
    close = get_close_matches(str(name), texts[:10_000], n=5) or texts[:5]
    constant = "" if isinstance(name, str) else " For a constant, pass a vector of it."
    raise InputError(
        f"The baseline {name!r} is not a candidate in {layout.source}. Name one of its "
        f"{len(texts):,} columns, such as {', '.join(map(repr, close))}.{constant}"
    )


def _in_row_order(baseline: Any, data: Any, table: Sample) -> NDArray[Any]:
    if hasattr(baseline, "compute"):
        baseline = baseline.compute()
    values = as_table(vector_of(baseline, "baseline"), "baseline").load().block.values
    parts = sorted(table.reduce(_ids_of), key=lambda part: part[0])
    n = sum(length for _, length, _ in parts)
    if len(values) != n:
        raise InputError(
            f"The baseline has {len(values):,} values, and {table.layout.source} has {n:,} rows. "
            "Give one value for each row."
        )
    if not is_pandas(baseline):
        return values
    ids = [keys for _, _, keys in parts if keys is not None]
    return values[_matched(baseline.index, data, np.concatenate(ids) if ids else None)]


def _matched(index: Any, data: Any, ids: Keys | None) -> Any:
    """Return where in the baseline's `index` each row of the table is."""
    import pandas as pd

    def keys(labels: Any) -> Any:
        return pd.Index(label_keys(vector_of(labels, "the index"))[0])

    numbered = index.equals(pd.RangeIndex(len(index)))
    if index.equals(data.index) if is_pandas(data) else (numbered and ids is None):
        return slice(None)
    # The rows may be named by the table's index, or by its column of ids.
    namings = [keys(data.index)] if is_pandas(data) else []
    namings += [] if ids is None else [pd.Index(ids)]
    own = keys(index)
    for names in namings:
        if own.equals(names):
            return slice(None)
        # A default index may number the rows as they came, and not by their ids.
        doubtful = numbered and index.name is None and not is_pandas(data)
        if own.is_unique and names.is_unique and not doubtful and names.isin(own).all():
            return own.get_indexer(names)
    raise InputError(
        "The baseline's index does not match the table's rows one to one. Give both the same "
        "index. Or, if their rows are in the same order, pass baseline.to_numpy()."
    )


def _ids_of(block: Block) -> list[tuple[int, int, Keys | None]]:
    return [(block.start, len(block.values), block.ids)]


def _append(block: Block, values: NDArray[Any]) -> Block:
    column = values[block.start :][: len(block.values)]
    # Keep a compact table compact wherever that changes no value.
    with np.errstate(invalid="ignore", over="ignore"):
        narrowed = column.astype(block.values.dtype)
    lossless = np.array_equal(narrowed, column)
    return replace(block, values=np.hstack([block.values, narrowed if lossless else column]))
