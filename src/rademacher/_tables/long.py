"""Records of (item, candidate, value), pivoted into a row per item and a column per candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._audit.times import holds_times, is_in_order, is_sortable
from rademacher._errors import InputError
from rademacher._plurals import counted
from rademacher._sample.cells import (
    Column,
    as_name,
    label_keys,
    means_no_label,
    naturally,
    objects,
    shown,
)
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import Block, Layout, MemorySample, refuse_empty
from rademacher._sample.values import check_values, rounded_into
from rademacher._tables.attempts import Attempts
from rademacher._tables.frame import refuse_oversize
from rademacher._tables.missing import REMEDY, Missing
from rademacher._tables.native import vector_of
from rademacher._tables.wide import names_by_key

Counts = NDArray[np.intp]
# With fewer records than this for each cell, the wrong columns were named.
_LEAST_FILL = 0.01


@dataclass(frozen=True, slots=True)
class _Axis:
    """The distinct labels of one field, in their natural order, and which each record has."""

    codes: Counts
    labels: Column
    keys: Keys

    @classmethod
    def of(cls, labels: Any, source: str, what: str) -> Self:
        held = labels if isinstance(labels, pd.Series) else vector_of(labels, what)
        try:
            codes, uniques = pd.factorize(held, use_na_sentinel=False)
        except TypeError:
            raise InputError(
                f"{source}: the {what} holds lists or records. Name another."
            ) from None
        cells = vector_of(uniques, what)
        keys, empty = label_keys(cells)
        if what in ("group", "stratum"):
            empty = empty | np.array([*map(means_no_label, cells)])
        if empty.any():
            row = int(empty[codes].argmax()) + 1
            raise InputError(f"{source}, data row {row:,}: the {what} is missing. Fill it in.")
        # Times that do not sort as they are written can only keep the order in which they came.
        order = np.arange(len(cells))
        if cells.dtype != object:
            order = cells.argsort()
        elif is_sortable(cells) or not holds_times(cells, ""):
            order = objects([naturally(as_name(cell)) for cell in cells]).argsort()
        merged, keys = pd.factorize(keys[order])
        first = order[np.unique(merged, return_index=True)[1]]
        return cls(merged[order.argsort()][codes], cells[first], keys)

    def __len__(self) -> int:
        return len(self.keys)


@dataclass(frozen=True, slots=True)
class _PivotedLayout(Layout):
    """Names a cell by its item, since the rows are not those of the source."""

    items: Any = field(default=(), compare=False, repr=False)

    def place(self, row: int, column: int) -> str:
        return (
            f"{self.source}, item {shown(self.items[row])}, candidate {shown(self.names[column])}"
        )


@dataclass(frozen=True, slots=True)
class _Records:
    source: str
    item: _Axis
    candidate: _Axis
    values: NDArray[np.float64]

    @property
    def cells(self) -> Counts:
        return self.item.codes * len(self.candidate) + self.candidate.codes

    def tally(self, weights: Any = None) -> NDArray[Any]:
        """Add up a weight for each record, by item and candidate."""
        shape = len(self.item), len(self.candidate)
        return np.bincount(self.cells, weights, shape[0] * shape[1]).reshape(shape)

    def name(self, item: int, candidate: int) -> str:
        item_name, name = self.item.labels[item], self.candidate.labels[candidate]
        return f"candidate {shown(name)} on item {shown(item_name)}"


def pivot(
    items: Any,
    candidates: Any,
    values: Any,
    *,
    source: str,
    repeats: Any = None,
    missing: Missing,
    item_name: str = "item",
    notes: Sequence[str] = (),
    groups: Any = None,
    group_name: str | None = None,
    strata: Any = None,
    attempts: Attempts | None = None,
) -> MemorySample:
    """Return the table of some records, given field by field. A value of NaN was not scored.

    With `repeats`, which tells an item's repeats apart, each item is a group. `groups` puts items
    into larger groups, or else repeats the items, to allow repeats that nothing tells apart.
    `attempts` makes one score of an item's repeats. The order of the records plays no part.
    """
    if len(values) == 0:
        refuse_empty(source)
    item = _Axis.of(items, source, "item")
    timed = holds_times(item.labels, item_name)
    candidate = _Axis.of(candidates, source, "candidate")
    records = _Records(source, item, candidate, np.asarray(values, dtype=np.float64))
    _refuse_sparse(records)
    group_keys = None if groups is None else _of_items(records, groups, "group").keys
    stratum = None if strata is None else _of_items(records, strata, "stratum")
    asked = records.tally()
    if repeats is not None:
        _refuse_twins(records, _Axis.of(repeats, source, "repeat").codes)
    elif asked.max() > 1 and not (group_keys is not None and np.array_equal(group_keys, item.keys)):
        _refuse_twins(records, None)
    repeated = bool(asked.max() > 1) and attempts is None
    if repeated and group_keys is None:
        group_keys, group_name = item.keys, item_name

    matrix, row_items, gap_notes = _fill(records, asked, missing, attempts)
    n_items = len(np.unique(row_items))
    size = f"{counted(n_items, 'item' if repeated else 'row')} and "
    size += f"{counted(len(candidate), 'candidate')} from {counted(len(values), 'record')}"
    said = [f"Read {size}. Column {shown(item_name)} served as the id.", *notes]
    said += gap_notes if attempts is None else [attempts.note(), *gap_notes]
    if group_keys is not None:
        said.append(f"Rows with the same {shown(group_name)} form one group.")
    layout = _PivotedLayout(
        items=item.labels[row_items],
        names=list(map(as_name, candidate.labels.tolist())),
        source=source,
        id_column=None if repeated else item_name,
        group_column=None if group_keys is None else group_name,
        strata=None if stratum is None else names_by_key(stratum.labels[row_items]),
        timed=timed,
        in_time_order=not timed or is_in_order(item.labels),
        higher_is_better=True if attempts else missing.higher_is_better,
        notes=tuple(said),
    )
    of_items = (
        None if repeated else item.keys,
        group_keys,
        None if stratum is None else stratum.keys,
    )
    ids, groups, strata = (None if keys is None else keys[row_items] for keys in of_items)
    block = rounded_into(Block(matrix, 0, ids, groups, strata), missing.value_range)
    if gap_notes and missing.policy == "worst":
        check_values(block, layout, missing.value_range)
    return MemorySample(layout, block, layout.items)


def _fill(
    records: _Records, asked: Counts, missing: Missing, attempts: Attempts | None
) -> tuple[NDArray[np.float64], Counts, list[str]]:
    """Return the table's values, the item of each of its rows, and a note on any gaps."""
    # A candidate may be asked less often throughout, and so may an item. Less than that is a gap.
    due = np.minimum(asked.max(axis=1, keepdims=True), asked.max(axis=0))
    unscored = np.isnan(records.values)
    gaps = due - asked + records.tally(unscored).astype(np.intp)
    incomplete = gaps.any(axis=1)
    if {"refuse": incomplete.any(), "drop": incomplete.all()}.get(missing.policy):
        _refuse_gaps(records, gaps, due, missing)
    filler = missing.worst if missing.policy == "worst" and incomplete.any() else 0.0
    records = replace(records, values=np.where(unscored, filler, records.values))
    if attempts is None:
        matrix, row_items = _row_for_each_repeat(records, due, filler)
    else:
        _refuse_few_attempts(records, due, attempts)
        matrix, row_items = (
            attempts.estimate(records.tally(records.values), due),
            np.arange(len(due)),
        )
    if not incomplete.any():
        return matrix, row_items, []
    kept = ~incomplete[row_items] if missing.policy == "drop" else slice(None)
    return matrix[kept], row_items[kept], [missing.note(int(gaps.sum()), int(incomplete.sum()))]


def _row_for_each_repeat(
    records: _Records, due: Counts, filler: float
) -> tuple[NDArray[np.float64], Counts]:
    depths = due.max(axis=1)
    refuse_oversize(records.source, int(depths.sum()), len(records.candidate))
    first_rows = np.cumsum(depths) - depths
    row_items = np.repeat(np.arange(len(depths)), depths)
    matrix = np.full((len(row_items), len(records.candidate)), filler)
    turns = _turns(records.cells, records.values) if depths.max() > 1 else 0
    matrix[first_rows[records.item.codes] + turns, records.candidate.codes] = records.values
    spare = (np.arange(len(row_items)) - first_rows[row_items])[:, None] >= due[row_items]
    if spare.any():
        # Rows beyond a candidate's own repeats hold its mean, which leaves the group's unchanged.
        means = np.add.reduceat(np.where(spare, 0, matrix), first_rows) / due
        matrix[spare] = np.clip(means, matrix[~spare].min(), matrix[~spare].max())[row_items][spare]
    return matrix, row_items


def _turns(cells: Counts, *sorted_by: NDArray[Any]) -> Counts:
    """Number the records that fall in one cell, from 0."""
    order = np.lexsort([*sorted_by, cells])
    turns = np.empty_like(order)
    turns[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return turns


def _of_items(records: _Records, labels: Any, what: str) -> _Axis:
    """Return the label and the key of each item's group or stratum."""
    axis = _Axis.of(labels, records.source, what)
    codes = np.empty(len(records.item), np.intp)
    codes[records.item.codes] = axis.codes
    astray = codes[records.item.codes] != axis.codes
    if astray.any():
        item = records.item.labels[records.item.codes[astray.argmax()]]
        raise InputError(
            f"{records.source}: item {shown(item)} is in more than one {what}. Give each item one "
            f"{what}, and each different example its own id."
        )
    return _Axis(codes, axis.labels[codes], axis.keys[codes])


def _refuse_few_attempts(records: _Records, due: Counts, attempts: Attempts) -> None:
    if (graded := (records.values != 0) & (records.values != 1)).any():
        at = graded.argmax()
        which = records.name(records.item.codes[at], records.candidate.codes[at])
        raise InputError(
            f"{records.source}: {which} scores {records.values[at]:g}, but {attempts} needs 1 for "
            "a pass and 0 for a failure."
        )
    if due.min() < attempts.k:
        raise InputError(
            f"{records.source}: {records.name(*np.argwhere(due == due.min())[0])} has "
            f"{counted(int(due.min()), 'attempt')}, too few for {attempts}. Give a record for each "
            "attempt, and name the column that numbers them (--repeat)."
        )


def _refuse_sparse(records: _Records) -> None:
    cells = len(records.item) * len(records.candidate)
    if cells > 1e6 and len(records.values) < _LEAST_FILL * cells:
        raise InputError(
            f"{records.source} has {len(records.item):,} items and {len(records.candidate):,} "
            f"candidates, but only {len(records.values):,} records. Check --item and --candidate."
        )
    refuse_oversize(records.source, len(records.item), len(records.candidate))


def _refuse_twins(records: _Records, repeats: Counts | None) -> None:
    cells = records.cells if repeats is None else records.cells * (repeats.max() + 1) + repeats
    turns = _turns(cells)
    if not turns.any():
        return
    second = int((turns > 0).argmax())
    first = int((cells == cells[second]).argmax())
    which = records.name(records.item.codes[first], records.candidate.codes[first])
    remedy = (
        "If they are repeats of one example, name the column that numbers them (--repeat), or "
        "name the item column with --group too. If they belong to different tasks or metrics, "
        "keep one of those."
        if repeats is None
        else "Each repeat needs its own number."
    )
    raise InputError(
        f"{records.source}: records {first + 1:,} and {second + 1:,} are both for {which} "
        f"({np.count_nonzero(turns):,} repeated in all). Remove records that were copied. {remedy}"
    )


def _refuse_gaps(records: _Records, gaps: Counts, due: Counts, missing: Missing) -> NoReturn:
    lacking, owed = gaps.sum(axis=0), due.sum(axis=0)
    worst_first = np.argsort(-lacking, kind="stable")[: min(5, np.count_nonzero(lacking))]
    each = ", ".join(
        f"{shown(records.candidate.labels[column])} lacks {lacking[column]:,} of {owed[column]:,}"
        for column in worst_first
    )
    complete = np.count_nonzero(~gaps.any(axis=1))
    raise InputError(
        f"{records.source}: {gaps.sum():,} of {due.sum():,} results are missing or were not scored "
        f"({each}). The first is for {records.name(*np.argwhere(gaps)[0])}, and {complete:,} of "
        f"{len(gaps):,} items are complete. "
        + (REMEDY if missing.policy == "refuse" else "So --missing drop would leave nothing.")
    )
