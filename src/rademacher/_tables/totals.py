"""Finding the rows of totals or averages that people put under their data."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from rademacher._errors import InputError
from rademacher._plurals import counted
from rademacher._sample.cells import Column, listed, read_numbers, shown
from rademacher._tables.frame import Frame, joined
from rademacher._tables.kinds import Kind, kind_of

_SUMS = (
    "totals?|subtotal|totale|totaal|totalt|sums?|summe|somme|suma|gesamt|gesamtergebnis|итого|合计|合計"
    "|means?|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|среднее|平均|overall"
)
_OTHERS = "all|accuracy|count|median|min|minimum|max|maximum|std|stdev|stddev|stderr|sd|variance"
_AFTER = (
    r"(?: (?:scores?|accuracy|loss|errors?|results?|correct|général|general))?(?: ?\(.{0,30}\))?"
)
_TOTAL = re.compile(rf"(?:(?:grand|column|overall) )?(?:{_SUMS}){_AFTER}[ .:%]*", re.IGNORECASE)
_STATISTIC = re.compile(rf"(?:{_OTHERS}|std\.? ?dev|standard deviation)[ .:%]*", re.IGNORECASE)
_WITHIN_A_LABEL = re.compile(rf"(?:^|[ (])(?:{_SUMS}|ø|⌀|∅|σ)(?:$|[ .:)])", re.IGNORECASE)
MOST_ROWS_OF_TOTALS = 12
_COLUMNS_TRIED = 16
# Fewer rows than this add up to the next by chance.
_LEAST_ROWS_ABOVE = 4


def names_a_total(cell: object) -> bool:
    return isinstance(cell, str) and bool(_TOTAL.fullmatch(cell.strip()))


def names_a_summary(cell: object) -> bool:
    return names_a_total(cell) or (
        isinstance(cell, str) and bool(_STATISTIC.fullmatch(cell.strip()))
    )


def without_totals(frames: Iterable[Frame], outcome: str | int | None = None) -> Iterator[Frame]:
    """Yield the frames of a source without its rows of totals, and note those on the last.

    `outcome` names a column whose words are classes, whatever they say.
    """
    held: Frame | None = None
    earlier: dict[int, _Moments] = {}
    for frame in frames:
        if held is None:
            _refuse_opening_totals(frame)
            held = frame
        elif len(frame) <= MOST_ROWS_OF_TOTALS:
            held = joined([held, frame])
        else:
            earlier = earlier or dict.fromkeys(_columns_to_try(held), _Moments())
            earlier = {c: sums + _Moments.of(_numbers(held, c)) for c, sums in earlier.items()}
            yield held
            held = frame
    if held is not None:
        yield _cut(
            held, earlier, None if outcome is None else held.find(outcome, "the true values")
        )


def _refuse_opening_totals(frame: Frame) -> None:
    """Refuse a first row that is called a total, and holds a figure that no other row does."""
    if frame.start > 0 or len(frame) <= _LEAST_ROWS_ABOVE:
        return
    for position in {0, frame.index or 0}:
        word, below = frame.columns[position][0], frame.columns[position][1:]
        if names_a_total(word) and word not in below.tolist():
            figures = (_numbers(frame, column) for column in _columns_to_try(frame))
            if any(figure[0] not in figure[1:] for figure in figures):
                raise InputError(
                    f"{frame.place(0, position)}: {shown(word)} looks like a row of totals, which "
                    "is no example. Remove the row, or rename it if it is one."
                )


def _cut(last: Frame, earlier: dict[int, "_Moments"], outcome: int | None) -> Frame:
    words = _closing_words(last, outcome)
    if words:
        what = f"{counted(len(words), 'row')} of totals under the data ({listed(words[::-1])})"
        return replace(last.rows(slice(-len(words))), notes=(*last.notes, f"Left out {what}."))
    if len(last) <= _LEAST_ROWS_ABOVE + 1:
        return last
    earlier = earlier or dict.fromkeys(_columns_to_try(last.rows(slice(-2))), _Moments())
    numbers = {column: _numbers(last, column) for column in earlier}
    for count, rows in ((2, "2 rows, which hold"), (1, "row, which holds")):
        above = {c: earlier[c] + _Moments.of(numbers[c][:-count]) for c in earlier}
        if all(_sums_up(numbers, above, -count, row) for row in range(-count, 0)):
            note = f"Left out the last {rows} the totals or averages of the others."
            return replace(last.rows(slice(-count)), notes=(*last.notes, note))
    return last


def _closing_words(frame: Frame, outcome: int | None) -> list[str]:
    """Return the word that marks each closing row as one of totals, from the last row up."""
    texts = [c for i, c in enumerate(frame.columns) if c.dtype == object and i != outcome]
    # Free wording counts only where rows are named, as elsewhere it may be an example's text.
    named_by = frame.columns[0], frame.columns[frame.index or 0]
    words: list[str] = []
    for row in range(len(frame) - 1, max(len(frame) - 1 - MOST_ROWS_OF_TOTALS, 0), -1):
        # A word that also stands further up is a category.
        marked = (
            c
            for c in texts
            if names_a_summary(c[row]) or (any(c is n for n in named_by) and _mentions_one(c, row))
        )
        marks = (c[row] for c in marked if c[row] not in c[:row].tolist())
        if (word := next(marks, None)) is None:
            break
        words.append(word.strip())
    return words


def _mentions_one(column: Column, row: int) -> bool:
    """Say whether a cell is like "Class average", where most others are not."""

    def mentions(cell: object) -> bool:
        short = isinstance(cell, str) and len(cell.split()) <= 4
        return short and bool(_WITHIN_A_LABEL.search(str(cell)))

    return mentions(column[row]) and 2 * sum(map(mentions, column[:100])) < len(column[:100])


def _columns_to_try(frame: Frame) -> list[int]:
    head = frame.rows(slice(1000)) if len(frame) > 1000 else frame
    others = (column for column in range(len(head.names)) if column != head.index)
    numeric = (c for c in others if kind_of(head, c, leading=c == 0) is Kind.NUMBERS)
    return list(islice(numeric, _COLUMNS_TRIED))


def _numbers(frame: Frame, column: int) -> Column:
    return read_numbers(frame.columns[column], frame.numerals)[0]


@dataclass(frozen=True, slots=True)
class _Moments:
    count: int = 0
    total: float = 0.0
    least: float = math.inf
    most: float = -math.inf
    whole: bool = True

    @classmethod
    def of(cls, numbers: Column) -> Self:
        real = numbers.dtype.kind == "f"
        numbers = numbers[np.abs(numbers) < 1e30] if real else numbers
        if len(numbers) == 0:
            return cls()
        whole = not real or bool((np.floor(numbers) == numbers).all())
        total = float(numbers.sum(dtype=np.float64))
        return cls(len(numbers), total, float(numbers.min()), float(numbers.max()), whole)

    def __add__(self, other: Self) -> "_Moments":
        return _Moments(
            self.count + other.count,
            self.total + other.total,
            min(self.least, other.least),
            max(self.most, other.most),
            self.whole and other.whole,
        )


def _sums_up(numbers: dict[int, Column], above: dict[int, _Moments], stop: int, row: int) -> bool:
    """Say whether a row holds each column's sum or mean, too exactly for it to be an example."""
    chance = 1.0
    like_it: Column | bool = True
    for column, sums in above.items():
        value = float(numbers[column][row])
        if not math.isfinite(value) or sums.count < _LEAST_ROWS_ABOVE:
            continue
        rounding = _rounding(value)
        spread = sums.most - sums.least
        if abs(value - sums.total) <= rounding and not sums.least <= value <= sums.most:
            chance *= 1e-5 if value > sums.most + spread / 2 else 0.1
        elif min(abs(value - sums.total), abs(value - sums.total / sums.count)) > rounding:
            return False
        elif sums.whole and value % 1:
            # A lone 0.5 may be partial credit. More digits, or more columns, settle it.
            chance *= rounding / 100
        elif spread > 0:
            # The values bunch near their mean, at up to a few times an even spread's density.
            chance *= min(1.0, 8 * rounding / spread)
        like_it = like_it & (np.abs(numbers[column][:stop] - value) <= rounding)
    return chance < 1e-4 and not np.any(like_it)


def _rounding(value: float) -> float:
    """Return how far a figure may have been moved by rounding it to the digits that it shows."""
    places = next((places for places in range(7) if round(value, places) == value), 6)
    return float(0.5 * 10.0**-places + 1e-6 * abs(value))
