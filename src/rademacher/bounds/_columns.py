"""Gaffke's limit on each of many means, or a cheaper one above it where there is no histogram.

Proof: docs/rules/best-of-many.md.
"""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rademacher._arguments import check_count, check_delta, check_non_negative
from rademacher._errors import InputError
from rademacher.bounds._gaffke import Histograms
from rademacher.bounds._numbers import LEAST_P_VALUE, MARGIN, Floats, as_floats, round_up
from rademacher.bounds._rule import Rule

_NEWTON_STEPS = 4
# Keeps a logarithm and a quotient finite.
_TINY = 1e-290


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """Several columns of `n` losses in [0, 1], each known by its moments or by its histogram."""

    n: int
    mean: Floats
    # From above, with `n` as the divisor.
    variance: Floats
    # Each column's row of `histograms`, or -1. Columns with the same values share one.
    row: NDArray[np.intp]
    histograms: Histograms | None
    # The most by which a value, and so a mean, differs from the one that was counted.
    rounding: float

    @classmethod
    def from_record(
        cls, n: int, mean: ArrayLike, rounding: float, variance: Any = 1, row: Any = -1, **rest: Any
    ) -> Self:
        means = np.atleast_1d(as_floats("mean", mean, 0, 1))
        rows = np.broadcast_to(as_floats("row", row, -1).astype(np.intp), means.shape)
        histograms = Histograms.from_record(**rest) if rest else None
        if histograms is not None:
            seen = np.atleast_1d(histograms.means)[rows[rows >= 0]]
            if np.any(histograms.n != n) or not np.allclose(seen, means[rows >= 0], 0, 1e-6):
                raise InputError("A histogram does not have the n and the mean of its column.")
        variances = np.broadcast_to(as_floats("variance", variance, 0), means.shape)
        rounding = check_non_negative("rounding", rounding)
        return cls(check_count("n", n), means, variances, rows, histograms, rounding)

    def recorded(self) -> dict[str, Any]:
        """Return the inputs of a rule, from which `from_record` makes these columns again."""
        record: dict[str, Any] = {"n": self.n, "mean": self.mean, "rounding": self.rounding}
        # Without a record, each variance is taken as the largest that its mean allows.
        if (self.variance < self.mean * (1 - self.mean) * (1 - 1e-9)).any():
            record["variance"] = self.variance
        if self.histograms is not None:
            record |= {"row": self.row, **self.histograms.recorded()}
        return record

    def __getitem__(self, chosen: Any) -> "Columns":
        parts = {name: getattr(self, name)[chosen] for name in ("mean", "variance", "row")}
        return replace(self, **parts)

    def limits(self, levels: ArrayLike) -> Floats:
        """Return an upper limit on each true mean. `levels` are the chances that they fail."""
        each, counted = np.broadcast_to(levels, self.mean.shape), self.row >= 0
        limits = np.empty(len(self.mean))
        limits[~counted] = self[~counted].betting_limits(each[~counted])
        if self.histograms is not None and counted.any():
            # Columns with one histogram and one level share one computation.
            cases, at = np.unique(self.row[counted] + 1j * each[counted], return_inverse=True)
            found = self.histograms[cases.real.astype(np.intp)].limits(cases.imag)
            limits[counted] = round_up(found[at] + self.rounding, 1)
        return limits

    def betting_limits(self, levels: ArrayLike) -> Floats:
        """Return the limits of the best single bet, which the moments give and are never lower."""
        low, at_one = two_point_sample(self.mean, self.variance)
        limits = low + (1 - low) * kl_above(at_one, -np.log(levels) / self.n)
        return round_up(limits + self.rounding, 1)

    def p_values(self, null: float) -> Floats:
        """Return for each column a p-value of "its true mean is at least `null`"."""
        p_values, counted, null = np.empty(len(self.mean)), self.row >= 0, null - self.rounding
        low, at_one = two_point_sample(self.mean[~counted], self.variance[~counted])
        share = np.clip((null - low) / np.maximum(1 - low, _TINY), at_one, 1)
        p_values[~counted] = np.exp(-self.n * kl_below(at_one, share))
        if self.histograms is not None and counted.any():
            rows, at = np.unique(self.row[counted], return_inverse=True)
            p_values[counted] = self.histograms[rows].p_values(null)[at]
        return round_up(np.maximum(p_values, LEAST_P_VALUE), 1)


def two_point_sample(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Return the lower value, and the share of ones, of the sample on which any bet wins least."""
    room = np.maximum(1 - mean, 1e-100)
    spread = np.minimum(variance, mean * room)
    return np.maximum(mean - spread / room, 0), spread / (room**2 + spread)


def kl_below(q: Any, p: Any) -> Floats:
    """Return ``kl(q || p)`` between two coins, less an allowance for rounding."""
    with np.errstate(divide="ignore", invalid="ignore"):
        heads = np.where(q > 0, q * np.log(q / p), 0)
        tails = np.where(q < 1, (1 - q) * (np.log1p(-q) - np.log1p(-p)), 0)
    return np.maximum((heads + tails) * (1 - MARGIN) - 1e-15, 0)


def kl_above(q: Any, budget: Any) -> Floats:
    """Return from above the largest p with ``kl(q || p) <= budget``, quickly for many q."""
    q, allowed = np.clip(q, _TINY, 1 - 1e-12), budget * (1 + MARGIN) + 1e-14
    start = np.minimum(q + np.sqrt(2 * q * (1 - q) * allowed) + (1 - q) * allowed, (1 + q) / 2)
    # kl is convex in z = -ln(1 - p), so each of Newton's steps ends at or above the root.
    z, offset = -np.log1p(-start), q * np.log(q) + (1 - q) * np.log1p(-q) - allowed
    for _ in range(_NEWTON_STEPS):
        p = -np.expm1(-z)
        z = z - (offset - q * np.log(p) + (1 - q) * z) * p / (p - q)
    return -np.expm1(-z)


def _column_limits(*, delta: float, **record: Any) -> Floats:
    return Columns.from_record(**record).limits(check_delta(delta))


COLUMNS = Rule(
    "gaffke-columns",
    "Gaffke's confidence bound on each of several means. Where only a mean and a variance are "
    "recorded, a betting bound that is never below it stands in.",
    "best-of-many.md#gaffke-columns",
    _column_limits,
    observed=itemgetter("mean"),
)
