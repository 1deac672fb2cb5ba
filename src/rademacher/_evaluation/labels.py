"""Which class each row is of and was given, and which class is the positive one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._errors import InputError, NotCertifiableError
from rademacher._evaluation.request import Request
from rademacher._evaluation.subgroups import level_text
from rademacher._metrics.metric import Metric
from rademacher._metrics.outcomes import Outcomes, class_positions
from rademacher._sample.cells import listed
from rademacher._sample.sample import MemorySample

_NAME_IT = "Name it with positive= (--positive)."


@dataclass(frozen=True, slots=True, eq=False)
class Labelled:
    """The rows, and the classes that their positions stand for. A regressor has none."""

    rows: Outcomes
    classes: tuple[Any, ...] = ()

    def name(self, position: int) -> str:
        return level_text(self.classes[position])

    def takes_each_class(self, metric: Metric) -> bool:
        return metric.scope == "average" or (metric.scope == "class" and self.rows.positive is None)


def labelled(sample: MemorySample, request: Request, predicted: Any, scores: Any) -> Labelled:
    """Put a model's outputs beside the labels, or refuse outputs that the metrics cannot use."""
    rows = Outcomes(sample.y, predicted, scores)
    if sample.grouped:
        rows = replace(rows, group=sample.units[0], sizes=sample.units[1])
    _refuse_missing_outputs(request, predicted, scores)
    if not request.classifier:
        return Labelled(rows)
    classes = request.classes or seen_classes(sample.y, predicted)
    rows = replace(rows, true=class_positions(sample.y, classes))
    _refuse_wrong_shape(scores, classes, request)
    wanted = request.threshold is not None or any(
        metric.scope == "class" or metric.needs == "scores" for metric in request.metrics
    )
    positive = positive_position(classes, request.positive, needed=wanted and len(classes) <= 2)
    if positive is not None:
        rows = rows.for_class(positive)
    if request.threshold is not None:
        of_one_class = all(metric.scope == "class" for metric in request.metrics)
        if positive is None or not (len(classes) == 2 or of_one_class):
            raise InputError(
                f"A threshold decides between two classes, and there are {len(classes):,} "
                f"({listed(classes)}). Give predicted classes, or ask for the metrics of one class."
            )
        other = 1 - positive if len(classes) == 2 else -1
        guessed = np.where(rows.y_score >= request.threshold, positive, other)
        named = _as_vector(classes)[guessed] if len(classes) == 2 else None
        rows = replace(rows, guessed=guessed, y_pred=named)
    elif predicted is not None:
        rows = replace(rows, guessed=class_positions(predicted, classes))
    given = Labelled(rows, classes)
    several = len(classes) > 2 and any(map(given.takes_each_class, request.metrics))
    if request.anytime and several and not request.classes_fixed:
        raise NotCertifiableError(
            "With anytime=True a new class could appear at a later look, so the classes must be "
            "fixed beforehand. Declare them with classes= (--class, once for each)."
        )
    return given


def seen_classes(*vectors: NDArray[Any] | None) -> tuple[Any, ...]:
    """Return the distinct labels in sorted order, with numbers before text."""
    seen = {label for one in vectors if one is not None for label in pd.unique(one).tolist()}
    try:
        return tuple(sorted(seen))
    except TypeError:
        return tuple(sorted(seen, key=lambda label: (isinstance(label, str), str(label))))


def positive_position(classes: tuple[Any, ...], positive: Any, *, needed: bool) -> int | None:
    """Return where the positive class is. Unnamed, it is 1 or True beside 0, -1 or False."""
    if positive is not None:
        # A command's arguments are text, whatever the labels are.
        texts = [level_text(label) for label in classes]
        if positive in classes:
            return classes.index(positive)
        if isinstance(positive, str) and positive in texts:
            return texts.index(positive)
        raise InputError(
            f"The positive class {positive!r} is none of the labels "
            f"({', '.join(map(repr, classes[:8]))}). Name one of them, spelt as it is there."
        )
    if set(classes) in ({0, 1}, {-1, 1}):
        return classes.index(1)
    if needed:
        raise InputError(f"Which of {listed(classes)} is the positive class? {_NAME_IT}")
    return None


def _as_vector(classes: tuple[Any, ...]) -> NDArray[Any]:
    return np.array(classes, dtype=object if any(isinstance(c, str) for c in classes) else None)


def _refuse_missing_outputs(request: Request, predicted: Any, scores: Any) -> None:
    give_scores = "Give them with y_score= (--score-column)."
    if request.threshold is not None and scores is None:
        raise InputError(f"A threshold applies to scores, and there are none. {give_scores}")
    for metric in request.metrics:
        if metric.needs == "scores" and scores is None:
            raise InputError(f"{metric.name} is measured on scores. {give_scores}")
        decided = predicted is not None or request.threshold is not None
        if metric.needs in ("predictions", "values") and not decided:
            raise InputError(
                f"{metric.name} is measured on predictions, and scores need a threshold to become "
                "those. Give threshold= (--threshold), fixed before you saw these rows, or y_pred= "
                "(--prediction). To pick a threshold from the rows, use choose_threshold "
                "(rademacher threshold)."
            )


def _refuse_wrong_shape(scores: Any, classes: tuple[Any, ...], request: Request) -> None:
    if np.ndim(scores) == 2 and scores.shape[1] != len(classes):
        raise InputError(
            f"The scores have {scores.shape[1]:,} columns, for {len(classes):,} classes "
            f"({listed(classes)}). Give one column for each class, in that order, or name the "
            "columns' classes with classes= (--class)."
        )
    if np.ndim(scores) == 1 and len(classes) > 2 and request.positive is None:
        raise InputError(
            f"There is one score for each row, and {len(classes):,} classes ({listed(classes)}). "
            f"Give a column of scores for each class, or say which class they are of. {_NAME_IT}"
        )
