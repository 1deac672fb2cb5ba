"""What `compare` asks of a method, and what a method finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.record import Premise
from rademacher._tables.results import Results
from rademacher.bounds._numbers import Floats

# The lower and the upper ends of an interval for each candidate.
Limits: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True, slots=True)
class Question:
    results: Results
    # The first so many columns are the candidates. A baseline given as a vector comes after them.
    shown: int
    tried: int
    baseline: int | None
    delta: float

    @property
    def sign(self) -> float:
        """What turns a value so that higher is better."""
        return 1.0 if self.results.higher_is_better else -1.0

    @property
    def challengers(self) -> NDArray[np.intp]:
        """The candidates other than the baseline."""
        return np.flatnonzero(np.arange(self.shown) != self.baseline)

    def reference(self, best: int) -> int:
        """Return the column from which differences are taken."""
        return best if self.baseline is None else self.baseline

    def name_some(self, chosen: NDArray[np.bool_]) -> str:
        """Count the `chosen` among the challengers, and name the first few."""
        columns = self.challengers[chosen]
        names = [repr(self.results.table.layout.names[column]) for column in columns[:3]]
        listed = ", ".join(names + ["..."] * (len(columns) > 3))
        return f"{len(columns):,} of {len(chosen):,} candidates ({listed})"


class Evidence(Protocol):
    """The statements that are worked out on request. Limits are turned so that higher is better."""

    def best_p_values(self) -> Floats:
        """Return a p-value for "this candidate is a best one"."""

    def mean_limits(self) -> Limits:
        """Return limits on every candidate's true mean, all holding at once."""

    def lead_limits(self) -> Limits:
        """Return limits on every candidate's true lead over the reference, all holding at once."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    n: int
    # Each candidate's mean in the user's units, and the columns that tie for the best.
    observed: Floats
    leaders: Sequence[int]
    # By column, adjusted for the number of challengers.
    baseline_p_values: Floats | None
    evidence: Evidence
    premises: Sequence[Premise]
    warnings: Sequence[str] = ()
    block: int | None = None
    reality_check: Mapping[str, float] | None = None
