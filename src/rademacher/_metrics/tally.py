"""The losses of one quantity, as a statistic that adds up, and the one way to bound their mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rademacher._certificate.derivation import Derivation, Derived
from rademacher.bounds._betting import BETTING
from rademacher.bounds._clopper_pearson import CLOPPER_PEARSON
from rademacher.bounds._numbers import Floats, round_up
from rademacher.bounds._rule import Choice


@dataclass(frozen=True, slots=True, eq=False)
class Tally:
    """How often each loss occurred, on the scale where the range is [0, 1]."""

    values: Floats
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, losses: ArrayLike, counts: ArrayLike | None = None) -> Self:
        """Tally one loss for each independent unit, or each of them `counts` times."""
        values, at = np.unique(np.asarray(losses, dtype=np.float64), return_inverse=True)
        return cls(values, np.bincount(at, counts, len(values)).astype(np.int64))

    def __add__(self, other: Self) -> "Tally":
        return Tally.of(np.r_[self.values, other.values], np.r_[self.counts, other.counts])

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def mean(self) -> float:
        return min(float(self.values @ self.counts) / self.n, 1.0)


def bound_mean(
    derivation: Derivation,
    tally: Tally,
    label: str,
    *,
    share: float | Fraction = 1,
    choices: Sequence[Choice] = (),
    seed: int | None = None,
) -> Derived:
    """Return an upper limit on the true mean of the tallied losses."""
    if np.isin(tally.values, (0, 1)).all():
        rule, inputs = CLOPPER_PEARSON, {"errors": int(tally.values @ tally.counts)}
    else:
        variance = (tally.values - tally.mean) ** 2 @ tally.counts / tally.n
        rule, inputs = BETTING, {"mean": round_up(tally.mean, 1), "variance": round_up(variance)}
    return derivation.apply(
        rule, label, share=share, choices=choices, seed=seed, n=tally.n, **inputs
    )
