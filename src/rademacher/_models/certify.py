"""A bound on the true error of a model that is already fitted."""

from typing import Any, Literal

from rademacher._audit.audit import audit
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import SETTINGS_FIXED
from rademacher._certificate.record import AS_GIVEN, Certificate
from rademacher._errors import InputError
from rademacher._jobs.certify import CertifySettings
from rademacher._metrics.loss import Loss, LossFunction
from rademacher._models import fitted
from rademacher._models.categories import match_categories
from rademacher._models.fingerprint import model_fingerprint
from rademacher._models.fresh_rows import digests_in_training, on_fresh_rows
from rademacher._models.holdout import (
    UnitLosses,
    usefulness_warnings,
)
from rademacher._models.outcome import Measure
from rademacher._models.request import Request, as_request
from rademacher._sample.randomness import Rng
from rademacher._sample.sample import MemorySample
from rademacher._tables.labelled import as_rows, is_timed, labelled_sample, one_per_row

_REMEDIES = {
    "holdout": "More rows, or a better model, would help.",
    "train": 'Fresh rows with sample="holdout", or CertifiedSearch (rademacher fit), would help.',
}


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
    training_digests: str | None = None,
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
        one another often, or have a feature that looks like an id.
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
        The bound is then no better than the other rows give alone.
    training_digests : str
        What a certificate's settings record in place of `training_rows`, to make it again.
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
    request = as_request(
        model,
        sample=sample,
        delta=delta,
        method=method,
        independent=independent,
        loss=loss,
        value_range=value_range,
        per_class=per_class,
        training_digests=training_digests,
        weight_radius=weight_radius,
        feature_radius=feature_radius,
        rng=rng,
    )
    rows = _sample(request, X, y, groups=groups)
    if isinstance(groups, str) and groups in getattr(training_rows, "columns", ()):
        training_rows, _ = fitted.match_rows(model, as_rows(training_rows), groups)
    return _certify(request, rows, training_rows)


def certify_examples(
    model: Any, examples: Any, *, training_rows: Any = None, **settings: Any
) -> Certificate:
    """`certify`, on what a file's reader returned."""
    request = as_request(model, **settings)
    matched = match_categories(model, examples)
    found = {name: getattr(matched.layout, name) for name in ("timed", "notes", "reading")}
    rows = _sample(request, matched.X, matched.y, groups=matched.block.groups, **found)
    if len(rows.layout.notes) == len(examples.layout.notes):
        return _certify(request, rows, training_rows)
    # Labels or categories were respelt, which a check without the model could not do again.
    return _certify(request, rows, training_rows, examples)


def _sample(request: Request, X: Any, y: Any, *, groups: Any, **found: Any) -> MemorySample:
    X, groups = fitted.match_rows(request.model, as_rows(X), groups)
    labels = one_per_row(y, "y", X)
    respelt, notes = fitted.match_labels(request.model, labels)
    found["notes"] = [*found.get("notes", ()), *notes]
    found["timed"] = found.get("timed", False) or is_timed(y)
    return labelled_sample(X, respelt, groups=groups, **found)


def _fingerprints(model: Any, sample: MemorySample, given: MemorySample | None) -> dict[str, str]:
    fingerprints = {"data": str(sample.fingerprint), "model": model_fingerprint(model)}
    if given is not None and str(given.fingerprint) != fingerprints["data"]:
        fingerprints[AS_GIVEN] = str(given.fingerprint)
    return fingerprints


def _certify(
    request: Request, sample: MemorySample, training_rows: Any, given: MemorySample | None = None
) -> Certificate:
    model, loss, settings = request.model, request.loss, request.settings
    audited = audit(sample, independent=settings["independent"])
    derivation, holdout = Derivation(settings["delta"]), settings["sample"] == "holdout"
    if training_rows is not None and not holdout:
        raise InputError('Training rows go beside a holdout. With sample="train", leave them out.')
    if training_rows is not None:
        settings["training_digests"] = digests_in_training(model, sample, training_rows)
    predicted = fitted.predictions(model, sample.X)
    losses = UnitLosses.of(sample, loss.of(sample.y, predicted), loss)
    if holdout:
        outcome = on_fresh_rows(
            derivation, request, sample, predicted, losses, compared=training_rows is not None
        )
    else:
        from rademacher._models.training.methods import on_training_rows

        outcome = on_training_rows(derivation, model, sample, predicted, losses.observed, settings)
    stated = outcome.measure or Measure(loss.quantity, losses.observed, loss.value_range)
    headline = derivation.state(
        outcome.limit,
        subject=f"this {fitted.model_name(model)}",
        metric="error" if stated.quantity == "error rate" else "mean",
        quantity=stated.quantity,
        observed=stated.observed,
        n=sample.n,
        value_range=stated.value_range,
        rescaled=holdout,
    )
    bound = headline.bound
    judged = Loss(stated.quantity, stated.value_range) if outcome.measure else loss
    remedy = _REMEDIES[settings["sample"]]
    return derivation.conclude(
        headline,
        CertifySettings(**settings),
        unit=sample.unit,
        parts=outcome.parts,
        premises=[*outcome.premises, *audited.premises, *loss.premises(), SETTINGS_FIXED],
        claims=outcome.claims,
        notes=[*sample.layout.notes, *outcome.notes],
        warnings=[*outcome.warnings, *usefulness_warnings(bound, sample, judged, remedy)],
        fingerprints=_fingerprints(model, sample, given),
        overrides=audited.overrides,
        reading=sample.layout.reading,
    )
