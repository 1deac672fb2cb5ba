"""A bound on the true error of a model that is already fitted."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from numpy.typing import NDArray

from rademacher._arguments import check_delta, check_non_negative, check_option
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import SETTINGS_FIXED, checked, declared
from rademacher._certificate.record import Certificate, Claim
from rademacher._errors import InputError
from rademacher._models import fitted
from rademacher._models.fingerprint import model_fingerprint
from rademacher._models.holdout import (
    UnitLosses,
    holdout_limit,
    per_class_claims,
    usefulness_warnings,
)
from rademacher._models.losses import Loss, LossFunction, as_loss
from rademacher._models.outcome import Measure, Outcome
from rademacher._models.overlap import overlap_with_training
from rademacher._models.sample import (
    Sample,
    as_rows,
    as_sample,
    is_timed,
    one_per_row,
    refuse_counters,
)
from rademacher._tables.randomness import Rng, seed_from

_NAMED_METHODS = ("logistic", "soft-margin", "hard-margin")
_METHODS = ("auto", "margin", *_NAMED_METHODS)


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample: Literal["train", "holdout"] | None = None,
    delta: float = 0.05,
    method: str = "auto",
    groups: Any = None,
    independent: bool = False,
    loss: str | LossFunction | None = None,
    value_range: tuple[float, float] | None = None,
    per_class: bool = False,
    training_rows: Any = None,
    weight_radius: float | None = None,
    feature_radius: float | None = None,
    rng: Rng = 0,
) -> Certificate:
    """Bound the true error rate of a fitted classifier, or the true mean loss of a regressor.

    Parameters
    ----------
    model : fitted scikit-learn estimator, pipeline or search
    X, y : rows and their labels
        An array, a sparse matrix, a data frame or documents, as the model takes them. A frame's
        columns are matched by name, and its index serves as the rows' ids.
    sample : {"train", "holdout"}
        Required, because a wrong guess would give a false guarantee. "holdout" says that nothing
        about the model was chosen by looking at these rows, and serves any model. "train" allows
        the model to have been fitted and tuned on them, and serves linear classifiers, SVC, NuSVC
        and AdaBoost on stumps.
    delta : float
        The probability that any bound in the certificate fails.
    method : {"auto", "margin", "logistic", "soft-margin", "hard-margin"}
        For training rows. Fix it beforehand. "auto" is by far the tightest. The others are
        textbook bounds for two classes, of which the last three need both radii. "logistic"
        bounds the mean logistic loss, and all others the error rate.
    groups : labels, or a column's name
        Rows that share a source. Each group counts as one example.
    independent : bool
        Declares that the rows are independent draws, although they are indexed by time, repeat
        one another often, or have a feature that looks like a row number.
    loss : str or callable
        For a regressor: "absolute", "squared", "capped-absolute", "capped-squared" (which stop at
        the top of `value_range`), or a function from the true and the predicted values to one
        loss per row. For "soft-margin": "ramp" (the default) or "hinge".
    value_range : (float, float)
        The lowest and highest loss that can ever occur. A loss outside it is refused.
    per_class : bool
        On a holdout, also bound each class's recall and precision, with half of `delta`.
    training_rows : like X
        On a holdout, count the rows that repeat one of these, and refuse more than a quarter.
    weight_radius, feature_radius : float
        Limits, fixed beforehand, on the norm of the weights and of every possible row. The
        intercept counts as the weight of a feature that is always 1.
    rng : seed or generator
        Seeds the split of training rows.

    Raises
    ------
    NotCertifiableError
        If no theorem covers this model on these rows. The message says what would work.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> always_a = DummyClassifier().fit([[0]], ["a"])
    >>> fresh = [[row / 7] for row in range(100)]
    >>> round(certify(always_a, fresh, ["a"] * 100, sample="holdout").bound, 4)  # 1 - 0.05 ** 0.01
    0.0295
    """
    job = _job(
        model,
        sample=sample,
        delta=delta,
        method=method,
        independent=independent,
        loss=loss,
        value_range=value_range,
        per_class=per_class,
        weight_radius=weight_radius,
        feature_radius=feature_radius,
        rng=rng,
    )
    rows = _sample(job, X, y, groups=groups)
    if not independent:
        refuse_counters(rows)
    return _certify(job, rows, training_rows)


def certify_examples(
    model: Any, examples: Any, *, training_rows: Any = None, **settings: Any
) -> Certificate:
    """`certify`, on what a file's reader returned. The reader has already dealt with counters."""
    job = _job(model, **settings)
    found = {name: getattr(examples, name) for name in ("groups", "timed", "notes", "reading")}
    return _certify(job, _sample(job, examples.X, examples.y, **found), training_rows)


@dataclass(frozen=True, slots=True)
class _Job:
    model: Any
    loss: Loss
    # The checked arguments, as the certificate records them.
    settings: dict[str, Any]


def _job(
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
    **radii: Any,
) -> _Job:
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
    fitted.check_model(model)
    classifier = hasattr(model, "classes_")
    if sample == "train" and not classifier:
        _refuse_regressor(model)
    if method == "soft-margin" and loss in ("ramp", "hinge"):
        settings["loss"], loss = loss, None
    measured = as_loss(loss, value_range, classifier=classifier)
    _check_combination(settings, measured)
    return _Job(
        model, measured, settings if measured.is_error_rate else settings | measured.settings()
    )


def _refuse_regressor(model: Any) -> None:
    from rademacher._models.training.pipelines import refuse

    refuse(f"A {fitted.model_name(model)} is not a classifier.")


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
            f"The methods {fitted.listed(_NAMED_METHODS)} need both weight_radius and "
            "feature_radius (--weight-radius, --feature-radius), and no other method takes either."
        )


def _sample(job: _Job, X: Any, y: Any, *, groups: Any, **found: Any) -> Sample:
    X, groups = fitted.match_rows(job.model, as_rows(X), groups)
    labels = one_per_row(y, "y", X)
    respelt = fitted.match_labels(job.model, labels) if job.loss.is_error_rate else labels
    found["timed"] = found.get("timed", False) or is_timed(y)
    return as_sample(X, respelt, groups=groups, independent=job.settings["independent"], **found)


def _certify(job: _Job, sample: Sample, training_rows: Any) -> Certificate:
    derivation, holdout = Derivation(job.settings["delta"]), job.settings["sample"] == "holdout"
    if training_rows is not None and not holdout:
        raise InputError('Training rows go beside a holdout. With sample="train", leave them out.')
    predicted = fitted.predictions(job.model, sample.X)
    losses = UnitLosses.of(sample, job.loss.of(sample.y, predicted), job.loss)
    if holdout:
        outcome = _on_holdout(derivation, job, sample, predicted, losses, training_rows)
        remedy = "More rows, a better model or a narrower range would help."
    else:
        from rademacher._models.training.methods import on_training_rows

        outcome = on_training_rows(derivation, job.model, sample, predicted, job.settings)
        remedy = (
            'Fresh rows with sample="holdout", or CertifiedSearch (rademacher fit), would help.'
        )
    stated = outcome.measure or Measure(job.loss.quantity, losses.observed, job.loss.value_range)
    bound = derivation.claim(
        outcome.limit, observed=stated.observed, value_range=stated.value_range, rescaled=holdout
    ).value
    judged = job.loss if outcome.measure is None else Loss("logistic", stated.value_range)
    return derivation.conclude(
        job="certify",
        subject=f"this {fitted.model_name(job.model)}",
        quantity=stated.quantity,
        observed=stated.observed,
        n=sample.n,
        unit=sample.unit,
        parts=outcome.parts,
        premises=[*outcome.premises, *sample.premises(), *job.loss.premises(), SETTINGS_FIXED],
        claims=outcome.claims,
        notes=[*sample.notes, *outcome.notes],
        warnings=[*outcome.warnings, *usefulness_warnings(bound, sample, judged, remedy)],
        fingerprints={"data": sample.fingerprint(), "model": model_fingerprint(job.model)},
        settings=job.settings,
        reading=sample.reading,
    )


def _on_holdout(
    derivation: Derivation,
    job: _Job,
    sample: Sample,
    predicted: NDArray[Any],
    losses: UnitLosses,
    training_rows: Any,
) -> Outcome:
    overlap = overlap_with_training(job.model, sample, training_rows, job.settings["independent"])
    share, notes = Fraction(1), []
    claims: list[Claim] = []
    if job.settings["per_class"]:
        share, classes = Fraction(1, 2), job.model.classes_
        claims = per_class_claims(derivation, sample, predicted, classes, share=1 - share)
        if len(claims) < 2 * len(classes):
            notes.append(
                "A class that is never present has no recall, or never predicted, no precision."
            )
    warnings = []
    if job.loss.is_error_rate:
        strange = sample.y[fitted.class_positions(sample.y, job.model.classes_) < 0]
        if len(strange):
            warnings.append(
                f"{len(strange):,} rows have a label that the model does not know "
                f"({fitted.listed(dict.fromkeys(strange))}). They count as errors."
            )
    premises = [
        declared(
            "Neither the model nor its features were fitted, tuned or picked by looking at these "
            "rows.",
            prominent=True,
        ),
        declared("The model's prediction for a row does not depend on the other rows given."),
    ]
    if overlap is not None:
        sentence = f"{overlap:,} of the {len(sample.y):,} rows repeat a training row's features."
        premises.append(checked(sentence))
        (warnings if overlap else notes).append(
            sentence + " If they are copies, the bound does not hold." * bool(overlap)
        )
    limit = holdout_limit(derivation, losses, share=share)
    low, high = losses.value_range
    chance = low + limit.value * (high - low) - losses.observed
    return Outcome(
        limit=limit,
        parts=[(f"Chance in a sample of {sample.n:,} {sample.unit}", chance)],
        premises=premises,
        claims=claims,
        notes=notes,
        warnings=warnings,
    )
