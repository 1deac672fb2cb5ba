"""The figures that a plan rests on, stated by the user or measured on a pilot table."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from rademacher._arguments import check_non_negative, is_number
from rademacher._certificate.derivation import Derivation
from rademacher._errors import InputError
from rademacher._kernels.fixed_point import TOP, Scale
from rademacher._selection.series import Series
from rademacher._selection.study import Study

# A pilot with next to no variance says nothing of what its strata cost.
_LEAST_WORTH = 0.05


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """What is expected of the best candidate and the runner-up, as losses in [0, 1]."""

    binary: bool
    # None where it was not stated.
    mean: float | None
    variance: float
    gap: float | None
    difference_variance: float
    # The standard errors of `mean` and `gap`. A stated figure has none.
    mean_error: float = 0.0
    gap_error: float = 0.0
    # How many plain rows one example is worth, for a mean and for a difference.
    worth: float = 1.0
    pair_worth: float = 1.0


def stated_figures(
    mean: float | None,
    gap: float | None,
    scale: Scale,
    *,
    binary: bool | None,
    std: Any,
    correlation: Any,
    disagreement: Any,
) -> Figures:
    """What is not stated is taken at its largest variance, with uncorrelated candidates."""
    if binary is None:
        binary = disagreement is not None or (std is None and scale == Scale(0, 1))
    if (std if binary else disagreement) is not None:
        raise InputError(
            "Give disagreement for values that are only ever 0 or 1, and std for any others."
        )
    means = (0.5, 0.5) if mean is None else (mean, mean + (gap or 0))
    if not 0 <= means[1] <= 1:
        raise InputError(
            "That gap would put the second candidate outside the range. Give a smaller one."
        )
    first, second = (loss * (1 - loss) for loss in means)
    if std is not None:
        largest = math.sqrt(first) * scale.width
        if check_non_negative("std", std) > largest * (1 + 1e-9):
            raise InputError(
                f"Got std={std!r}, but values from {scale.low:g} to {scale.high:g} with that mean "
                f"have at most {largest:.4g}. Correct it, or declare the true range."
            )
        first = second = (std / scale.width) ** 2
    if disagreement is None:
        shared = _within("correlation", 0 if correlation is None else correlation, -1, 1)
        spread = max(first + second - 2 * shared * math.sqrt(first * second), 0)
    elif correlation is None:
        spread = _within("disagreement", disagreement, abs(gap or 0), 1) - (gap or 0) ** 2
    else:
        raise InputError("Give one of disagreement and correlation: each fixes the other.")
    return Figures(
        binary=bool(binary), mean=mean, variance=first, gap=gap, difference_variance=spread
    )


def pilot_figures(
    study: Study, pair: tuple[int, int], gap: float | None, binary: bool, delta: float
) -> Figures:
    """Measure the figures of two candidates. A stated `gap` stands in for the pilot's."""
    moments, n, (first, second) = study.design.moments, study.design.n, pair
    mean = min(study.losses[first] + _luck_of_the_best(study), 1)
    variance = float(moments.variances(Series.of(first))[0]) * n / (n - 1)
    if binary:
        # Half an error more, so that a faultless pilot does not plan for a faultless candidate.
        mean = (mean * n + 0.5) / (n + 1)
        variance = mean * (1 - mean)
    seen = float(study.losses[second] - study.losses[first])
    spread = 4 * float(moments.variances(Series.of(first, second))[0]) * n / (n - 1)
    return Figures(
        binary=binary,
        mean=float(mean),
        variance=variance,
        gap=(0.0 if second in study.leaders else seen) if gap is None else gap,
        difference_variance=spread,
        mean_error=math.sqrt(variance / n),
        gap_error=math.sqrt(spread / n) if gap is None else 0.0,
        worth=_worth(study, Series.of(first), delta),
        pair_worth=_worth(study, Series.of(first, second), delta),
    )


def _worth(study: Study, series: Series, delta: float) -> float:
    """Measure what the rule for strata costs, by its slack beside a normal limit's on the pilot."""
    design, level = study.design, delta / study.tried
    if design.plain:
        return 1.0
    means = design.means(Derivation(delta), series)
    slack = max(float(means.limits(level)[0] - means.observed[0]), 1 / design.n)
    plain = ndtri(level) ** 2 * float(design.moments.variances(series)[0]) / design.n
    return float(np.clip(plain / slack**2, _LEAST_WORTH, 1))


def _luck_of_the_best(study: Study) -> float:
    """Estimate by how much picking flatters the best mean, by picking again under sign noise."""
    sums = study.design.moments.sums
    noise = sums.first_draws / (TOP * sums.n)
    draws = np.arange(len(noise))
    gains = [-side * noise[draws, (study.losses + side * noise).argmin(axis=1)] for side in (-1, 1)]
    return float(np.mean(gains))


def _within(name: str, value: Any, low: float, high: float) -> float:
    if not (is_number(value) and low <= value <= high):
        raise InputError(f"Got {name}={value!r}; pass a number from {low:g} to {high:g}.")
    return float(value)
