"""How the result of `compare` is shown."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from rademacher._plurals import counted
from rademacher._report.leaderboard import COLOURS, contenders_clause
from rademacher._report.view import MOST_ROWS, Bar, Grid, Item, Section, View
from rademacher._report.wording import (
    bound_text,
    confidence_text,
    listed,
    number_text,
    places_for,
    rounded,
    short,
)
from rademacher._sample.sample import Name
from rademacher._selection.comparison import Comparison

_APPROXIMATE = (
    "Approximate: these figures come from the sign bootstrap, which is right only in the limit of "
    "many rows. They are not a certificate."
)
# More names than this do not fit on an axis.
_MOST_NAMED = 25


def view(ranking: Comparison) -> View:
    places = _places(ranking)
    prominent = [premise.statement for premise in ranking.premises if premise.prominent]
    premises = [Item(premise.status, premise.statement) for premise in ranking.premises]
    sections = [
        Section("The best", list(_best(ranking, places))),
        Section("Against the baseline", list(_baseline(ranking))),
        Section("Candidates", [_legend(ranking)], _grid(ranking, places), plot=True),
        Section("How to read this", list(_notes(ranking))),
        Section("Premises", items=premises),
    ]
    if ranking.baseline is None:
        del sections[1]
    standing: Any = "approximate" if ranking.approximate else "guaranteed"
    caveats = [*[_APPROXIMATE] * ranking.approximate, *prominent, *ranking.warnings]
    return View("Comparison", standing, _claim(ranking), caveats, sections)


def record(ranking: Comparison) -> dict[str, Any]:
    names = (
        *("method", "approximate", "bound", "direction", "delta", "n", "unit", "tried", "best"),
        *("tied", "contenders", "worse_than_best", "baseline", "baseline_observed", "p_value"),
        *("better_than_baseline", "reality_check", "block", "premises", "notes", "warnings"),
    )
    fields = {name: msgspec.to_builtins(getattr(ranking, name)) for name in names}
    return fields | {"observed": ranking.observed[ranking.best], "candidates": _entries(ranking)}


def columns(ranking: Comparison) -> dict[str, Sequence[Any]]:
    names = _ranked(ranking)
    contenders, better = set(ranking.contenders), set(ranking.better_than_baseline)
    best, baseline = ranking.observed[ranking.best], ranking.baseline_observed
    reference = best if baseline is None else baseline
    table: dict[str, Sequence[Any]] = {
        "candidate": names,
        "observed": [ranking.observed[name] for name in names],
        "lower": [ranking.intervals[name][0] for name in names],
        "upper": [ranking.intervals[name][1] for name in names],
        "contender": [name in contenders for name in names],
        "contender_p_value": [ranking.contender_p_values[name] for name in names],
        "difference": [ranking.observed[name] - reference for name in names],
        "difference_lower": [ranking.differences[name][0] for name in names],
        "difference_upper": [ranking.differences[name][1] for name in names],
    }
    if ranking.baseline is not None:
        table["better_than_baseline"] = [name in better for name in names]
        table["p_value"] = [ranking.p_values.get(name) for name in names]
    return table | {"approximate": [ranking.approximate] * len(names)}


def draw(ranking: Comparison, ax: Any) -> None:
    table = columns(ranking)
    ranks = np.arange(1, len(ranking.observed) + 1)
    # Thousands of lines would only hide one another.
    shown = slice(None, None, 1 + len(ranks) // 500)
    centre, lower, upper = (
        np.array(table[f"difference{end}"])[shown] for end in ("", "_lower", "_upper")
    )
    contends = np.array(table["contender"])[shown]
    for chosen, tone, label in (
        (contends, "strong", "Contender"),
        (~contends, "faint", "Not a contender"),
    ):
        if chosen.any():
            rows, colour = ranks[shown][chosen], COLOURS[tone]
            ax.hlines(rows, lower[chosen], upper[chosen], colors=colour, linewidth=1)
            ax.plot(centre[chosen], rows, ".", color=colour, label=label)
    ax.axvline(0, color=COLOURS["cost"], linewidth=1)
    ax.set_ylim(len(ranks) + 0.5, 0.5)
    if len(ranks) <= _MOST_NAMED:
        ax.set_yticks(ranks, [short(_label(name), 32) for name in table["candidate"]])
    else:
        ax.set_ylabel("Rank")
    ax.set_xlabel(
        f"{_quantity(ranking).capitalize()} less that of {_reference(ranking)} "
        f"({_confidence(ranking)})"
    )
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def _claim(ranking: Comparison) -> str:
    opening = f"With {_confidence(ranking)},"
    if ranking.baseline is None:
        return f"{opening} {_contenders(ranking)}."
    better = set(ranking.better_than_baseline)
    names = [_label(name) for name in _ranked(ranking) if name in better]
    count, baseline = len(ranking.p_values), _reference(ranking)
    p_value = f"p = {_p_text(ranking.p_value or 1)}"
    if not names:
        subject = f"None of the {count:,} candidates is" if count > 1 else "The candidate is not"
        return f"{subject} shown to beat {baseline} with {_confidence(ranking)} ({p_value})."
    if len(names) == 1:
        return f"{opening} {names[0]} beats {baseline} ({p_value})."
    return (
        f"{opening} {len(names):,} of the {count:,} candidates beat {baseline} ({p_value}): "
        f"{listed(names, 5)}."
    )


def _contenders(ranking: Comparison) -> str:
    contenders, count = set(ranking.contenders), len(ranking.observed)
    names = [_label(name) for name in _ranked(ranking) if name in contenders]
    return contenders_clause(names, count)


def _best(ranking: Comparison, places: int) -> Iterator[str]:
    better = "Higher" if ranking.direction == "at least" else "Lower"
    bound = bound_text(ranking.bound, ranking.direction, places)
    promise = f" With {_confidence(ranking)}, its true mean is {ranking.direction} {bound}."
    if not math.isfinite(ranking.bound):
        promise = " Its values are too lopsided or too autocorrelated for an interval."
    yield (
        f"{better} is better, and {_label(ranking.best)} has the best {_quantity(ranking)} on "
        f"{ranking.n:,} {ranking.unit}: {number_text(ranking.observed[ranking.best], places)}."
        + promise
    )
    if len(ranking.tied) > 1:
        tied = listed([_label(name) for name in ranking.tied], 5)
        yield f"{len(ranking.tied):,} candidates tie for that mean ({tied}). The first is quoted."
    if ranking.baseline is not None and len(ranking.observed) > 1:
        yield f"With {_confidence(ranking)}, {_contenders(ranking)}."
    if ranking.tried > len(ranking.observed):
        hidden = counted(ranking.tried - len(ranking.observed), "candidate")
        yield f"Nothing here rules out the {hidden} that the table lacks."


def _baseline(ranking: Comparison) -> Iterator[str]:
    observed = number_text(ranking.baseline_observed or 0.0, _places(ranking))
    yield f"The baseline's {_quantity(ranking)} is {observed}."
    if check := ranking.reality_check:
        forms = ", ".join(f"{form} {_p_text(p_value)}" for form, p_value in check.items())
        yield f"Reality check, by Hansen's p-values: {forms}. The consistent one is quoted."
    yield "A candidate that is not shown to be better may still be: more rows would tell."


def _legend(ranking: Comparison) -> str:
    return (
        f"Difference is the {_quantity(ranking)} less that of {_reference(ranking)}. The true "
        f"differences are all within their limits at once, with {_confidence(ranking)}."
    )


def _notes(ranking: Comparison) -> Iterator[str]:
    kept = "every truly best candidate" if ranking.approximate else "any one truly best candidate"
    yield (
        f"Each statement has its own {_confidence(ranking)}, after allowing for "
        f"{counted(ranking.tried, 'candidate')}. That of the contenders is for keeping {kept}."
    )
    if ranking.block is not None:
        yield (
            f"The {ranking.unit} were taken as independent."
            if ranking.block == 1
            else f"The series was cut into blocks of about {ranking.block:,} {ranking.unit}."
        )
    yield from ranking.notes


def _grid(ranking: Comparison, places: int) -> Grid:
    entries = _entries(ranking)
    header = ["#", "Candidate", "Observed", "Difference", "At least", "At most", "Contender"]
    rows, bars = [], []
    for rank, entry in enumerate(entries[:MOST_ROWS], 1):
        lower, upper = entry["difference_lower"], entry["difference_upper"]
        row = [
            f"{rank:,}",
            _label(entry["candidate"]),
            number_text(entry["observed"], places),
            number_text(entry["difference"], places),
            bound_text(lower, "at least", places) if math.isfinite(lower) else "",
            bound_text(upper, "at most", places) if math.isfinite(upper) else "",
            "yes" if entry["contender"] else "no",
        ]
        if ranking.baseline is not None:
            row.append("" if entry["p_value"] is None else _p_text(entry["p_value"]))
        rows.append(row)
        ends = (lower, upper) if math.isfinite(upper - lower) else (entry["difference"],) * 2
        bars.append(Bar(*ends, "strong" if entry["contender"] else "faint", entry["difference"]))
    header += ["p (baseline)"] * (ranking.baseline is not None)
    brief = None if len(rows) <= 12 else 10
    return Grid(header, rows, brief, bars, omitted=len(entries) - len(rows))


def _entries(ranking: Comparison) -> list[dict[str, Any]]:
    table = columns(ranking)
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _ranked(ranking: Comparison) -> list[Name]:
    sign = 1 if ranking.direction == "at most" else -1
    return sorted(
        ranking.observed, key=lambda name: (name != ranking.best, sign * ranking.observed[name])
    )


def _places(ranking: Comparison) -> int:
    lower, upper = ranking.intervals[ranking.best]
    width = upper - lower if 0 < upper - lower < math.inf else abs(ranking.observed[ranking.best])
    return places_for(width) - 2


def _p_text(p_value: float) -> str:
    """Round up to two digits, after taking off the margin for rounding error."""
    places = 1 - math.floor(math.log10(p_value))
    return f"{float(rounded(p_value * (1 - 1e-8), places, 'at most')):.2g}"


def _label(name: Name) -> str:
    return short(name) if isinstance(name, str) else f"candidate {name}"


def _reference(ranking: Comparison) -> str:
    if ranking.baseline is None:
        return _label(ranking.best)
    return "the baseline" if ranking.baseline == "baseline" else _label(ranking.baseline)


def _quantity(ranking: Comparison) -> str:
    return "mean score" if ranking.direction == "at least" else "mean loss"


def _confidence(ranking: Comparison) -> str:
    return f"{'approximately ' * ranking.approximate}{confidence_text(ranking.delta)} confidence"
