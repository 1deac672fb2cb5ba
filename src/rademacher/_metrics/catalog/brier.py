"""The Brier score: the squared error of predicted probabilities, scaled as in scikit-learn."""

from dataclasses import replace

import numpy as np

from rademacher._certificate.record import Premise
from rademacher._errors import InputError
from rademacher._metrics.loss import refuse_outside
from rademacher._metrics.metric import Metric
from rademacher._metrics.outcomes import Outcomes
from rademacher.bounds._numbers import Floats

_REMEDY = "The Brier score needs probabilities, as predict_proba gives them."
# Probabilities that were rounded for a file add up to 1 only about this closely.
_ROUNDING = 0.01


def _squared_errors(rows: Outcomes) -> Floats:
    chances = rows.y_score.astype(np.float64)
    if chances.ndim == 1:
        refuse_outside(chances, (0, 1), "score", _REMEDY)
        return np.asarray((chances - rows.actual) ** 2)
    for extremes in (chances.min(axis=1), chances.max(axis=1)):
        refuse_outside(extremes, (0, 1), "score", _REMEDY)
    if (off := np.abs(chances.sum(axis=1) - 1) > _ROUNDING).any():
        raise InputError(f"The scores on data row {off.argmax() + 1:,} do not sum to 1. {_REMEDY}")
    truth = rows.true[:, None] == np.arange(chances.shape[1])
    return np.asarray(np.minimum(((chances - truth) ** 2).sum(axis=1), 2))


class _Brier(Metric):
    def suited_to(self, rows: Outcomes) -> Metric:
        return self if rows.y_score.ndim == 1 else replace(self, value_range=(0.0, 2.0))

    def premises(self) -> list[Premise]:
        return []


BRIER = _Brier(
    "brier", _squared_errors, higher_is_better=False, words="Brier score", needs="scores"
)
