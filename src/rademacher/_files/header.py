"""Finding the header among the first rows of a sheet or a text file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest
from statistics import mode
from typing import Any, TypeAlias

from rademacher._audit.ids import is_unnamed, names_rows
from rademacher._audit.times import is_time
from rademacher._errors import InputError
from rademacher._files.options import TableOptions
from rademacher._plurals import counted
from rademacher._sample.cells import as_name, listed, means_no_label, tidy
from rademacher._sample.numerals import Numerals, is_numeral
from rademacher._sample.sample import Name, refuse_empty

Row: TypeAlias = Sequence[Any]

ROWS_TO_SEARCH = 200
_COLUMNS_TO_JUDGE = 100
_MOST_DETAIL_ROWS, _MOST_FIGURES = 20, 3


@dataclass(frozen=True, slots=True)
class Header:
    names: Sequence[Name]
    # How many rows come before the data.
    rows: int
    notes: tuple[str, ...]


def is_blank(row: Row) -> bool:
    return all(tidy(cell) is None for cell in row)


def find_header(rows: Sequence[Row], source: str, options: TableOptions) -> Header:
    """Return the names of the columns. The option `header` counts from 1, and 0 says none."""
    depth = options.get("header_rows", 1) or 0
    line = options.get("header", 1 if depth > 1 else None)
    if depth < 1 or (line is not None and not 0 <= line <= len(rows) - depth + 1):
        raise InputError(
            f"Got --header {line} and --header-rows {depth}; name lines of {source} from 1 to "
            f"{len(rows)}, or give --header 0."
        )
    filled = [[tidy(cell) for cell in row[:_COLUMNS_TO_JUDGE]] for row in rows]
    used = [position for position, row in enumerate(rows) if not is_blank(row)]
    if not used:
        refuse_empty(source)
    lower = used[len(used) // 2 :]
    width = mode(len(rows[position]) for position in lower)
    body = _Body.of([filled[position] for position in lower])
    if line is None:
        top = body.top_row(filled, used)
        named = body.holds_names(filled[top], source, alone=len(used) == 1)
        if not named and top != used[0]:
            # What looked like a title may be a header that leaves a column unnamed.
            top, named = used[used.index(top) - 1], True
        line = top + 1 if named else 0
        _refuse_further_names([filled[row] for row in used if row >= line], source)
    if line == 0:
        note = "There is no header, so the columns are numbered from 0."
        return Header(_numbered(rows, used, width), used[0], (note,))
    *upper, lowest = ([*map(as_name, row)] for row in rows[line - 1 :][:depth])
    # A merged cell names the columns to its right too.
    merged = [[*accumulate(level, _or_left)] for level in upper]
    levels = zip_longest(*merged, lowest, fillvalue="")
    names: list[Name] = [" / ".join(filter(None, parts)) for parts in levels]
    end = line + depth - 1
    if depth > 1 and names:
        # pandas puts the levels' own names over the index, and the index's name on a row below.
        own_row = end < len(rows) and is_blank(rows[end][1:]) and len(rows[end]) > 1
        names[0] = as_name(rows[end][0]) if own_row else ""
        end += own_row
    short = len(names) == width - 1 > 1 and not names_rows(names[0])
    if short and all(tidy(rows[row][-1]) is not None for row in lower):
        # R leaves out the header of its row names.
        names.insert(0, "")
    names += [""] * (width - len(names))
    skipped = sum(position < line - 1 for position in used)
    note = f"Skipped {counted(skipped, 'row')} above the header."
    return Header(names, end, (note,) if skipped else ())


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _refuse_further_names(rows: Sequence[Row], source: str) -> None:
    """Refuse rows that stand above the first of a column of times, and have none themselves."""
    timed = [is_time(row[0]) for row in rows]
    if 2 * sum(timed) > len(timed) and not timed[0] and isinstance(rows[0][0], str):
        raise InputError(
            f"{source}: the row that starts with {listed(rows[0], 4)} has no date, as those below "
            "do. If the columns' names take several rows, as pandas saves their levels, give their "
            "number with --header-rows. Otherwise remove the row."
        )


def _numbered(rows: Sequence[Row], used: list[int], width: int) -> list[Name]:
    def is_used(column: int) -> bool:
        return any(not is_blank(rows[row][column : column + 1]) for row in used)

    return [column if is_used(column) else "" for column in range(width)]


@dataclass(frozen=True, slots=True)
class _Body:
    """Which columns the data fills, and which it fills with numbers."""

    columns: list[int]
    numeric: list[int]
    # The largest of those numbers in size.
    largest: float

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "_Body":
        filled = Counter(c for row in rows for c, cell in enumerate(row) if cell is not None)
        numbers = [(c, cell) for row in rows[:20] for c, cell in enumerate(row) if is_numeral(cell)]
        numerals = Counter(column for column, _ in numbers)
        return cls(
            sorted(column for column, count in filled.items() if 2 * count >= len(rows)),
            sorted(column for column, count in numerals.items() if 2 * count > len(rows[:20])),
            max((abs(Numerals(".").read(cell)) for _, cell in numbers), default=0),
        )

    def top_row(self, rows: Sequence[Row], used: list[int]) -> int:
        """Return the first row of the table itself, below any title and details of the export."""
        for before, position in pairwise(used[:_MOST_DETAIL_ROWS]):
            above = [rows[earlier] for earlier in used if earlier < position]
            # A table above this row is no title, even if an empty row parts them.
            examples = sum(self._spans(row) and not self._is_words(row) for row in above)
            if _count(rows[before]) > 2 or examples > _MOST_FIGURES or rows[position] in above:
                break
            # Details such as "Exported,2024-01-31" are as wide as a table of two columns.
            if position > before + 1 and self.numeric and self._is_words(rows[position]):
                return position
        for position, following in pairwise(used):
            row, below = rows[position], rows[following]
            if self._spans(row) or (_count(row) > 1 and not self._is_words(below)):
                return position
        return used[-1]

    def _spans(self, row: Row) -> bool:
        """Say whether a row fills the body's columns, but for the first, which may be unnamed."""
        needed = self.columns[1:] or self.columns
        return all(column < len(row) and row[column] is not None for column in needed)

    def _is_words(self, row: Row) -> bool:
        return self._spans(row) and not any(map(is_numeral, row))

    def holds_names(self, row: Row, source: str, *, alone: bool) -> bool:
        """Say whether the table's first row is a header. Numbers can be names, such as 100, 200."""
        cells = [cell for column, cell in enumerate(row) if column in self.numeric]
        cells = [cell for cell in cells if cell is not None and not means_no_label(cell)]
        if not cells or not all(map(is_numeral, cells)):
            return True
        numbers = list(map(Numerals(".").read, cells))
        corner = as_name(row[min(self.columns + self.numeric)])
        repeats = len(set(numbers)) < len(numbers)
        if not repeats and (is_unnamed(corner) or names_rows(corner)):
            return True
        # Settings, such as the upper level of a grid's names, may repeat as results do.
        if alone or (repeats and min(map(abs, numbers)) <= max(2 * self.largest, 1)):
            return False
        if len(numbers) > 2 and numbers == list(range(len(numbers))):
            return True
        raise InputError(
            f"{source}: the first row ({listed(row, 4)}) holds numbers, so it could be a header or "
            "an example. Give --header 0 if the columns have no names, or else the line that "
            "names them, as in --header 1. If their names take several lines, give --header-rows."
        )


def _count(row: Row) -> int:
    return sum(cell is not None for cell in row)
