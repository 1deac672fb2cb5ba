"""Whether a column holds times, and whether they are in order."""

import datetime
import re

import numpy as np

from rademacher._audit.ids import count_distinct, is_sorted, words_of
from rademacher._sample.cells import Column, tidy
from rademacher._sample.sample import Name

_DATE_WORDS = {"date", "datetime", "datum", "timestamp"}
_PERIOD_WORDS = {"time", "year", "quarter", "month", "week", "day", "hour", "period"}
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?"
_DATES = (
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d",
    rf"(?:{_DAY}[ -])?{_MONTH}[ -](?:{_DAY},? )?(?:{_YEAR}|\d\d)",
    rf"{_YEAR}(?:[-/](?:0[1-9]|1[0-2])|[- ]?(?:q[1-4]|[mw]\d\d))",
)
_TIME = re.compile(rf"(?:{'|'.join(_DATES)})(?:[t ,]+{_CLOCK})?", re.IGNORECASE)
# A duration or a version looks the same, so these are times only under a name that says so.
_BARE_TIME = re.compile(rf"(?:[0-3]\d[-.][01]\d[-.]\d\d)?[ ,]*(?:{_CLOCK})?", re.IGNORECASE)
_SORTABLE_TIME = re.compile(r"\d{4}[-/.]\d\d(?:[-/.]\d\d(?:[T ]\d\d:[\d:.]+)?)?$")


def holds_times(column: Column, name: Name) -> bool:
    if column.dtype.kind in "mM":
        # Durations are measurements, unless they count the time since some start.
        return column.dtype.kind == "M" or name == "" or is_sorted(column)
    words = {*words_of(name)}
    if column.dtype == object:
        cells = [cell for cell in map(tidy, column[:100]) if cell is not None]
        named = bool(words & _DATE_WORDS) or words in ({"time"}, {"day"})
        times = (is_time(cell) or (named and _BARE_TIME.fullmatch(str(cell))) for cell in cells)
        return 2 * sum(map(bool, times)) > len(cells)
    if not names_times(name) or column.dtype.kind == "b" or len(column) < 3:
        return False
    # Serial days, years and epoch seconds are plain numbers, which only the name gives away.
    if words & _DATE_WORDS and column.min() > 1000:
        return True
    return (
        len(words) == 1 and is_sorted(column) and 2 * count_distinct(column) > max(len(column), 7)
    )


def names_times(name: Name) -> bool:
    return not (_DATE_WORDS | _PERIOD_WORDS).isdisjoint(words_of(name))


def is_in_order(times: Column) -> bool:
    """Say whether times go steadily up or down. Text is judged only where the year leads."""
    if times.dtype != object:
        return is_sorted(times)
    return not is_sortable(times) or is_sorted(np.array([str(time).strip() for time in times]))


def is_sortable(times: Column) -> bool:
    """Say whether times sort as they stand, as text does where the year leads."""
    return times.dtype != object or all(_SORTABLE_TIME.match(str(time).strip()) for time in times)


def is_time(cell: object) -> bool:
    if isinstance(cell, str):
        return len(cell) < 50 and bool(_TIME.fullmatch(cell))
    return isinstance(cell, datetime.date | np.datetime64)
