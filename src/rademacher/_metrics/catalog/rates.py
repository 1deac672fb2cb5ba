"""The shares of right and wrong predictions among some of the rows."""

from functools import partial
from operator import attrgetter

from rademacher._metrics.metric import Metric

_Rate = partial(Metric, needs="predictions", higher_is_better=True)
_OfClass = partial(_Rate, scope="class")
_actual, _flagged = attrgetter("actual"), attrgetter("flagged")

ERROR = _Rate("error", attrgetter("wrong"), words="error rate", higher_is_better=False)
ACCURACY = _Rate("accuracy", lambda rows: ~rows.wrong)
RECALL = _OfClass("recall", _flagged, _actual, needs_class_shares=False, splits_rows=True)
PRECISION = _OfClass("precision", _actual, _flagged, splits_rows=True)
SPECIFICITY = _OfClass(
    "specificity", lambda rows: ~rows.flagged, lambda rows: ~rows.actual, needs_class_shares=False
)
NPV = _OfClass(
    "npv", lambda rows: ~rows.actual, lambda rows: ~rows.flagged, words="negative predictive value"
)
BALANCED_ACCURACY = _Rate(
    "balanced_accuracy",
    _flagged,
    _actual,
    words="balanced accuracy",
    scope="average",
    needs_class_shares=False,
    splits_rows=True,
)
