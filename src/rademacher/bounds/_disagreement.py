"""A classifier's error through a reference model. Proof: docs/rules/unlabeled-rows.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import exprel

from rademacher._arguments import check_count, check_delta
from rademacher.bounds._clopper_pearson import binomial_limits
from rademacher.bounds._kl import kl_inverse
from rademacher.bounds._numbers import Floats, as_floats, round_up
from rademacher.bounds._rule import Rule


def disagreement_upper(
    errors: float,
    n: int,
    disagreements: float,
    unlabeled: int,
    *,
    binary: bool,
    weight: float,
    steps: int,
    delta: float,
) -> float:
    """Bound a reference model's error rate plus the rate at which a classifier differs from it.

    The two counts are tested together, by Fisher's combination of their p-values with weights.
    That is tighter than giving each half of `delta`.

    Parameters
    ----------
    errors, n
        The reference model's mistakes on `n` labelled examples that it has not seen.
    disagreements, unlabeled
        How often the two differ, on so many examples that neither has seen.
    binary : bool
        Whether each example counts 0 or 1. If not, the counts are sums of values in [0, 1].
    weight : float
        The second test's share of the weight, from 0.1 to 0.9, fixed without seeing the counts.
    steps : int
        Into how many parts the search for the largest sum is cut. Any number gives a valid bound.
    delta : float
        The probability that the bound fails.

    Returns
    -------
    float

    Examples
    --------
    >>> round(disagreement_upper(0, 100, 0, 100, binary=True, weight=0.5, steps=200, delta=0.05), 3)
    0.047
    """
    second = float(as_floats("weight", weight, 0.1, 0.9))
    critical = _critical_value(second, check_delta(delta))
    cuts = np.linspace(0, critical, check_count("steps", steps, maximum=10_000) + 1)
    own = _limits(errors, check_count("n", n), cuts[1:] / (1 - second), binary)
    apart = _limits(
        disagreements, check_count("unlabeled", unlabeled), cuts[:0:-1] / second, binary
    )
    return float(round_up((own + apart).max(), 1))


def _critical_value(weight: float, delta: float) -> float:
    """Return the value that two exponential variables, so weighted, pass with chance `delta`."""
    light, heavy = sorted((weight, 1 - weight))

    def log_excess(value: float) -> float:
        return float(np.log1p(value * exprel(value * (1 - heavy / light))) - value - np.log(delta))

    return heavy * (float(brentq(log_excess, 0, 10 - 2 * np.log(delta), xtol=1e-12)) + 1e-9)


def _limits(count: float, n: int, nats: Floats, binary: bool) -> Floats:
    counts = np.full_like(nats, as_floats("a count", count, 0, n))
    limits: Floats = kl_inverse(counts / n, nats / n)
    # Below this level the exact limit underflows, and Hoeffding's is never lower.
    exact = (nats < 600) & binary
    if exact.any():
        limits[exact] = binomial_limits(counts[exact], n, np.exp(-nats[exact]))
    return limits


def _observed(inputs: Mapping[str, Any]) -> Any:
    return min(inputs["errors"] / inputs["n"] + inputs["disagreements"] / inputs["unlabeled"], 1)


DISAGREEMENT = Rule(
    "disagreement",
    "A classifier errs only where a reference model errs or where the two differ. Both rates are "
    "bounded together.",
    "unlabeled-rows.md#disagreement",
    disagreement_upper,
    observed=_observed,
)
