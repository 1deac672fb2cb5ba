"""The result of `compare`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from rademacher._certificate.display import Displayable
from rademacher._certificate.record import Direction, Premise
from rademacher._sample.sample import Name
from rademacher._selection.evidence import Evidence, Limits


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Displayable):
    """The result of `compare`.

    It makes four statements: `contenders`, `better_than_baseline`, `intervals` and `differences`.
    Each fails with probability at most `delta`, however many candidates it covers. The four do not
    share that delta: to rely on two of them together, allow twice as much.

    `contenders`, `intervals` and `differences` are worked out when they are first read.
    """

    presenter: ClassVar[str] = "comparison"

    method: Literal["guaranteed", "bootstrap"]
    delta: float
    n: int
    unit: Literal["rows", "groups"]
    direction: Direction
    """"at least" for scores and "at most" for losses."""
    tried: int
    observed: Mapping[Name, float]
    best: Name
    """The candidate with the best observed mean: the first, on a tie."""
    tied: tuple[Name, ...]
    """Every candidate with that mean."""
    baseline: Name | None
    """The baseline's column, or "baseline" for a vector."""
    baseline_observed: float | None
    p_values: Mapping[Name, float]
    """For each other candidate, of "it is no better than the baseline". Adjusted for them all."""
    reality_check: Mapping[str, float] | None
    """By the bootstrap, Hansen's "lower", "consistent" and "upper" forms of `p_value`."""
    block: int | None
    """The length of the bootstrap's blocks, rounded down."""
    premises: tuple[Premise, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    _evidence: Evidence
    # The column from which `differences` are taken.
    _reference: int

    @property
    def approximate(self) -> bool:
        """Whether the statements hold only in the limit of many rows."""
        return self.method == "bootstrap"

    @property
    def p_value(self) -> float | None:
        """Of "no candidate beats the baseline". None without a baseline."""
        return min(self.p_values.values(), default=None)

    @property
    def better_than_baseline(self) -> tuple[Name, ...]:
        """The candidates that are shown to beat the baseline, all at once, in column order."""
        return tuple(name for name, p_value in self.p_values.items() if p_value <= self.delta)

    @cached_property
    def contender_p_values(self) -> Mapping[Name, float]:
        """For each candidate, of "it is a best one". A contender's is above `delta`."""
        return dict(zip(self.observed, self._evidence.best_p_values().tolist(), strict=True))

    @cached_property
    def contenders(self) -> tuple[Name, ...]:
        """The candidates that are not ruled out as best, in column order.

        The guaranteed method keeps each truly best candidate, taken by itself, with probability
        ``1 - delta``. The bootstrap keeps all of them at once, approximately.
        """
        return tuple(name for name, p in self.contender_p_values.items() if p > self.delta)

    @cached_property
    def worse_than_best(self) -> tuple[Name, ...]:
        """The candidates that are shown not to be best, all at once, in column order."""
        level = self.delta if self.approximate else self.delta / self.tried
        return tuple(name for name, p in self.contender_p_values.items() if p <= level)

    @cached_property
    def intervals(self) -> Mapping[Name, tuple[float, float]]:
        """The lowest and highest true mean of every candidate, all holding at once."""
        return self._by_name(self._evidence.mean_limits())

    @cached_property
    def differences(self) -> Mapping[Name, tuple[float, float]]:
        """The same for each candidate's true mean less the baseline's, or else less `best`'s."""
        lower, upper = self._evidence.lead_limits()
        itself = np.arange(len(lower)) == self._reference
        return self._by_name((np.where(itself, 0, lower), np.where(itself, 0, upper)))

    @property
    def bound(self) -> float:
        """The cautious end of `best`'s interval. `select` gives a tighter one, and certifies it."""
        return self.intervals[self.best][self.direction == "at most"]

    def _by_name(self, limits: Limits) -> dict[Name, tuple[float, float]]:
        lower, upper = limits if self.direction == "at least" else (0 - limits[1], 0 - limits[0])
        pairs = zip(lower.tolist(), upper.tolist(), strict=True)
        return dict(zip(self.observed, pairs, strict=True))

    def __repr__(self) -> str:
        kind = "approximate" if self.approximate else "guaranteed"
        return (
            f"<Comparison ({kind}): {len(self.observed):,} candidates, best {self.best!r}, "
            f"delta={self.delta!r}, n={self.n}>"
        )
