"""Each candidate's losses, rescaled to [0, 1] and reduced to what the rules need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._arguments import check_count
from rademacher._certificate.premises import bounded_values, checked, declared, independent_sample
from rademacher._certificate.record import Premise
from rademacher._errors import InputError
from rademacher._kernels.fixed_point import FINE, FINE_ROUNDING, TOP
from rademacher._kernels.sums import Sums
from rademacher._sample.groups import GROUP_ROUNDING
from rademacher._sample.sample import Layout
from rademacher._tables.results import Results
from rademacher.bounds._betting import BETTING
from rademacher.bounds._clopper_pearson import CLOPPER_PEARSON
from rademacher.bounds._rule import Rule

# Means this close, as a share of the range, differ only by rounding.
_TIE = 1e-14
_ALL = slice(None)


@dataclass(frozen=True, slots=True)
class Losses:
    """The columns of a table as losses in [0, 1]. A score is a loss with the sign turned."""

    sums: Sums
    higher_is_better: bool
    grouped: bool
    # Whether only the two ends of the range can ever occur.
    binary: bool
    binary_was_inferred: bool

    @classmethod
    def of(cls, sums: Sums, results: Results, binary: bool | None) -> "Losses":
        source, scale = results.table.layout.source, sums.scale
        if binary not in (None, True, False):
            raise InputError(f"Got binary={binary!r}; pass True, False or None.")
        if binary is None:
            binary = results.table.layout.binary
        if binary and not (results.grouped or sums.two_valued):
            raise InputError(
                f"{source} was declared binary, but holds values other than {scale.low:g} and "
                f"{scale.high:g}. Correct the table, or leave out binary=True (--binary)."
            )
        # A group's mean can be a fraction even where every one seen so far is not.
        is_binary = sums.two_valued and not results.grouped and (binary is None or bool(binary))
        return cls(sums, results.higher_is_better, results.grouped, is_binary, binary is None)

    @property
    def errors(self) -> NDArray[np.int64]:
        return self.sums.counts(from_top=self.higher_is_better)

    @property
    def mean_rounding(self) -> float:
        """The most by which summing can have moved a mean."""
        return FINE_ROUNDING * (not self.sums.two_valued) + GROUP_ROUNDING * self.grouped

    @property
    def means(self) -> NDArray[np.float64]:
        """Each mean loss, from above."""
        means = self.sums.means(from_top=self.higher_is_better)
        return np.minimum(means + self.mean_rounding, 1)

    @property
    def observed(self) -> NDArray[np.float64]:
        """Each mean in the user's units."""
        scale = self.sums.scale
        return np.clip(scale.low + scale.width * self.sums.means(), scale.low, scale.high)

    def rule_and_inputs(self, columns: Any = _ALL) -> tuple[Rule, dict[str, Any]]:
        """Return the rule that bounds a lone candidate's true loss, and what it takes."""
        if self.binary:
            return CLOPPER_PEARSON, {"errors": self.errors[columns], "n": self.sums.n}
        moments = {"mean": self.means[columns], "variance": self.sums.variances()[columns]}
        return BETTING, moments | {"n": self.sums.n}

    def lone_limits(self, delta: float, columns: Any = _ALL) -> Any:
        """Return an upper limit for each of `columns`, each at the whole of `delta`."""
        rule, inputs = self.rule_and_inputs(columns)
        return rule.function(**inputs, delta=delta)

    def leaders(self) -> list[int]:
        """Return the columns that tie for the best mean, up to the rounding of their values."""
        totals: Any = self.sums.fine_totals(from_top=self.higher_is_better)
        tolerance = 0 if self.sums.two_valued else int(self.sums.n * _TIE * TOP * FINE)
        return np.flatnonzero(totals <= totals.min() + tolerance).tolist()

    def premises(self) -> list[Premise]:
        low, high = self.sums.scale.low, self.sums.scale.high
        premises = [independent_sample(grouped=self.grouped), *bounded_values(low, high)]
        if self.binary:
            how = ", as inferred from the table" if self.binary_was_inferred else ""
            premises[1:] = [
                checked("values", f"Every value given is {low:g} or {high:g}."),
                declared(
                    "range",
                    f"The values are binary: only {low:g} and {high:g} can ever occur{how}.",
                ),
            ]
        return premises


def count_tried(tried: int | None, layout: Layout) -> int:
    """Return how many candidates were tried: no fewer than the table and its source show."""
    known = max(len(layout.names), layout.tried or 0)
    return known if tried is None else check_count("tried", tried, minimum=known, maximum=10**18)


def candidates_premise(shown: int, tried: int) -> Premise:
    """The premise that is most often broken: that no other candidate was tried, or tuned here."""
    if tried > shown:
        count = f"No more than {tried:,} candidates were tried"
    elif shown == 1:
        count = "This is the only candidate that was tried"
    else:
        count = f"These {shown:,} are all the candidates that were tried"
    return declared(
        "candidates", f"{count}, and none was built or tuned on these rows.", prominent=True
    )
