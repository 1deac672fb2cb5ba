"""What a column looks like, from its name and its cells: data, an id, a time, or in doubt."""

import re
from enum import Enum, auto

import numpy as np

from rademacher._audit.ids import ROWS_TO_JUDGE, ends_in_id, looks_like_ids, names_rows, words_of
from rademacher._audit.times import count_distinct, holds_times, is_sorted
from rademacher._sample.cells import NESTED, Column, is_empty, read_numbers, tidy
from rademacher._sample.numerals import is_numeral
from rademacher._sample.sample import Name
from rademacher._tables.frame import Frame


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
_TURN_WORDS = {"n", "trial", "epoch", "run", "repeat", "rep", "seed", "fold", "step", "round"}
_NO_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")
_QUANTITY = re.compile(r"-?[$€£¥] ?-?\d[\d.,]*|-?\d[\d.,]*(?:[.,]\d+| ) ?[^\d\s.,]{1,8}")


def is_unnamed(name: Name) -> bool:
    return bool(_NO_NAME.fullmatch(str(name)))


def kind_of(frame: Frame, position: int, *, leading: bool) -> Kind:
    """Judge a column. A `leading` one has no data to its left, which is where ids stand."""
    name, column = frame.names[position], frame.columns[position]
    if is_unnamed(name) and is_empty(column).all():
        return Kind.EMPTY
    if holds_times(column, name):
        return Kind.TIME
    words = words_of(name)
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
    if ends_in_id(words_of(name)):
        return Kind.ID
    unique = count_distinct(column) >= 0.9 * len(column)
    if unique and sum(text.count(" ") for text in texts) >= 3 * len(texts):
        return Kind.PROSE
    if names_rows(name) and (unique or leading):
        return Kind.ID
    if len({*texts}) > ROWS_TO_JUDGE and all(_QUANTITY.fullmatch(text[:100]) for text in texts):
        return Kind.QUANTITIES
    if unique:
        return Kind.UNIQUE_TEXT
    idle = len({*texts}) == 1 or 2 * len(texts) < len(column[:_SAMPLE])
    return Kind.REMARKS if idle and not any(map(is_numeral, texts)) else Kind.CATEGORIES


def _kind_of_numbers(column: Column, name: Name, *, leading: bool) -> Kind:
    named = names_rows(name)
    numbering = named or (0 < len(words_of(name)) <= 2 and words_of(name)[0] in _TURN_WORDS)
    if not (numbering or leading or _may_count(column)):
        return Kind.NUMBERS
    column = column[np.isfinite(column)].astype(np.float64)
    n, count = len(column), count_distinct(column)
    if n == 0 or (n > 2 and column.min() >= 0 and column.max() <= 1):
        return Kind.NUMBERS
    whole = not (column % 1).any()
    # Ids may be numbered by section, as 1.1, 1.2, 2.1.
    if named and leading and (whole or (column[0] >= 1 and is_sorted(np.floor(column)))):
        return Kind.ID
    if not whole:
        return Kind.NUMBERS
    if named and n > 2 and (ends_in_id(words_of(name)) or count >= max(0.9 * n, ROWS_TO_JUDGE)):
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
        Kind.COUNTER if (steps == 1).all() and (numbering or n >= ROWS_TO_JUDGE) else Kind.DOUBTFUL
    )


def _may_count(column: Column) -> bool:
    """Rule out nearly every column of data from its first cells, as tables can be very wide."""
    first = {*column[:32].tolist()}
    varied = len(first) >= max(ROWS_TO_JUDGE, min(32, len(column)) // 3)
    return varied and not any(cell % 1 > 0 for cell in first)


def _looks_counted(column: Column, count: int) -> bool:
    n, span = len(column), column.max() - column.min() + 1
    if n < ROWS_TO_JUDGE:
        return False
    if count == n == span or (count >= max(n / 2, 1.5 * ROWS_TO_JUDGE) and is_sorted(column)):
        return True
    # A counter that starts again, as where two files were joined.
    if np.mean(np.diff(column) == 1) >= 0.9:
        return True
    # As with birthdays, n measurements within this span would have about so many equal pairs.
    # With 14 expected, the chance of none is under one in a million.
    expected_pairs = n * (n - 1) / (2 * span)
    return bool(expected_pairs > 14 and n - count <= min(expected_pairs, n) / 20)
