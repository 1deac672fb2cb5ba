"""What a result shows, in a form that the terminal and the page both render."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, Protocol, cast

from rademacher._certificate.display import Displayable


@dataclass(frozen=True, slots=True)
class Grid:
    """A table of text. The renderers escape every cell."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The terminal shows this many rows, and says how many it left out.
    brief: int | None = None


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    grid: Grid | None = None
    # Whether the result's plot stands here on a page.
    plot: bool = False
    page_only: bool = False


@dataclass(frozen=True, slots=True)
class View:
    title: str
    standing: Literal["certificate", "guaranteed", "approximate", "estimate", "check"]
    # One sentence that a non-specialist can quote.
    claim: str
    # Printed right under the claim.
    caveats: Sequence[str]
    sections: Sequence[Section]


class Presenter(Protocol):
    """What each module in `views` defines."""

    def view(self, result: Any) -> View:
        """Return the result in words and tables."""

    def record(self, result: Any) -> dict[str, Any]:
        """Return the object that ``--json`` prints."""

    def columns(self, result: Any) -> dict[str, Sequence[Any]]:
        """Return the columns of ``to_frame()``."""

    def draw(self, result: Any, ax: Any) -> None:
        """Draw ``plot()`` on matplotlib axes. Names go through `wording.plain`."""


def presenter_of(result: Displayable) -> Presenter:
    return cast(Presenter, import_module(f"rademacher._report.views.{result.presenter}"))
