"""The arguments of `certify`, checked one by one and against each other."""

from dataclasses import dataclass
from typing import Any

from rademacher._arguments import check_delta, check_non_negative, check_option
from rademacher._errors import InputError, NotCertifiableError
from rademacher._metrics.loss import Loss, as_loss
from rademacher._models import fitted
from rademacher._sample.cells import listed
from rademacher._sample.randomness import Rng, seed_from

_NAMED_METHODS = ("logistic", "soft-margin", "hard-margin")
_METHODS = ("auto", "margin", *_NAMED_METHODS)


@dataclass(frozen=True, slots=True)
class Request:
    model: Any
    loss: Loss
    # The checked arguments, as the certificate records them.
    settings: dict[str, Any]


def as_request(
    model: Any,
    *,
    sample: Any,
    delta: Any,
    method: Any,
    independent: Any,
    per_class: Any,
    rng: Rng,
    loss: Any = None,
    value_range: Any = None,
    training_digests: Any = None,
    **radii: Any,
) -> Request:
    if sample not in ("train", "holdout"):
        raise InputError(
            'Say which rows these are: sample="train" if the model was fitted or tuned on any of '
            'them, or sample="holdout" if it has never seen them (--sample train, or --sample '
            "holdout). A wrong guess would give a false guarantee."
        )
    settings = {
        "sample": sample,
        "delta": check_delta(delta),
        "method": check_option("method", method, _METHODS),
        "independent": bool(independent),
        "per_class": bool(per_class),
        "rng": seed_from(rng),
    }
    settings |= {name: check_non_negative(name, r) for name, r in radii.items() if r is not None}
    if training_digests is not None:
        settings["training_digests"] = training_digests
    fitted.check_model(model)
    classifier = hasattr(model, "classes_")
    if sample == "train" and not classifier:
        raise NotCertifiableError(
            f"A {fitted.model_name(model)} is not a classifier, and no theorem here covers it on "
            'its own training rows. Certify it on fresh rows with sample="holdout" (--sample '
            "holdout), or let CertifiedSearch (rademacher fit) set rows aside before it fits."
        )
    if method == "soft-margin" and loss in ("ramp", "hinge"):
        settings["loss"], loss = loss, None
    measured = as_loss(loss, value_range, classifier=classifier)
    _check_combination(settings, measured)
    return Request(
        model, measured, settings if measured.is_error_rate else settings | measured.settings()
    )


def _check_combination(settings: dict[str, Any], loss: Loss) -> None:
    method, holdout = settings["method"], settings["sample"] == "holdout"
    radii = sum(name in settings for name in ("weight_radius", "feature_radius"))
    if holdout and method != "auto":
        raise InputError(f'The "{method}" method is for training rows. On a holdout, leave it out.')
    if not holdout and (settings["per_class"] or not loss.is_error_rate):
        raise InputError(
            "Training rows bound the overall error rate only. For each class, or for another "
            'loss, give fresh rows with sample="holdout" (--sample holdout).'
        )
    if settings["per_class"] and not loss.is_error_rate:
        raise InputError("Bounds for each class go with a classifier's error rate. Leave them out.")
    if radii != (2 if method in _NAMED_METHODS else 0):
        raise InputError(
            f"The methods {listed(_NAMED_METHODS)} need both weight_radius and "
            "feature_radius (--weight-radius, --feature-radius), and no other method takes either."
        )
