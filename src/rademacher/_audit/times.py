"""Whether a column holds times, and whether they are in order."""

import datetime
import re

import numpy as np

from rademacher._audit.ids import words_of
from rademacher._sample.cells import Column, distinct, tidy
from rademacher._sample.sample import Name

_DATE_WORDS = {"date", "datetime", "datum", "timestamp"}
_PERIOD_WORDS = {"time", "year", "quarter", "month", "week", "day", "hour", "period"}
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


def holds_times(column: Column, name: Name) -> bool:
    if column.dtype.kind in "mM":
        return True
    if column.dtype == object:
        cells = [cell for cell in map(tidy, column[:100]) if cell is not None]
        return 2 * sum(map(_is_time, cells)) > len(cells)
    words = {*words_of(name)}
    if not words & (_DATE_WORDS | _PERIOD_WORDS) or column.dtype.kind == "b" or len(column) < 3:
        return False
    # Serial days, years and epoch seconds are plain numbers, which only the name gives away.
    if words & _DATE_WORDS and column.min() > 1000:
        return True
    return (
        len(words) == 1 and is_sorted(column) and 2 * count_distinct(column) > max(len(column), 7)
    )


def is_in_order(times: Column) -> bool:
    """Say whether times go steadily up or down. Text is judged only where the year leads."""
    if times.dtype != object:
        return is_sorted(times)
    texts = np.array([str(time).strip() for time in times])
    return not all(_SORTABLE_TIME.match(text) for text in texts) or is_sorted(texts)


def is_sorted(column: Column) -> bool:
    return bool((column[1:] >= column[:-1]).all() or (column[1:] <= column[:-1]).all())


def count_distinct(column: Column) -> int:
    return len(distinct(column)[1] if column.dtype == object else np.unique(column))


def _is_time(cell: object) -> bool:
    if isinstance(cell, str):
        return len(cell) < 50 and bool(_TIME.fullmatch(cell))
    return isinstance(cell, datetime.date | datetime.time | np.datetime64)
