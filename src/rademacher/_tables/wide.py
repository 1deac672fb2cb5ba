"""Frames with a row per example, as a table: in memory if small, and else in a stream of blocks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._plurals import counted
from rademacher._sample.sample import (
    Block,
    Layout,
    MemorySample,
    Sample,
    StreamedSample,
    refuse_empty,
)
from rademacher._sample.values import check_values, describe_gaps
from rademacher._tables.frame import Frame, end_to_end, side_by_side
from rademacher._tables.missing import REMEDY, Missing
from rademacher._tables.predictions import Truth, as_losses
from rademacher._tables.roles import Choices, Roles, decide_roles
from rademacher._tables.totals import without_totals

_EMPTY_EXAMPLES = "If empty rows are examples on which every candidate failed, add --missing worst."
# Streaming keeps sums for every column, which on a very wide table outweigh the table.
_BYTES_HELD, _BYTES_HELD_PER_COLUMN = 1 << 25, 1 << 14
_BLOCKS_AHEAD = 2


@dataclass(frozen=True, slots=True)
class Conversion:
    """How the frames of one source become blocks, as decided from its first. It pickles."""

    layout: Layout
    roles: Roles
    # How predictions are charged, where there are true values.
    loss: str | None = None
    # None leaves missing values to be refused by whoever uses them.
    missing: Missing | None = None

    @classmethod
    def of(
        cls, head: Frame, choices: Choices, loss: str | None = None, missing: Missing | None = None
    ) -> Self:
        if len(head) == 0:
            refuse_empty(head.source)
        roles = decide_roles(head, choices)
        id_name = None if roles.id is None else str(head.names[roles.id])
        # Messages count the rows that are left.
        rows_left = " (complete rows)" if missing and missing.policy == "drop" else ""
        layout = Layout(
            names=[head.names[column] for column in roles.data],
            source=as_losses(head.source, loss) + rows_left,
            id_column=id_name or None,
            group_column=None if roles.group is None else str(head.names[roles.group]),
            timed=bool(roles.times),
            in_time_order=roles.in_time_order(head),
            higher_is_better=None if missing is None else missing.higher_is_better,
        )
        return cls(layout, roles, loss, missing)

    def unread_layout(self, noun: str, notes: Iterable[str]) -> Layout:
        """Return the layout, with what can be said of a table before its rows have been read."""
        size = f"{counted(len(self.layout.names), noun)}, a block of rows at a time"
        said = reading_notes(self.roles, size, notes)
        said.append("Any empty rows, and any rows of totals under the data, were left out.")
        if self.missing is not None and self.missing.policy != "refuse":
            said.append(self.missing.note(None, None))
        return replace(self.layout, notes=tuple(said))

    def block(self, frame: Frame) -> Block:
        """Convert a frame whose `start` says where it lies in the source."""
        return self.convert(frame).block

    def convert(self, frame: Frame) -> "_Converted":
        roles = self.roles
        roles.refuse_strays(frame)
        block = Block(self._values(frame), frame.start, roles.ids(frame), roles.groups(frame))
        labels = None if roles.id is None else frame.columns[roles.id]
        converted = _Converted(block, labels, frame.notes, frame.empty_rows)
        if self.missing and frame.inner_empty_rows and roles.id is None and roles.group is None:
            converted = _with_empty_examples(converted, frame.inner_empty_rows, self.missing)
            block = converted.block
        if self.missing is None or block.values.dtype.kind != "f":
            return converted
        gaps = np.isnan(block.values)
        return self._close_gaps(converted, gaps, self.missing) if gaps.any() else converted

    def _values(self, frame: Frame) -> NDArray[Any]:
        if self.roles.outcome is None or self.loss is None:
            return frame.matrix(self.roles.data)
        truth = Truth(frame, self.roles.outcome, self.loss)
        return side_by_side([truth.losses(column) for column in self.roles.data])

    def _close_gaps(self, rows: "_Converted", gaps: NDArray[Any], missing: Missing) -> "_Converted":
        block, incomplete = rows.block, gaps.any(axis=1)
        if missing.policy == "refuse":
            row = int(incomplete.argmax())
            place = self.layout.place(block.start + row, int(gaps[row].argmax()))
            stray = gaps[row].all() and " If the row is no example, remove it."
            raise InputError(f"{place}: {describe_gaps(block)} {REMEDY}{stray or ''}")
        rows = replace(rows, gaps=int(gaps.sum()), incomplete=int(incomplete.sum()))
        if missing.policy == "worst":
            block = replace(block, values=np.where(gaps, np.float64(missing.worst), block.values))
            check_values(block, self.layout, missing.value_range)
            return replace(rows, block=block)
        values, ids, groups, labels = (
            None if part is None else part[~incomplete]
            for part in (block.values, block.ids, block.groups, rows.labels)
        )
        assert values is not None
        return replace(rows, block=Block(values, block.start, ids, groups), labels=labels)


@dataclass(frozen=True, slots=True)
class _Converted:
    """A block, with what there is to say about it."""

    block: Block
    # The ids as the source wrote them, or None.
    labels: Any
    notes: tuple[str, ...]
    empty_rows: int
    gaps: int = 0
    incomplete: int = 0


def _with_empty_examples(rows: _Converted, count: int, missing: Missing) -> _Converted:
    """Without ids, an example on which every candidate failed is saved as an empty row."""
    if missing.policy != "worst":
        return replace(rows, notes=(*rows.notes, _EMPTY_EXAMPLES))
    values = rows.block.values
    values = np.concatenate([values, np.full((count, values.shape[1]), np.nan)])
    return replace(
        rows, block=replace(rows.block, values=values), empty_rows=rows.empty_rows - count
    )


def wide_table(
    read: Callable[[], Iterable[Frame]],
    choices: Choices,
    noun: str,
    *,
    loss: str | None = None,
    missing: Missing | None = None,
) -> Sample:
    """Return the table whose frames each call of `read` yields. `noun` says what a column is."""
    frames = without_totals(read(), choices.outcome)
    head = next(frames)
    conversion = Conversion.of(head, choices, loss, missing)
    held = [conversion.convert(head)]
    room = _BYTES_HELD + _BYTES_HELD_PER_COLUMN * len(conversion.layout.names)
    for frame in frames:
        held.append(conversion.convert(frame))
        if sum(rows.block.values.nbytes for rows in held) > room:
            break
    else:
        return _in_memory(conversion, held, noun)

    under_way: list[Iterator[Block]] = [
        chain([rows.block for rows in held], map(conversion.block, frames))
    ]

    def blocks() -> Iterator[Block]:
        """Finish the pass that is under way, and read afresh for any other."""
        if not under_way:
            under_way.append(map(conversion.block, without_totals(read(), choices.outcome)))
        return _ahead(_renumbered(under_way.pop()))

    said = [note for rows in held for note in rows.notes]
    return StreamedSample(conversion.unread_layout(noun, said), blocks)


def _ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Read blocks while those before them are being summed."""
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, blocks, None) for _ in range(_BLOCKS_AHEAD))
        while (block := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, blocks, None))
            yield block


def _renumbered(blocks: Iterable[Block]) -> Iterator[Block]:
    """Close up the rows after any were dropped, as they would be in memory."""
    start = 0
    for block in blocks:
        yield replace(block, start=start)
        start += len(block.values)


def _in_memory(conversion: Conversion, parts: list[_Converted], noun: str) -> MemorySample:
    def joined(pieces: list[Any]) -> Any:
        return pieces[0] if pieces[0] is None or len(pieces) == 1 else np.concatenate(pieces)

    values, ids, groups = (
        joined([getattr(rows.block, part) for rows in parts])
        for part in ("values", "ids", "groups")
    )
    size = f"{counted(len(values), 'row')} and {counted(values.shape[1], noun)}"
    said = [note for rows in parts for note in rows.notes]
    notes = reading_notes(conversion.roles, size, said, sum(rows.empty_rows for rows in parts))
    if conversion.missing is not None and (gaps := sum(rows.gaps for rows in parts)):
        notes.append(conversion.missing.note(gaps, sum(rows.incomplete for rows in parts)))
    layout = replace(conversion.layout, notes=tuple(notes))
    labels: Any = None if ids is None else end_to_end([rows.labels for rows in parts])
    return MemorySample(layout, Block(values, 0, ids, groups), labels)


def reading_notes(roles: Roles, size: str, more: Iterable[str], empty_rows: int = 0) -> list[str]:
    on_ids, *others = roles.notes
    skipped = [f"Skipped {counted(empty_rows, 'empty row')}."] if empty_rows else []
    return [f"Read {size}. {on_ids}", *others, *skipped, *dict.fromkeys(more)]
