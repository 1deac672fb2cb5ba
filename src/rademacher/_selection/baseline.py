"""The baseline of a comparison: a column's name, or a vector matched to the table's rows."""

import sys
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._tables.convert import as_table
from rademacher._tables.randomness import Keys, keys_of
from rademacher._tables.table import Block, Layout, Table, map_blocks

_BY_POSITION = "If the rows are in the same order, pass baseline.to_numpy()."


def with_baseline(table: Table, data: Any, baseline: Any) -> tuple[Table, int | None]:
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


def _in_row_order(baseline: Any, data: Any, table: Table) -> NDArray[Any]:
    if hasattr(baseline, "compute"):
        baseline = baseline.compute()
    index = _index_of(baseline)
    plain = baseline if index is None else baseline.reset_index(drop=True)
    values = as_table(plain, "baseline").load().block.values
    parts = sorted(table.reduce(_ids_of), key=lambda part: part[0])
    n = sum(length for _, length, _ in parts)
    if values.shape != (n, 1):
        raise InputError(
            f"The baseline has {values.shape[0]:,} rows and {values.shape[1]:,} columns, and "
            f"{table.layout.source} has {n:,} rows. Give one value for each row."
        )
    if index is None:
        return values
    ids = [keys for _, _, keys in parts if keys is not None]
    return values[_matched(index, _index_of(data), np.concatenate(ids) if ids else None)]


def _matched(index: Any, table_index: Any, ids: Keys | None) -> Any:
    """Return where in the baseline's `index` each row of the table is."""
    import pandas as pd

    if table_index is None and ids is not None:
        index, table_index = pd.Index(keys_of(index.to_numpy())), pd.Index(ids)
    if index.equals(pd.RangeIndex(len(index)) if table_index is None else table_index):
        return slice(None)
    if table_index is None:
        raise InputError(f"The baseline has an index, but the table has none. {_BY_POSITION}")
    if not (index.is_unique and table_index.is_unique):
        raise InputError(
            "The baseline's index differs from the table's, and repeated labels keep the two from "
            "being matched. Give both the same index."
        )
    places = index.get_indexer(table_index)
    if (places < 0).any():
        raise InputError(
            f"The baseline's index lacks {(places < 0).sum():,} of the table's {len(places):,} "
            f"rows, first data row {places.argmin() + 1:,}. Give both one index. {_BY_POSITION}"
        )
    return places


def _index_of(data: Any) -> Any:
    pandas = sys.modules.get("pandas")
    return data.index if pandas and isinstance(data, pandas.Series | pandas.DataFrame) else None


def _ids_of(block: Block) -> list[tuple[int, int, Keys | None]]:
    return [(block.start, len(block.values), block.ids)]


def _append(block: Block, values: NDArray[Any]) -> Block:
    column = values[block.start :][: len(block.values)]
    # Keep a compact table compact wherever that changes no value.
    with np.errstate(invalid="ignore", over="ignore"):
        narrowed = column.astype(block.values.dtype)
    lossless = np.array_equal(narrowed, column)
    return replace(block, values=np.hstack([block.values, narrowed if lossless else column]))
