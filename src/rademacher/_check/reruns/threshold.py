"""`choose_threshold` again, or what `CertifiedThresholdClassifier` did after fitting."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rademacher._certificate.record import Certificate
from rademacher._check.given import Given, Rerun
from rademacher._check.reruns.evaluate import outputs_of
from rademacher._errors import InputError
from rademacher._evaluation.threshold import (
    TARGETS,
    ThresholdChoice,
    choose_for,
    threshold_settings,
)


def prepare(certificate: Certificate, given: Given, keywords: dict[str, Any]) -> Rerun:
    settings = threshold_settings({name: keywords.pop(name) for name in TARGETS}, **keywords)
    if "scores" not in certificate.fingerprints:
        outputs = outputs_of(certificate, given, dict(given.inputs), ("y_true", "y_score"))
        return partial(_certificate, partial(choose_for, outputs, settings))
    if given.in_files or len(given.data) != 2:
        raise InputError("Give the rows and the model: check(certificate, X, y, model=classifier).")
    from rademacher._evaluation.estimator import choose_again

    X, y = given.data
    return partial(_certificate, partial(choose_again, given.model, X, y, settings))


def _certificate(choose: Callable[[], ThresholdChoice]) -> Certificate:
    choice = choose()
    if choice.certificate is None:
        raise InputError(choice.shortfall)
    return choice.certificate
