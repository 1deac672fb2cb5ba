"""Named columns of cells: the one form that every file and data frame is brought into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._sample.cells import (
    Column,
    label_keys,
    listed,
    loosely,
    means_no_label,
    read_numbers,
    shown,
)
from rademacher._sample.distinct import DistinctKeys
from rademacher._sample.numerals import Numerals, is_numeral
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import Name

# What no file or frame may be expanded beyond, where all of it has to be held at once.
MAX_CELLS_IN_MEMORY = 500_000_000


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """Consecutive rows of a source, before anyone has decided what its columns are for."""

    source: str
    # A column without a name has the empty one.
    names: Sequence[Name]
    columns: Sequence[Column]
    # How many data rows come before these.
    start: int = 0
    # The position of the column that the source itself marks as its index.
    index: int | None = None
    numerals: Numerals = field(default_factory=Numerals)
    # Whether the source stores types, so that digits in a column of text are text.
    typed: bool = False
    # Sentences on how these rows were read, and how many empty rows lay among them.
    notes: tuple[str, ...] = ()
    empty_rows: int = 0
    # How many of those have data below them.
    inner_empty_rows: int = 0
    # Runs of columns that already lie in one matrix, by the position at which they start.
    matrices: dict[int, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def rows(self, kept: slice) -> "Frame":
        return replace(
            self,
            columns=[column[kept] for column in self.columns],
            matrices={first: matrix[kept] for first, matrix in self.matrices.items()},
        )

    def with_empty_rows(self, blank: NDArray[np.bool_]) -> "Frame":
        """Record which of the source's rows were skipped as empty."""
        inner = blank & np.logical_or.accumulate(~blank[::-1])[::-1]
        return replace(self, empty_rows=int(blank.sum()), inner_empty_rows=int(inner.sum()))

    def title(self, column: int) -> str:
        """Name a column for a message."""
        if self.names[column] != "":
            return f"column {shown(self.names[column])}"
        return "the index" if column == self.index else f"unnamed column {column + 1:,}"

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, data row {self.start + row + 1:,}, {self.title(column)}"

    def find(self, name: Name, purpose: str) -> int:
        """Return the position of a column, whose name may differ in case, spaces and the like."""
        return self.find_all([name], purpose)[0]

    def find_all(self, names: Sequence[Name], purpose: str) -> list[int]:
        found: dict[Name, int] = {}
        for spelling in (str, loosely):
            wanted = [name for name in names if name not in found]
            positions: dict[str, list[int]] = {}
            for position, name in enumerate(self.names if wanted else ()):
                positions.setdefault(spelling(name), []).append(position)
            matches = {name: positions.get(spelling(name), []) for name in wanted}
            found |= {name: match[0] for name, match in matches.items() if len(match) == 1}
        if lacking := [name for name in names if name not in found]:
            raise InputError(
                f"{self.source} has no single column named {listed(lacking)}, needed for "
                f"{purpose}. Its columns are {listed([n for n in self.names if n != ''], 20)}."
            )
        return [found[name] for name in names]

    def numbers(self, column: int, remedy: str = "") -> Column:
        """Return a column's numbers, with NaN for the missing, and refuse any other cell."""
        cells = self.columns[column]
        if cells.dtype.kind in "biuf":
            return cells
        numbers, wrong = read_numbers(cells, self.numerals)
        if not wrong.any():
            return numbers
        row = int(wrong.argmax())
        complaint = f"is not a number. Correct it, or remove the row if it is no example.{remedy}"
        if is_numeral(cells[row]):
            complaint = (
                "is ambiguous, as its comma could mark decimals or thousands. Give the decimal "
                "mark: --decimal , or --decimal . (decimal= in read_results)."
            )
        raise InputError(f"{self.place(row, column)}: {shown(cells[row])} {complaint}")

    def keys(self, column: int, what: str) -> Keys:
        """Return the key of each label in a column, and refuse an empty one."""
        keys, empty = label_keys(self.columns[column])
        if empty.any():
            raise InputError(
                f"{self.place(int(empty.argmax()), column)}: the {what} is missing. Fill it in, or "
                "remove the row if it is no example."
            )
        return keys

    def group_keys(self, column: int) -> Keys:
        labels = self.columns[column].tolist() if self.columns[column].dtype == object else []
        for label in filter(means_no_label, dict.fromkeys(labels)):
            place = self.place(labels.index(label), column)
            raise InputError(f"{place}: the group is missing ({shown(label)}). Fill it in.")
        return self.keys(column, "group")

    def refuse_repeats(self, column: int, keys: Keys) -> None:
        name = (
            None if self.names[column] == "" and column == self.index else str(self.names[column])
        )
        labels: Any = self.columns[column]
        DistinctKeys.of(keys).refuse_repeats(self.source, name, labels)

    def matrix(self, columns: Sequence[int]) -> NDArray[Any]:
        """Return the numbers in some columns, given in order, without a copy where possible."""
        first, last = columns[0], columns[-1]
        for start, matrix in self.matrices.items():
            if start <= first and last < start + matrix.shape[1] and last - first < len(columns):
                return as_kernel_type(matrix[:, first - start : last - start + 1])
        return side_by_side([self.numbers(column) for column in columns])


def side_by_side(columns: Sequence[Column]) -> NDArray[Any]:
    """Return columns of numbers as a matrix, at one byte a cell if they hold only 0 and 1."""
    dtype = np.result_type(*{column.dtype for column in columns})
    if dtype.itemsize > 1:
        ones = np.empty((len(columns), len(columns[0])), bool)
        for target, column in zip(ones, columns, strict=True):
            if np.count_nonzero(np.equal(column, 1, out=target)) != np.count_nonzero(column != 0):
                break
        else:
            return ones.view(np.int8).T
    return as_kernel_type(np.array(columns, dtype=dtype).T)


def as_kernel_type(values: NDArray[Any]) -> NDArray[Any]:
    """Return numbers as they are, unless they are half or long floats or in another byte order."""
    usual = values.dtype.isnative and values.dtype.char not in "eg"
    return values if usual else values.astype(np.float64)


def joined(frames: Iterable[Frame]) -> Frame:
    """Return consecutive frames of one source as one."""
    parts: list[Frame] = []
    for frame in frames:
        parts.append(frame)
        refuse_oversize(frame.source, frame.start + len(frame) - parts[0].start, len(frame.names))
    if len(parts) == 1:
        return parts[0]
    # Records may gain keys as they go on.
    names = parts[-1].names
    padding = ([np.full(len(frame), np.nan)] * (len(names) - len(frame.names)) for frame in parts)
    pieces = zip(*([*f.columns, *pad] for f, pad in zip(parts, padding, strict=True)), strict=True)
    return replace(
        parts[0],
        names=names,
        columns=[end_to_end(column) for column in pieces],
        notes=tuple(note for frame in parts for note in frame.notes),
        empty_rows=sum(frame.empty_rows for frame in parts),
        inner_empty_rows=sum(frame.inner_empty_rows for frame in parts),
        matrices={},
    )


def end_to_end(pieces: Sequence[Column]) -> Column:
    kinds = {piece.dtype.kind for piece in pieces}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        # NumPy would turn fine times into bare numbers.
        coarse = (p.astype(f"{p.dtype.kind}8[us]") if p.dtype.kind in "mM" else p for p in pieces)
        pieces = [piece.astype(object) for piece in coarse]
    return np.concatenate(pieces)


def refuse_oversize(source: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS_IN_MEMORY:
        raise InputError(
            f"{source} makes a table of at least {rows:,} rows by {columns:,} columns, and the "
            f"limit for one held in memory is {MAX_CELLS_IN_MEMORY:,} cells. Use a sample of it."
        )


def refuse_twin_names(source: str, names: Iterable[Name]) -> None:
    first: dict[str, int] = {}
    for column, name in enumerate(map(str, names)):
        if name and first.setdefault(name, column) != column:
            raise InputError(
                f"{source}: columns {first[name] + 1:,} and {column + 1:,} are both named "
                f"{shown(name)}. Rename or remove the duplicate."
            )
