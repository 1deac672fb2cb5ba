"""Bounds for a model that was fixed before the rows were seen. Proofs: docs/rules/holdout.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._audit.repeats import bare_digests, originals
from rademacher._certificate.derivation import Derivation, Derived
from rademacher._certificate.record import Claim
from rademacher._metrics.loss import Loss
from rademacher._models.fitted import class_positions
from rademacher._sample.sample import MemorySample
from rademacher.bounds._arithmetic import WEAKEN
from rademacher.bounds._betting import BETTING
from rademacher.bounds._clopper_pearson import CLOPPER_PEARSON
from rademacher.bounds._numbers import round_up
from rademacher.bounds._rule import Choice, Rule

ERROR_RATE = Loss("error", (0.0, 1.0))
COPIES_PART = "Repeated rows, which may be copies"
COPIES_NOTE = (
    "The bound is weaker without the repeated rows, so that figure is quoted. If they are "
    "independent draws and not copies, declare it with --independent, or independent=True."
)


@dataclass(frozen=True, slots=True, eq=False)
class UnitLosses:
    """One loss for each independent unit: a row, or the mean of a group."""

    values: NDArray[np.float64]
    value_range: tuple[float, float]
    # Whether only 0 and 1 can ever occur.
    binary: bool

    @classmethod
    def of(
        cls, sample: MemorySample, row_losses: NDArray[Any], loss: Loss = ERROR_RATE
    ) -> "UnitLosses":
        # Every row was in range, so only rounding can have carried a mean out of it.
        values = np.clip(sample.unit_means(row_losses), *loss.value_range)
        return cls(values, loss.value_range, loss.is_error_rate and not sample.grouped)

    @property
    def observed(self) -> float:
        return float(np.clip(self.values.mean(), *self.value_range))

    def rule_and_inputs(self) -> tuple[Rule, dict[str, Any]]:
        """Return the rule that bounds the true mean, rescaled to [0, 1], and what it takes."""
        n = len(self.values)
        if self.binary:
            return CLOPPER_PEARSON, {"errors": int(self.values.sum()), "n": n}
        low, high = self.value_range
        rescaled = (self.values - low) / (high - low)
        moments = {"mean": round_up(rescaled.mean(), 1), "variance": round_up(rescaled.var())}
        return BETTING, moments | {"n": n}


def holdout_limit(
    derivation: Derivation,
    losses: UnitLosses,
    *,
    share: float | Fraction = 1,
    choices: Sequence[Choice] = (),
    seed: int | None = None,
    label: str = "Bound the loss from rows that the model has never seen",
) -> Derived:
    """Return an upper limit on the true loss, rescaled to [0, 1]."""
    rule, inputs = losses.rule_and_inputs()
    return derivation.apply(rule, label, share=share, choices=choices, seed=seed, **inputs)


@dataclass(frozen=True, slots=True, eq=False)
class NotCopies:
    """The rows of a holdout that cannot be copies, and the certificate's whole delta."""

    rows: NDArray[np.bool_]
    delta: float

    @classmethod
    def of(cls, sample: MemorySample, seen: NDArray[np.bool_], delta: float) -> "NotCopies | None":
        """Keep the rows not `seen` in training, each in one unit. None if that is all of them."""
        rows = originals(sample) & ~seen
        return None if rows.all() else cls(rows, delta)

    def matter(self, sample: MemorySample, given: UnitLosses, others: UnitLosses) -> bool:
        """Say whether, as copies, the repeats would double the mean's variance or the slack."""
        sizes = np.unique(bare_digests(sample), return_counts=True)[1]
        if sizes @ sizes > 2 * sizes.sum():
            return True
        low, high = given.value_range
        limit = self.limit(given, 1)
        return self.limit(others, 1) - limit > limit - (given.observed - low) / (high - low)

    def limit(self, losses: UnitLosses, share: float | Fraction) -> float:
        """Return the limit that the `losses` of these rows give alone."""
        if not len(losses.values):
            return 1.0
        return float(holdout_limit(Derivation(self.delta), losses, share=share).value)


def weaken_for_copies(derivation: Derivation, limit: Derived, floor: float) -> Derived:
    """Raising a limit is valid if repeated rows are independent, and right if they are copies."""
    label = "Quote the weaker of that and the same bound without repeated rows"
    return derivation.apply(WEAKEN, label, bound=limit, floor=floor)


def per_class_claims(
    derivation: Derivation,
    sample: MemorySample,
    predicted: NDArray[Any],
    classes: Any,
    *,
    share: float | Fraction,
    not_copies: NotCopies | None = None,
) -> list[Claim]:
    """Bound each class's recall and precision, which divide `share` of delta equally.

    `classes` must not have been read from `sample`. Call this before stating the headline, whose
    claim is the last step. A class with no rows to measure on gets no claim. No claim is
    stronger than `not_copies` give alone.
    """
    true, guessed = class_positions(sample.y, classes), class_positions(predicted, classes)
    each = Fraction(str(share)) / (2 * len(classes))

    def misses(rows: NDArray[np.bool_]) -> UnitLosses:
        _, unit, sizes = np.unique(sample.keys[rows], return_inverse=True, return_counts=True)
        missed = np.bincount(unit, true[rows] != guessed[rows]) / sizes
        return UnitLosses(missed, (0.0, 1.0), binary=not sample.grouped)

    claims = []
    for position, label in enumerate(np.asarray(classes).tolist()):
        for quantity, among in (("recall", true == position), ("precision", guessed == position)):
            if not among.any():
                continue
            losses = misses(among)
            what = f"Bound the {quantity} of class {label}"
            limit = holdout_limit(derivation, losses, share=each, label=what)
            if not_copies is not None:
                floor = not_copies.limit(misses(among & not_copies.rows), each)
                limit = weaken_for_copies(derivation, limit, floor)
            observed = 1 - losses.observed
            claims.append(
                derivation.state(
                    limit,
                    subject=f"class {label}",
                    label=str(label),
                    metric=quantity,
                    quantity=f"{quantity} within a group" if sample.grouped else quantity,
                    direction="at least",
                    rescaled=True,
                    observed=observed,
                    n=len(losses.values),
                )
            )
    return claims


def usefulness_warnings(bound: float, sample: MemorySample, loss: Loss, remedy: str) -> list[str]:
    """Say so if `bound` is no better than always guessing the commonest class, and what helps."""
    if bound >= loss.value_range[1]:
        return [f"This bound is vacuous: it says no more than the range of the loss. {remedy}"]
    if not loss.is_error_rate:
        return []
    codes, labels = pd.factorize(sample.y)
    unit, sizes = sample.units
    shares = np.bincount(codes, 1 / sizes[unit]) / len(sizes)
    guessing = max(1 - shares.max(), 0)
    if bound < guessing:
        return []
    return [
        f"The bound is no better than always guessing the commonest class, "
        f"{labels.tolist()[shares.argmax()]!r}, whose error on these rows is {guessing:.3g}. "
        f"{remedy}"
    ]
