"""What a column looks like, from its name and its cells: data, an id, a time, or in doubt."""

import datetime
import re
from enum import Enum, auto
from functools import lru_cache

import numpy as np

from rademacher._tables.cells import NESTED, Column, distinct, is_empty, read_numbers, tidy
from rademacher._tables.frame import Frame
from rademacher._tables.numerals import is_numeral
from rademacher._tables.table import Name


class Kind(Enum):
    NUMBERS = auto()
    CATEGORIES = auto()
    # Numbers with a unit beside each, which would pass for categories or ids.
    QUANTITIES = auto()
    # Lists or records.
    NESTED = auto()
    # Text that is mostly empty, or always the same.
    REMARKS = auto()
    # Neither a name nor a value.
    EMPTY = auto()
    TIME = auto()
    # Named as ids are.
    ID = auto()
    # Text that seldom or never repeats.
    UNIQUE_TEXT = auto()
    # The same, in sentences.
    PROSE = auto()
    # The unnamed index that data frames save.
    ROW_NUMBER = auto()
    # Whole numbers that go up by one, under a name that says nothing.
    COUNTER = auto()
    # Whole numbers too orderly, or too free of repeats, to pass for measurements.
    DOUBTFUL = auto()


_SAMPLE = 2000
# Fewer rows than this can look like a counter by chance, and support no useful bound anyway.
_ROWS_TO_JUDGE = 8
_ID_WORDS = {"id", "uid", "uuid", "guid", "qid", "rowid", "docid", "itemid"}
_COUNTING_WORDS = {"#", "idx", "index", "key", "no", "nr", "num", "number", "row", "line"}
_NUMBER_WORDS = {"#", "no", "nr", "num", "number", "key", "idx"}
_ITEM_WORDS = {
    "case",
    "doc",
    "example",
    "instance",
    "item",
    "problem",
    "question",
    "sample",
    "task",
}
_TURN_WORDS = {"n", "trial", "epoch", "run", "repeat", "rep", "seed", "fold", "step", "round"}
_DATE_WORDS = {"date", "datetime", "datum", "timestamp"}
_PERIOD_WORDS = {"time", "year", "quarter", "month", "week", "day", "hour", "period"}
_WORD = re.compile(r"#|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")
_NO_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")
_QUANTITY = re.compile(r"-?[$€£¥] ?-?\d[\d.,]*|-?\d[\d.,]*(?:[.,]\d+| ) ?[^\d\s.,]{1,8}")
_YEAR, _MONTH = (
    r"(?:1[6-9]|2[01])\d\d",
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?",
)
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?"
_DATES = (
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d|[0-3]\d[-.][01]\d[-.]\d\d",
    rf"(?:{_DAY}[ -])?{_MONTH}[ -](?:{_DAY},? )?(?:{_YEAR}|\d\d)",
    rf"{_YEAR}(?:[-/](?:0[1-9]|1[0-2])|[- ]?(?:q[1-4]|[mw]\d\d))",
)
_TIME = re.compile(rf"(?:{'|'.join(_DATES)})(?:[t ,]+{_CLOCK})?|\d\d:\d\d:\d\d", re.IGNORECASE)
_SORTABLE_TIME = re.compile(r"\d{4}[-/.]\d\d(?:[-/.]\d\d(?:[T ]\d\d:[\d:.]+)?)?$")


def is_unnamed(name: Name) -> bool:
    return bool(_NO_NAME.fullmatch(str(name)))


def names_rows(name: Name) -> bool:
    """Say whether a name is one that people give to a column of ids."""
    words = _words(name)
    return _ends_in_id(words) or (0 < len(words) <= 2 and {*words} <= _COUNTING_WORDS | _ITEM_WORDS)


def looks_like_ids(name: Name, column: Column) -> bool:
    """Say whether cells that seldom repeat are named or spaced as ids are, in whatever order."""
    words = _words(name)
    named = names_rows(name) or (len(words) > 1 and words[-1] in _NUMBER_WORDS)
    if column.dtype == object:
        return _ends_in_id(words) and len({*map(str, column)}) >= 0.9 * len(column)
    values = np.sort(column[np.isfinite(column)])
    gaps = np.diff(values)
    if (values % 1).any() or np.count_nonzero(gaps) < max(0.9 * len(gaps), _ROWS_TO_JUDGE):
        return False
    return named or _are_dealt_out(gaps)


def _are_dealt_out(gaps: Column) -> bool:
    """Say whether sorted whole numbers keep further apart than independent measurements would."""
    # As with birthdays, measurements this crowded would have about so many ties.
    expected_ties = len(gaps) / (3 * np.median(gaps))
    if expected_ties > 14 and np.sum(gaps == 0) <= expected_ties / 20:
        return True
    # A measurement lies anywhere between its neighbours, whatever the distribution, so that this
    # contrast is uniform on [0, 1]. Its mean has a deviation of about 0.34 / sqrt(n).
    spans = gaps[1:] + gaps[:-1]
    contrast = np.divide(abs(np.diff(gaps)), spans, out=np.ones(len(spans)), where=spans > 0)
    return bool(contrast.mean() < 0.5 - 4.5 * 0.34 / np.sqrt(len(spans)))


def holds_times(column: Column, name: Name) -> bool:
    if column.dtype.kind in "mM":
        return True
    if column.dtype == object:
        cells = [cell for cell in map(tidy, column[:100]) if cell is not None]
        return 2 * sum(map(_is_time, cells)) > len(cells)
    words = {*_words(name)}
    if not words & (_DATE_WORDS | _PERIOD_WORDS) or column.dtype.kind == "b" or len(column) < 3:
        return False
    # Serial days, years and epoch seconds are plain numbers, which only the name gives away.
    if words & _DATE_WORDS and column.min() > 1000:
        return True
    return len(words) == 1 and _is_sorted(column) and 2 * _count(column) > max(len(column), 7)


def is_in_order(times: Column) -> bool:
    """Say whether times go steadily up or down. Text is judged only where the year leads."""
    if times.dtype != object:
        return _is_sorted(times)
    texts = np.array([str(time).strip() for time in times])
    return not all(_SORTABLE_TIME.match(text) for text in texts) or _is_sorted(texts)


def kind_of(frame: Frame, position: int, *, leading: bool) -> Kind:
    """Judge a column. A `leading` one has no data to its left, which is where ids stand."""
    name, column = frame.names[position], frame.columns[position]
    if is_unnamed(name) and is_empty(column).all():
        return Kind.EMPTY
    if holds_times(column, name):
        return Kind.TIME
    words = _words(name)
    if words == ("id",):
        return Kind.ID
    if column.dtype == object:
        numbers, wrong = read_numbers(column[:_SAMPLE], frame.numerals.lenient())
        if wrong.sum() > np.isfinite(numbers).sum():
            return _kind_of_text(column, name, leading=leading)
        column = read_numbers(column, frame.numerals.lenient())[0]
        if holds_times(column, name):
            return Kind.TIME
    if is_unnamed(name) and leading and not (np.floor(column) < column).any():
        return Kind.ROW_NUMBER
    return _kind_of_numbers(column, name, leading=leading)


def _kind_of_text(column: Column, name: Name, *, leading: bool) -> Kind:
    texts = [str(text) for text in map(tidy, column[:_SAMPLE]) if text is not None]
    if NESTED in texts:
        return Kind.NESTED
    if _ends_in_id(_words(name)):
        return Kind.ID
    unique = _count(column) >= 0.9 * len(column)
    if unique and sum(text.count(" ") for text in texts) >= 3 * len(texts):
        return Kind.PROSE
    if names_rows(name) and (unique or leading):
        return Kind.ID
    if len({*texts}) > _ROWS_TO_JUDGE and all(_QUANTITY.fullmatch(text[:100]) for text in texts):
        return Kind.QUANTITIES
    if unique:
        return Kind.UNIQUE_TEXT
    idle = len({*texts}) == 1 or 2 * len(texts) < len(column[:_SAMPLE])
    return Kind.REMARKS if idle and not any(map(is_numeral, texts)) else Kind.CATEGORIES


def _kind_of_numbers(column: Column, name: Name, *, leading: bool) -> Kind:
    named = names_rows(name)
    numbering = named or (0 < len(_words(name)) <= 2 and _words(name)[0] in _TURN_WORDS)
    if not (numbering or leading or _may_count(column)):
        return Kind.NUMBERS
    column = column[np.isfinite(column)].astype(np.float64)
    n, count = len(column), _count(column)
    if n == 0 or (n > 2 and column.min() >= 0 and column.max() <= 1):
        return Kind.NUMBERS
    whole = not (column % 1).any()
    # Ids may be numbered by section, as 1.1, 1.2, 2.1.
    if named and leading and (whole or (column[0] >= 1 and _is_sorted(np.floor(column)))):
        return Kind.ID
    if not whole:
        return Kind.NUMBERS
    if named and n > 2 and (_ends_in_id(_words(name)) or count >= max(0.9 * n, _ROWS_TO_JUDGE)):
        return Kind.ID
    steps = np.diff(column)
    # Under such a name, three values that only stay, go up by one or start again are enough.
    counting = count > 2 and ((steps == 0) | (steps == 1) | (column[1:] == column.min())).all()
    short = n > 4 and leading and column[0] in (0, 1) and (steps == 1).all()
    counted = (numbering and counting) or short or _looks_counted(column, count)
    if not (counted or looks_like_ids(name, column)):
        return Kind.NUMBERS
    if is_unnamed(name):
        return Kind.ROW_NUMBER
    return (
        Kind.COUNTER if (steps == 1).all() and (numbering or n >= _ROWS_TO_JUDGE) else Kind.DOUBTFUL
    )


def _may_count(column: Column) -> bool:
    """Rule out nearly every column of data from its first cells, as tables can be very wide."""
    first = {*column[:32].tolist()}
    varied = len(first) >= max(_ROWS_TO_JUDGE, min(32, len(column)) // 3)
    return varied and not any(cell % 1 > 0 for cell in first)


def _looks_counted(column: Column, count: int) -> bool:
    n, span = len(column), column.max() - column.min() + 1
    if n < _ROWS_TO_JUDGE:
        return False
    if count == n == span or (count >= max(n / 2, 1.5 * _ROWS_TO_JUDGE) and _is_sorted(column)):
        return True
    # A counter that starts again, as where two files were joined.
    if np.mean(np.diff(column) == 1) >= 0.9:
        return True
    # As with birthdays, n measurements within this span would have about so many equal pairs.
    # With 14 expected, the chance of none is under one in a million.
    expected_pairs = n * (n - 1) / (2 * span)
    return bool(expected_pairs > 14 and n - count <= min(expected_pairs, n) / 20)


def _is_sorted(column: Column) -> bool:
    return bool((column[1:] >= column[:-1]).all() or (column[1:] <= column[:-1]).all())


def _count(column: Column) -> int:
    return len(distinct(column)[1] if column.dtype == object else np.unique(column))


def _is_time(cell: object) -> bool:
    if isinstance(cell, str):
        return len(cell) < 50 and bool(_TIME.fullmatch(cell))
    return isinstance(cell, datetime.date | datetime.time | np.datetime64)


@lru_cache(maxsize=1)
def _words(name: Name) -> tuple[str, ...]:
    return tuple(map(str.lower, _WORD.findall(str(name))))


def _ends_in_id(words: tuple[str, ...]) -> bool:
    return bool(words) and words[-1] in _ID_WORDS
