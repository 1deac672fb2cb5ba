"""Whatever the user passes, as a `Sample`."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._sample.cells import label_keys
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import (
    Block,
    Layout,
    MemorySample,
    Name,
    Sample,
    map_blocks,
    refuse_empty,
)
from rademacher._tables.frame import Frame
from rademacher._tables.native import frame_of, is_pandas, matrix_of, vector_of
from rademacher._tables.roles import choices_for
from rademacher._tables.wide import Conversion, wide_table

# The name under which a vector of groups joins a frame.
_GROUPS = "groups="


def as_table(data: Any, source: str, *, groups: Any = None, features: bool = False) -> Sample:
    """Return `data` as a table of numbers. `groups` is a label for each row, or a column's name.

    A frame's ids, times and rows of totals are told from its data, as in a file. With `features`,
    every row and every numeric column is data.
    """
    if type(data).__module__.startswith("dask"):
        from rademacher._tables.distributed import dask_table

        if _is_name(groups) and hasattr(data, "columns"):
            return dask_table(data, source, groups, features=features)
        data = dask_table(data, source, None, features=features)
    if not isinstance(data, Sample) and (frame := frame_of(data, source)) is not None:
        if groups is not None and not _is_name(groups):
            frame, groups = _with_column(frame, _matched(groups, data, frame), groups)
        return _from_frame(frame, groups, features=features)
    if not isinstance(data, Sample):
        values = matrix_of(data, source)
        data = MemorySample(Layout(range(values.shape[1]), source), Block(values))
    return data if groups is None else _with_groups(data, groups)


def _from_frame(frame: Frame, group: Any, *, features: bool) -> Sample:
    if len(frame.columns) == (frame.index is not None):
        refuse_empty(frame.source)
    choices = choices_for(frame, group, features=features)
    if not features:
        return wide_table(lambda: [frame], choices, "column")
    conversion = Conversion.of(frame, choices)
    return MemorySample(conversion.layout, conversion.block(frame))


def _with_column(frame: Frame, labels: NDArray[Any], groups: Any) -> tuple[Frame, Name]:
    """Return a frame that holds the labels, and their name. A series may be one of its own."""
    name = getattr(groups, "name", None)
    if name is not None and name in frame.names:
        own = frame.columns[frame.names.index(name)]
        if np.array_equal(label_keys(own)[0], label_keys(labels)[0]):
            return frame, name
    return replace(frame, names=[*frame.names, _GROUPS], columns=[*frame.columns, labels]), _GROUPS


def _is_name(groups: Any) -> bool:
    return isinstance(groups, str | Integral)


def _matched(groups: Any, data: Any, frame: Frame) -> NDArray[Any]:
    """Return a group for each row of a frame. Between pandas objects the indexes decide."""
    labels = vector_of(groups, "groups")
    if is_pandas(groups) and is_pandas(data) and not groups.index.equals(data.index):
        # The rows may be named by their index, or by a first column of ids.
        for names in (frame.columns[-1], frame.columns[0]):
            if (order := _order_of(groups, label_keys(names)[0])) is not None:
                return labels[order]
        raise InputError(
            f"The index of groups does not match that of {frame.source}. Give them the same "
            "index, or pass groups.to_numpy() to match them by position."
        )
    _check_length(len(labels), len(frame), frame.source)
    return labels


def _order_of(series: Any, wanted: Keys) -> NDArray[np.intp] | None:
    """Return where each key lies in the index of a series, or None unless each is there once."""
    keys = label_keys(vector_of(series.index, "the index"))[0]
    known, first = np.unique(keys, return_index=True)
    if len(known) < len(keys) or len(np.unique(wanted)) < len(wanted):
        return None
    return first[np.searchsorted(known, wanted)] if np.isin(wanted, known).all() else None


def _with_groups(table: Sample, groups: Any) -> Sample:
    """Return a table whose rows carry a vector of groups."""
    source = table.layout.source
    if table.layout.group_column is not None or _is_name(groups):
        raise InputError(
            f"Got groups= for {source}, which has groups already or no column to take them from. "
            "Pass one label for each row, or for a file name the column in read_results(group=)."
        )
    keys = Frame(source, [_GROUPS], [vector_of(groups, "groups")]).group_keys(0)
    ids = table.block.ids if isinstance(table, MemorySample) else None
    named = ids is not None or table.layout.id_column is not None
    if named and is_pandas(groups) and not _has_default_index(groups):
        if ids is None or (order := _order_of(groups, ids)) is None:
            raise InputError(
                f"The index of groups cannot be matched to the ids of {source}. Name the groups' "
                "column instead, or pass groups.to_numpy() to match them by position."
            )
        keys = keys[order]
    _check_length(len(keys), table.reduce(_count_rows), source)
    return map_blocks(table, _AddGroups(keys), group_column=_GROUPS)


def _has_default_index(series: Any) -> bool:
    return series.index.name is None and np.array_equal(series.index, np.arange(len(series)))


def _count_rows(block: Block) -> int:
    return len(block.values)


@dataclass(frozen=True, slots=True)
class _AddGroups:
    keys: Keys

    def __call__(self, block: Block) -> Block:
        return replace(block, groups=self.keys[block.start : block.start + len(block.values)])


def _check_length(n_groups: int, n_rows: int, source: str) -> None:
    if n_groups != n_rows:
        raise InputError(
            f"Got {n_groups:,} group labels for the {n_rows:,} rows of {source}; pass one label "
            "for each row."
        )
