"""A certificate's candidates, best first: in words, as a grid, as columns and as a plot."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from rademacher._certificate.record import Certificate
from rademacher._plurals import counted
from rademacher._report.view import MOST_ROWS, Bar, Grid, Section
from rademacher._report.wording import (
    bound_text,
    confidence_text,
    distinct_short,
    listed,
    number_text,
)

T = TypeVar("T")

COLOURS = {"strong": "#1f5fa8", "faint": "#9aa7b8", "cost": "#d9822b"}
# More names than this do not fit on an axis.
_MOST_NAMED = 25


class _Entry(NamedTuple):
    name: str | int
    label: str
    observed: float
    bound: float
    # None where the certificate does not say.
    contends: bool | None


def labels_of(names: Sequence[str | int]) -> list[str]:
    """Return candidates' names as a reader sees them: short, and still distinct."""
    return distinct_short(
        [name if isinstance(name, str) else f"candidate {name}" for name in names]
    )


class Rows(Sequence[T]):
    """The rows or bars of a grid, each made when it is read. The terminal reads only a few."""

    def __init__(self, items: Sequence[Any], word: Callable[[Any], T]) -> None:
        self.items, self.word = items, cache(word)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, at: Any) -> Any:
        return (
            list(map(self.word, self.items[at]))
            if isinstance(at, slice)
            else self.word(self.items[at])
        )


def has_rivals(certificate: Certificate) -> bool:
    return certificate.leaderboard is not None and len(certificate.leaderboard.names) > 1


def sections(certificate: Certificate, places: int) -> Iterator[Section]:
    if not has_rivals(certificate):
        return
    entries = _ranked(certificate)
    if certificate.contenders is not None:
        yield Section("Contenders", _contenders(certificate, entries))
    elif certificate.job == "select":
        advice = "These were not worked out. Use select(contenders=True), or compare."
        yield Section("Contenders", [advice])
    if len({claim.subject for claim in certificate.all_claims}) == len(entries):
        # Each candidate has a claim of its own, and those are listed.
        return
    legend = [f"The bounds of all {len(entries):,} candidates hold at once, whichever you pick."]
    safest = (min if certificate.direction == "at most" else max)(entries, key=lambda e: e.bound)
    if safest.bound != certificate.bound:
        bound = bound_text(safest.bound, certificate.direction, places)
        legend.append(f"The best bound is that of {safest.label}: {certificate.direction} {bound}.")
    grid = _grid(certificate, entries, places)
    yield Section("Leaderboard", legend, grid, plot=len(entries) > 4 * _MOST_NAMED)


def columns(certificate: Certificate) -> dict[str, Sequence[Any]]:
    entries = _ranked(certificate)
    table: dict[str, Sequence[Any]] = {
        "candidate": [entry.name for entry in entries],
        "observed": [entry.observed for entry in entries],
        "direction": [certificate.direction] * len(entries),
        "bound": [entry.bound for entry in entries],
    }
    if certificate.contenders is not None:
        table["contender"] = [entry.contends for entry in entries]
    return table


def draw(certificate: Certificate, ax: Any) -> None:
    entries = _ranked(certificate)
    (_draw_named if len(entries) <= _MOST_NAMED else _draw_by_rank)(certificate, entries, ax)
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def _ranked(certificate: Certificate) -> list[_Entry]:
    board = certificate.leaderboard
    assert board is not None
    contenders = None if certificate.contenders is None else set(certificate.contenders)
    rows = zip(board.names, labels_of(board.names), board.observed, board.bounds, strict=False)
    entries = [_Entry(*row, None if contenders is None else row[0] in contenders) for row in rows]
    sign = 1 if certificate.direction == "at most" else -1
    return sorted(entries, key=lambda e: (sign * e.observed, e.name != certificate.best))


def contenders_clause(names: Sequence[str], count: int) -> str:
    """Say only what is proved: that a best one is kept, and not that all the others are worse."""
    if count == 1:
        return f"{names[0]} is not ruled out as the best, since the table holds no rival"
    if len(names) == count:
        return f"any of the {count:,} candidates could be the best"
    if len(names) == 1:
        return f"{names[0]} is the best of the {count:,} candidates, or is tied for it"
    return (
        f"the best of the {count:,} candidates, or one tied with it, is among these "
        f"{len(names):,}: {listed(names, 5)}"
    )


def _contenders(certificate: Certificate, entries: Sequence[_Entry]) -> list[str]:
    clause = contenders_clause([entry.label for entry in entries if entry.contends], len(entries))
    return [
        f"With {confidence_text(certificate.delta)} confidence, {clause}.",
        "This is a separate statement. The others are ruled out one at a "
        "time, so of several that tie for best, some may be missing.",
    ]


def _grid(certificate: Certificate, entries: Sequence[_Entry], places: int) -> Grid:
    direction, shown = certificate.direction, entries[:MOST_ROWS]
    header = ["#", "Candidate", "Observed", direction.capitalize(), "Contender"]
    width = len(header) - (certificate.contenders is None)

    def word(rank: int) -> Sequence[str]:
        entry = shown[rank]
        figures = number_text(entry.observed, places), bound_text(entry.bound, direction, places)
        return (f"{rank + 1:,}", entry.label, *figures, "yes" if entry.contends else "no")[:width]

    rows = Rows(range(len(shown)), word)
    bars = [
        Bar(e.bound, e.observed, "faint" if e.contends is False else "strong", dot=e.observed)
        for e in shown
    ]
    brief = None if len(rows) <= 8 else 5
    return Grid(header[:width], rows, brief, bars, omitted=len(entries) - len(shown))


def _draw_named(certificate: Certificate, entries: Sequence[_Entry], ax: Any) -> None:
    rows = range(len(entries))
    observed, bounds = [e.observed for e in entries], [e.bound for e in entries]
    colours = [COLOURS["faint" if e.contends is False else "strong"] for e in entries]
    ax.hlines(rows, bounds, observed, colors=colours)
    ax.scatter(observed, rows, c=colours, label="Observed", zorder=3)
    ax.scatter(bounds, rows, c=colours, marker="|", label=f"Truly {certificate.direction}")
    ax.set_yticks(rows, distinct_short([entry.label for entry in entries], 32))
    ax.set_ylim(len(entries) - 0.5, -0.5)
    grey = " (grey: not a contender)" if any(e.contends is False for e in entries) else ""
    ax.set_xlabel(certificate.quantity.capitalize() + grey)


def _draw_by_rank(certificate: Certificate, entries: Sequence[_Entry], ax: Any) -> None:
    ranks = range(1, len(entries) + 1)
    ax.plot(ranks, [e.observed for e in entries], color=COLOURS["faint"], label="Observed")
    bounds = [entry.bound for entry in entries]
    ax.plot(ranks, bounds, color=COLOURS["cost"], label=f"Truly {certificate.direction}")
    if kept := [(rank, e.observed) for rank, e in enumerate(entries, 1) if e.contends]:
        # Thousands of dots would only hide one another.
        dots = zip(*kept[:: 1 + len(kept) // 500], strict=True)
        ax.plot(*dots, ".", color=COLOURS["strong"], label="Contender")
    ax.set_xlabel(f"Rank among {counted(len(entries), 'candidate')}")
    ax.set_ylabel(certificate.quantity.capitalize())
