"""The ways to bound every candidate's true loss at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from rademacher._certificate.derivation import Derivation, Derived
from rademacher._classes.finite_sums import largest_centred_norm, mean_supremum
from rademacher._kernels.sums import Sums
from rademacher._selection.losses import Losses
from rademacher.bounds._arithmetic import ONE_OF, SMALLEST, WEAKEN
from rademacher.bounds._contenders_first import CONTENDERS_FIRST_BINARY, CONTENDERS_FIRST_BOUNDED
from rademacher.bounds._massart import MASSART
from rademacher.bounds._monte_carlo import MONTE_CARLO_RADEMACHER, SMALL_VARIANCE
from rademacher.bounds._rademacher import EMPIRICAL_RADEMACHER
from rademacher.bounds._tie_broken import MOST_ROWS, TIE_BROKEN

_EQUAL_PARTS = "Bound every candidate, each with an equal part of delta"
# With fewer candidates, a pilot cannot repay the rows that it costs.
FEWEST_FOR_PILOT = 8
# Only a few candidates can get enough of delta to beat a lone one's limit.
_MOST_HELD = 64


@dataclass(frozen=True, slots=True)
class Problem:
    losses: Losses
    # The same sums, with the pilot that `auto` is to use.
    split: Sums
    best: int
    tried: int
    seed: int
    delta: float


@dataclass(frozen=True, slots=True)
class Limits:
    """Upper limits on the rescaled losses, and the terms by which the best one exceeds its mean."""

    limits: Derived
    terms: list[tuple[str, float]]


def union(derivation: Derivation, problem: Problem) -> Limits:
    rule, inputs = problem.losses.rule_and_inputs()
    limits = derivation.apply(
        rule,
        _EQUAL_PARTS,
        share=1,
        choices=[ONE_OF.choose("candidate", count=problem.tried)],
        **inputs,
    )
    return _against_one_candidate(limits, problem)


def auto(derivation: Derivation, problem: Problem) -> Limits:
    """Pick a rule by the table's shape alone, as tuned by simulation."""
    losses = problem.losses
    shown, small = len(losses.sums.levels), losses.sums.n <= MOST_ROWS
    if shown == 1 or problem.tried > shown or (small and not breaks_ties(losses)):
        return union(derivation, problem)
    limits = (_tie_broken if small else _contenders_first)(derivation, problem)
    # Otherwise a lucky pilot could promise more than a lone candidate's rows would.
    leading = np.argsort(limits.value, kind="stable")[:_MOST_HELD]
    lone = np.zeros(shown)
    lone[leading] = losses.lone_limits(problem.delta, leading)
    label = "Promise no more than for a candidate that had no rivals"
    held = derivation.apply(WEAKEN, label, bound=limits, floor=lone)
    return _against_one_candidate(held, problem)


def breaks_ties(losses: Losses) -> bool:
    """Say whether `auto` uses the tie-broken binomial, whose pilot has a stirred seed."""
    many = len(losses.sums.levels) >= FEWEST_FOR_PILOT
    return losses.binary and many and losses.sums.n <= MOST_ROWS


def _tie_broken(derivation: Derivation, problem: Problem) -> Derived:
    return derivation.apply(
        TIE_BROKEN,
        _EQUAL_PARTS,
        share=1,
        choices=[ONE_OF.choose("candidate", count=problem.tried)],
        seed=problem.seed,
        **_counts(problem.losses, problem.split),
    )


def _contenders_first(derivation: Derivation, problem: Problem) -> Derived:
    binary = problem.losses.binary
    return derivation.apply(
        CONTENDERS_FIRST_BINARY if binary else CONTENDERS_FIRST_BOUNDED,
        "Bound every candidate, with most of delta for those that can win",
        share=1,
        seed=problem.seed,
        **(_counts if binary else _moments)(problem.losses, problem.split),
    )


def _counts(losses: Losses, split: Sums) -> dict[str, Any]:
    pilot = replace(losses, sums=split.pilot_and_rest()[0])
    return {
        "errors": losses.errors,
        "n": losses.sums.n,
        "pilot_errors": pilot.errors,
        "pilot_n": split.pilot_n,
    }


def _moments(losses: Losses, split: Sums) -> dict[str, Any]:
    inputs: dict[str, Any] = {"mean": losses.means, "variance": split.variances(), "n": split.n}
    # Without a pilot its moments are not used, and those of all rows fill their places.
    parts = split.pilot_and_rest() if split.pilot_n else (split, split)
    for name, sums in zip(("pilot", "rest"), parts, strict=True):
        inputs[f"{name}_mean"] = np.minimum(replace(losses, sums=sums).means + sums.rounding, 1)
        inputs[f"{name}_variance"] = sums.variances()
    return inputs | {"pilot_n": split.pilot_n}


def rademacher(derivation: Derivation, problem: Problem) -> Limits:
    losses, sums = problem.losses, problem.losses.sums
    means, supremum = losses.means, mean_supremum(sums)
    shared: dict[str, Any] = {
        "share": Fraction(1, 2),
        "seed": problem.seed,
        "empirical_risk": means,
        "mean_supremum": supremum,
        "n": sums.n,
        "draws": len(sums.signed),
    }
    plain = derivation.apply(
        MONTE_CARLO_RADEMACHER, "Bound every candidate by the measured complexity", **shared
    )
    adaptive = derivation.apply(
        SMALL_VARIANCE,
        "Bound every candidate again, with credit for a small variance",
        spread_squares=sums.half_spread_squares(),
        largest_mean_square=float(np.max(sums.variances() + means**2)),
        **shared,
    )
    limits = derivation.apply(SMALLEST, "Keep the smaller", plain=plain, small_variance=adaptive)
    return _against_complexity(limits, supremum, "the measured", problem)


def massart(derivation: Derivation, problem: Problem) -> Limits:
    sums = problem.losses.sums
    complexity = derivation.apply(
        MASSART,
        "Bound the complexity by the number of candidates",
        largest_norm=largest_centred_norm(sums),
        count=problem.tried,
        n=sums.n,
    )
    limits = derivation.apply(
        EMPIRICAL_RADEMACHER,
        "Bound every candidate by that complexity",
        share=1,
        empirical_risk=problem.losses.means,
        complexity=complexity,
        n=sums.n,
    )
    return _against_complexity(limits, complexity.value, "Massart's bound on the", problem)


METHODS: dict[str, Callable[[Derivation, Problem], Limits]] = {
    "auto": auto,
    "union": union,
    "rademacher": rademacher,
    "massart": massart,
}


def _against_one_candidate(limits: Derived, problem: Problem) -> Limits:
    # Only to show where the slack goes. This figure is no claim, so it spends no delta.
    limit = limits.value[problem.best]
    alone = min(float(problem.losses.lone_limits(problem.delta, problem.best)), limit)
    unit = "groups" if problem.losses.grouped else "rows"
    mean = problem.losses.means[problem.best]
    terms = [(f"Chance in a sample of {problem.losses.sums.n:,} {unit}", alone - mean)]
    if problem.tried > 1:
        terms.append((f"Having picked the best of {problem.tried:,}", limit - alone))
    return Limits(limits, terms)


def _against_complexity(limits: Derived, complexity: float, kind: str, problem: Problem) -> Limits:
    slack = limits.value[problem.best] - problem.losses.means[problem.best]
    return Limits(
        limits,
        [
            (f"Twice {kind} complexity", 2 * complexity),
            ("Chance in the sample", slack - 2 * complexity),
        ],
    )
