"""Whether a column names or numbers its rows."""

import re
from functools import lru_cache

import numpy as np

from rademacher._sample.cells import Column
from rademacher._sample.sample import Name

ROWS_TO_JUDGE = 8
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
_WORD = re.compile(r"#|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")


def names_rows(name: Name) -> bool:
    """Say whether a name is one that people give to a column of ids."""
    words = words_of(name)
    return ends_in_id(words) or (0 < len(words) <= 2 and {*words} <= _COUNTING_WORDS | _ITEM_WORDS)


def looks_like_ids(name: Name, column: Column) -> bool:
    """Say whether cells that seldom repeat are named or spaced as ids are, in whatever order."""
    words = words_of(name)
    named = names_rows(name) or (len(words) > 1 and words[-1] in _NUMBER_WORDS)
    if column.dtype == object:
        return ends_in_id(words) and len({*map(str, column)}) >= 0.9 * len(column)
    values = np.sort(column[np.isfinite(column)])
    gaps = np.diff(values)
    if (values % 1).any() or np.count_nonzero(gaps) < max(0.9 * len(gaps), ROWS_TO_JUDGE):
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


@lru_cache(maxsize=1)
def words_of(name: Name) -> tuple[str, ...]:
    return tuple(map(str.lower, _WORD.findall(str(name))))


def ends_in_id(words: tuple[str, ...]) -> bool:
    return bool(words) and words[-1] in _ID_WORDS
