"""A table of numbers that can be reduced block by block, wherever its rows are kept."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NoReturn, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._progress import track
from rademacher._tables.distinct import DistinctKeys
from rademacher._tables.randomness import Keys, positions

Name: TypeAlias = str | int


class Additive(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


A = TypeVar("A", bound=Additive)
# None stands for an empty summary.
S = TypeVar("S", bound=Additive | None)


@dataclass(frozen=True, slots=True)
class Together:
    """Several summaries that are made in one pass. None stands for one that is empty."""

    parts: tuple[Any, ...]

    def __add__(self, other: Self) -> "Together":
        return Together(tuple(map(add_up, zip(self.parts, other.parts, strict=True))))


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Consecutive rows of a table. Nobody has checked the values yet."""

    # Rows by columns, of a boolean, integer or float type, in either memory order.
    values: NDArray[Any]
    # How many rows of the table come before these.
    start: int = 0
    # `randomness.keys_of` each row's id, and of its group, where the table has them.
    ids: Keys | None = None
    groups: Keys | None = None

    @property
    def keys(self) -> Keys:
        """What the random signs of these rows are keyed by."""
        if self.ids is not None:
            return self.ids
        return positions(self.start, self.start + len(self.values))


@dataclass(frozen=True, slots=True)
class Layout:
    """What is known of a table without reading its values."""

    names: Sequence[Name]
    # The file or the argument, as error messages name it.
    source: str
    id_column: str | None = None
    # Set whenever blocks carry groups: the column's name, or else a description.
    group_column: str | None = None
    # Whether the rows are indexed by time.
    timed: bool = False
    # False where those times can be compared, and go neither steadily up nor steadily down.
    in_time_order: bool = True
    # Known where the source states it, as evaluation logs do.
    higher_is_better: bool | None = None
    # How many candidates are known to have been tried, where the reader left some out.
    tried: int | None = None
    # False where the source shows that values between the ends of the range can occur.
    binary: bool | None = None
    # Sentences for the user on how the source was read.
    notes: tuple[str, ...] = ()
    # The reader's options, kept in a certificate so that `check` reads the source the same way.
    reading: Mapping[str, Any] = field(default_factory=dict)

    def place(self, row: int, column: int) -> str:
        """Name a cell for an error message. `row` counts from 0."""
        return f"{self.source}, data row {row + 1:,}, column {self.names[column]!r}"


class Table(ABC):
    """One row per example and one column per candidate or feature."""

    layout: Layout

    @abstractmethod
    def _add_up(self, summarise: Callable[[Block], A]) -> A | None:
        """Add up `summarise` over the blocks that have rows, or return None if none has."""

    def reduce(self, summarise: Callable[[Block], S]) -> S:
        """Add up `summarise` over the blocks, in one pass, and refuse repeated ids.

        `summarise` may run in another process, so it must pickle.
        """
        total = self._add_up(partial(_with_ids, summarise=summarise))
        if total is None:
            refuse_empty(self.layout.source)
        summary, ids = total.parts
        ids.refuse_repeats(self.layout.source, self.layout.id_column)
        return summary

    def load(self) -> "MemoryTable":
        """Return the same table with all its rows in memory."""
        blocks = sorted(self.reduce(_listed), key=lambda block: block.start)

        def joined(part: str) -> Any:
            pieces = [getattr(block, part) for block in blocks]
            return None if pieces[0] is None else np.concatenate(pieces)

        return MemoryTable(self.layout, Block(joined("values"), 0, joined("ids"), joined("groups")))

    def __repr__(self) -> str:
        return f"<table of {len(self.layout.names):,} columns from {self.layout.source}>"


class MemoryTable(Table):
    """A table that is one block."""

    def __init__(self, layout: Layout, block: Block, labels: Sequence[Any] | None = None) -> None:
        """`labels` are the rows' ids as the user wrote them, for messages and for matching."""
        if block.values.size == 0:
            refuse_empty(layout.source)
        DistinctKeys.of(block.ids).refuse_repeats(layout.source, layout.id_column, labels)
        self.layout, self.block, self.labels = layout, block, labels

    def _add_up(self, summarise: Callable[[Block], A]) -> A:
        return summarise(self.block)

    def reduce(self, summarise: Callable[[Block], S]) -> S:
        return summarise(self.block)

    def load(self) -> "MemoryTable":
        return self


class StreamedTable(Table):
    """A table whose blocks are read afresh on each pass, and never all held."""

    def __init__(
        self, layout: Layout, read: Callable[[], Iterable[Block]], n_blocks: int | None = None
    ) -> None:
        self.layout, self._read, self._n_blocks = layout, read, n_blocks

    def _add_up(self, summarise: Callable[[Block], A]) -> A | None:
        blocks = track(self._read(), "Reading rows", self._n_blocks)
        return add_up(summarise(block) for block in blocks if len(block.values))


class MappedTable(Table):
    """Another table, with a change applied to each block as it is read."""

    def __init__(self, table: Table, layout: Layout, change: Callable[[Block], Block]) -> None:
        self.layout, self._table, self._change = layout, table, change

    def _add_up(self, summarise: Callable[[Block], A]) -> A | None:
        change = self._change
        return self._table._add_up(lambda block: summarise(change(block)))


def map_blocks(table: Table, change: Callable[[Block], Block], **layout_changes: Any) -> Table:
    """Return `table` with `change` applied to its blocks, and the given changes to its layout."""
    layout = replace(table.layout, **layout_changes)
    if isinstance(table, MemoryTable):
        return MemoryTable(layout, change(table.block), table.labels)
    return MappedTable(table, layout, change)


def add_up(summaries: Iterable[A | None]) -> A | None:
    """Return the sum of the summaries that are not None, or None if all are."""
    present = (summary for summary in summaries if summary is not None)
    first = next(present, None)
    return None if first is None else reduce(operator.add, present, first)


def refuse_empty(source: str) -> NoReturn:
    raise InputError(
        f"{source} holds no values. Give one row per example and one column per candidate."
    )


def _listed(block: Block) -> list[Block]:
    return [block]


def _with_ids(block: Block, summarise: Callable[[Block], Any]) -> Together:
    return Together((summarise(block), DistinctKeys.of(block.ids, block.start)))
