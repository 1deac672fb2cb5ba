"""Tables that summarise candidates, and columns that summarise other columns."""

from collections.abc import Sequence

import numpy as np

from rademacher._errors import InputError
from rademacher._sample.cells import Column, loosely, read_numbers
from rademacher._tables.frame import Frame
from rademacher._tables.totals import names_a_summary

_CANDIDATE_WORDS = ("model", "candidate", "system", "method", "algorithm", "strategy", "rule")
_CANDIDATE_NAMES = {
    word + ending for word in _CANDIDATE_WORDS for ending in ("", "s", "name", "id")
}
_BEST_WORDS = {"best", "worst", "any", "oracle"}
_ROWS_TO_COMPARE = 200


def refuse_rows_of_candidates(head: Frame, id_column: int, data: Sequence[int]) -> None:
    """Refuse a leaderboard, or a table on its side, as the name of its ids gives it away."""
    name = loosely(head.names[id_column])
    # A prompt may as well be an example, but one with a lone fraction beside it is a mean.
    lone = read_numbers(head.columns[data[0]], head.numerals)[0].astype(np.float64)
    means = name == "prompt" and len(data) == 1 and (np.floor(lone) < lone).any()
    if name in _CANDIDATE_NAMES or means:
        raise InputError(
            f"{head.source}: {head.title(id_column)} suggests that each row is a candidate. This "
            "needs one row per example and one column per candidate: averages are not enough, and "
            "a table on its side must be transposed. If the rows are examples, name that column "
            "as the id (--id), or rename it."
        )


def summary_columns(head: Frame, data: Sequence[int]) -> set[int]:
    """Return the columns that are named as a total or the like of the others, and hold one."""
    named = {
        c
        for c in data
        if names_a_summary(head.names[c]) or str(head.names[c]).lower() in _BEST_WORDS
    }
    if not named or len(data) - len(named) < 2:
        return set()
    numbers = {c: read_numbers(head.columns[c][:_ROWS_TO_COMPARE], head.numerals)[0] for c in data}
    others = np.array([numbers[c] for c in data if c not in named], dtype=np.float64)
    with np.errstate(all="ignore"):
        summaries = [
            summary(others, axis=0) for summary in (np.sum, np.mean, np.max, np.min, np.median)
        ]
        return {c for c in named if any(_rounds_to(exact, numbers[c]) for exact in summaries)}


def _rounds_to(exact: Column, shown: Column) -> bool:
    known = np.isfinite(exact) & np.isfinite(shown)
    exact, shown = exact[known], shown[known].astype(np.float64)
    places = next((places for places in range(7) if (shown.round(places) == shown).all()), 6)
    # Whole numbers from 0 to 1 are some rounded mean by chance.
    rounding = 0.5 * 10.0**-places if places or np.abs(shown).max(initial=0) > 1 else 0
    return bool(known.any() and np.allclose(shown, exact, rtol=1e-6, atol=rounding))
