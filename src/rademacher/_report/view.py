"""What a result shows, in a form that the terminal and the page both render.

Everything here is plain text. The renderers escape all of it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, Protocol, cast

from rademacher._certificate.display import Displayable

# A page shows no more rows of one grid.
MOST_ROWS = 10_000

_NUMBER = re.compile(r"[<>=]* ?[-+]?(\d[\d,]*\.?\d*(e[-+]?\d+)?%?|inf)?")


@dataclass(frozen=True, slots=True)
class Bar:
    """A span beside a row of a grid, on a page. The bars of one grid share a scale."""

    start: float
    end: float
    tone: Literal["strong", "faint", "cost"] = "strong"
    # Where to put a dot, as for an observed value.
    dot: float | None = None


@dataclass(frozen=True, slots=True)
class Grid:
    """A table of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The terminal shows this many rows, and says how many it left out.
    brief: int | None = None
    # One for each row, or none.
    bars: Sequence[Bar] = ()
    # Whether the last row is the sum of the others.
    totalled: bool = False
    # How many more rows there are, which only ``to_frame()`` holds.
    omitted: int = 0

    def numeric_columns(self) -> list[bool]:
        """Say which columns hold only numbers, and so line up on the right."""
        return [
            all(_NUMBER.fullmatch(row[column]) for row in self.rows[:100])
            for column in range(len(self.header))
        ]


@dataclass(frozen=True, slots=True)
class Item:
    """A statement in a list, behind a short mark such as "checked"."""

    mark: str
    text: str
    # Named values, shown on a page only.
    details: Sequence[tuple[str, str]] = ()
    # The mark of another item on the page, to link to.
    see: str | None = None


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    grid: Grid | None = None
    # Whether the result's plot stands here on a page.
    plot: bool = False
    page_only: bool = False
    items: Sequence[Item] = ()
    terminal_only: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.paragraphs or self.grid or self.plot or self.items)


@dataclass(frozen=True, slots=True)
class Gauge:
    """A claim as a picture, on a page: the values that it rules out, and those that it leaves."""

    quantity: str
    # The ends of the axis.
    low: float
    high: float
    bound: float
    at_most: bool
    bound_label: str
    # None where nothing was observed, as for a generalisation gap.
    observed: float | None
    observed_label: str


@dataclass(frozen=True, slots=True)
class View:
    title: str
    standing: Literal[
        "certificate", "guaranteed", "approximate", "estimate", "check", "not verified", "failed"
    ]
    # One sentence that a non-specialist can quote.
    claim: str
    # Printed right under the claim.
    caveats: Sequence[str]
    sections: Sequence[Section]
    # What the result is of, such as ("Data", "results.csv").
    facts: Sequence[tuple[str, str]] = ()
    gauge: Gauge | None = None


class Presenter(Protocol):
    """What each module in `views` defines."""

    def view(self, result: Any) -> View:
        """Return the result in words and tables."""

    def record(self, result: Any) -> dict[str, Any]:
        """Return the object that ``--json`` prints."""

    def columns(self, result: Any) -> dict[str, Sequence[Any]]:
        """Return the columns of ``to_frame()``."""

    def draw(self, result: Any, ax: Any) -> None:
        """Draw ``plot()`` on matplotlib axes. Every label is taken literally, never as mathtext."""


def presenter_of(result: Displayable) -> Presenter:
    return cast(Presenter, import_module(f"rademacher._report.views.{result.presenter}"))
