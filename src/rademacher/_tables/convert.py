"""Whatever the user passes, as a `Table`."""

from dataclasses import replace
from typing import Any

import numpy as np

from rademacher._errors import InputError
from rademacher._tables.randomness import keys_of
from rademacher._tables.table import Block, Layout, MemoryTable, Table, map_blocks


def as_table(data: Any, source: str, *, groups: Any = None) -> Table:
    """Return `data` as a table of numbers. `groups` is a label for each row, or a column's name."""
    table = data if isinstance(data, Table) else _from_memory(data, source)
    if groups is None:
        return table
    keys = keys_of(np.asarray(groups))
    if len(keys) != len(table.load().block.values):
        raise InputError(f"Got {len(keys):,} groups for {source}; pass one label per row.")
    return map_blocks(
        table,
        lambda block: replace(block, groups=keys[block.start :][: len(block.values)]),
        group_column="groups",
    )


def _from_memory(data: Any, source: str) -> MemoryTable:
    values = np.asarray(data)
    if values.ndim == 1:
        values = values[:, None]
    names = list(data.columns) if hasattr(data, "columns") else range(values.shape[1])
    return MemoryTable(Layout(names, source), Block(values))
