"""`compare` with a guarantee, in one pass over the rows. Proofs: docs/rules/paired-tests.md."""

from dataclasses import dataclass, replace

import numpy as np

from rademacher._kernels.fixed_point import FINE_ROUNDING, Scale
from rademacher._selection.contenders import Pairs, measure_pairs
from rademacher._selection.evidence import Findings, Limits, Question
from rademacher._selection.losses import Losses
from rademacher.bounds._numbers import MARGIN, Floats
from rademacher.bounds._paired import holm


def with_guarantee(question: Question, scale: Scale, binary: bool | None) -> Findings:
    also = () if question.baseline is None else (question.baseline,)
    pairs = measure_pairs(question.results, scale, binary, also=also)
    losses = pairs.losses
    leaders = _leaders(losses, question.shown)
    evidence = _Guaranteed(question, pairs, question.reference(leaders[0]))
    return Findings(
        n=losses.sums.n,
        observed=losses.observed,
        leaders=leaders,
        baseline_p_values=None if question.baseline is None else evidence.baseline_p_values(),
        evidence=evidence,
        premises=losses.premises(),
    )


@dataclass(frozen=True, slots=True)
class _Guaranteed:
    question: Question
    pairs: Pairs
    reference: int

    def baseline_p_values(self) -> Floats:
        question, count = self.question, self._comparisons()
        p_values = self.pairs.against(self.reference).p_values(question.delta / count)
        p_values[question.challengers] = holm(p_values[question.challengers], count)
        return p_values

    def best_p_values(self) -> Floats:
        question = self.question
        return self.pairs.best_p_values(
            delta=question.delta, tried=question.tried, candidates=question.shown
        )

    def mean_limits(self) -> Limits:
        question, losses = self.question, self.pairs.losses
        scale, level = losses.sums.scale, question.delta / (2 * question.tried)
        # With the direction turned, a limit on the loss is a limit on its other side.
        worst, best = (
            replace(losses, higher_is_better=higher).lone_limits(level)[: question.shown]
            for higher in (losses.higher_is_better, not losses.higher_is_better)
        )
        bottom, top = sorted((question.sign * scale.low, question.sign * scale.high))
        rounding = 4 * FINE_ROUNDING * max(abs(bottom), abs(top))
        lower, upper = top - scale.width * worst, bottom + scale.width * best
        return np.maximum(lower - rounding, bottom), np.minimum(upper + rounding, top)

    def lead_limits(self) -> Limits:
        duels, width = self.pairs.against(self.reference), self.pairs.losses.sums.scale.width
        level = self.question.delta / (2 * self._comparisons())
        lower, upper = (
            width * np.maximum(side.least_lead(level)[: self.question.shown] - MARGIN, -1)
            for side in (duels, duels.reversed())
        )
        return lower, -upper

    def _comparisons(self) -> int:
        """Count the pairs that could have been reported."""
        question, tried = self.question, self.question.tried
        if question.baseline is None:
            # The observed best was picked on these rows, so every pair has to be covered.
            return max(1, tried * (tried - 1) // 2)
        return tried - (question.baseline < question.shown)


def _leaders(losses: Losses, shown: int) -> list[int]:
    sums = losses.sums
    candidates = replace(sums, levels=sums.levels[:shown], remainders=sums.remainders[:shown])
    return replace(losses, sums=candidates).leaders()
