"""The certificate of a searched model, from the rows held out. Proof: docs/rules/tuning.md."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from rademacher._arguments import check_count
from rademacher._audit.audit import audit
from rademacher._audit.repeats import contents
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import SETTINGS_FIXED, checked, declared
from rademacher._certificate.record import Certificate, Premise
from rademacher._errors import InputError
from rademacher._jobs.fit import FitSettings
from rademacher._metrics.loss import Loss, as_loss
from rademacher._models.fingerprint import model_fingerprint
from rademacher._models.fitted import match_columns, model_name, predictions
from rademacher._models.holdout import (
    COPIES_NOTE,
    COPIES_PART,
    NotCopies,
    UnitLosses,
    holdout_limit,
    per_class_claims,
    usefulness_warnings,
    weaken_for_copies,
)
from rademacher._models.search_arguments import check_per_class
from rademacher._models.search_split import Shuffle
from rademacher._plurals import counted
from rademacher._sample.sample import MemorySample

_SETTINGS = {"delta", "random_state", "trained", "loss", "value_range", "per_class", "independent"}


def held_out_certificate(
    model: Any,
    sample: MemorySample,
    loss: Loss,
    *,
    trained: int,
    delta: float,
    random_state: int,
    per_class: bool,
    independent: bool,
    best: str | int | None,
    notes: Sequence[str],
) -> Certificate:
    """Certify a model that has seen no more than the first `trained` units of the shuffle."""
    audited = audit(sample, independent=independent)
    shuffle = Shuffle.of(sample, random_state)
    held_out = sample.take(shuffle.after(trained))
    try:
        predicted, row_losses = _measure(model, held_out, loss)
    except InputError:
        # The same refusal on all the rows names the row by its place in the user's table.
        _measure(model, sample, loss)
        raise
    seen = np.isin(contents(held_out), contents(sample)[shuffle.first(trained)])
    not_copies = None if independent else NotCopies.of(held_out, seen, delta)
    losses = UnitLosses.of(held_out, row_losses, loss)
    derivation = Derivation(delta)
    share, claims = Fraction(1, 2 if per_class else 1), []
    if per_class:
        claims = per_class_claims(
            derivation, held_out, predicted, model.classes_, share=share, not_copies=not_copies
        )
    limit = plain = holdout_limit(derivation, losses, share=share, seed=random_state)
    if not_copies is not None:
        others = UnitLosses.of(held_out.take(not_copies.rows), row_losses[not_copies.rows], loss)
        limit = weaken_for_copies(derivation, plain, not_copies.limit(others, share))
    headline = derivation.state(
        limit,
        subject=f"the tuned {model_name(model)}",
        metric="error" if loss.is_error_rate else "mean",
        quantity=loss.quantity,
        observed=losses.observed,
        n=held_out.n,
        value_range=loss.value_range,
        rescaled=True,
    )
    bound = headline.bound
    low, high = loss.value_range
    raised = (limit.value - plain.value) * (high - low)
    n, unit = held_out.n, sample.unit
    return derivation.conclude(
        headline,
        FitSettings(
            delta=delta,
            random_state=random_state,
            trained=trained,
            per_class=per_class,
            independent=independent,
            **loss.settings(),
        ),
        best=best,
        unit=unit,
        parts=[
            (f"Chance in {counted(n, f'held-out {unit[:-1]}')}", bound - raised - losses.observed),
            *[(COPIES_PART, raised)] * (raised > 0),
        ],
        premises=[*_premises(sample, loss, trained), *audited.premises],
        overrides=audited.overrides,
        claims=claims,
        notes=[*notes, *[COPIES_NOTE] * (raised > 0 and COPIES_NOTE not in notes)],
        warnings=usefulness_warnings(
            bound, held_out, loss, "More rows, or features that say more, would help."
        ),
        fingerprints={"data": str(sample.fingerprint), "model": model_fingerprint(model)},
        reading=sample.layout.reading,
    )


def certified_model(model: Any) -> Any:
    """Return what a "fit" certificate is of, given that or the search that holds it."""
    is_search = isinstance(getattr(model, "certificate_", None), Certificate)
    return model.best_estimator_ if is_search else model


def recompute_fit(certificate: Certificate, model: Any, sample: MemorySample) -> Certificate:
    """Make a "fit" certificate again from its model and all its rows, without fitting anything.

    The search is not repeated, so its account of itself (`best` and `notes`) is carried over, and
    nothing shows again that the model never saw the held-out rows.
    """
    model = certified_model(model)
    settings = dict(certificate.settings)
    if settings.keys() != _SETTINGS:
        raise InputError(f"The settings of a fit certificate are {', '.join(sorted(_SETTINGS))}.")
    check_count("trained", settings["trained"], maximum=sample.n - 1)
    check_count("random_state", settings["random_state"], minimum=0, maximum=2**53)
    kind, value_range = settings.pop("loss"), settings.pop("value_range")
    loss = as_loss(kind, value_range, classifier=is_classifier(model))
    check_per_class(settings["per_class"], loss)
    return held_out_certificate(
        model, sample, loss, best=certificate.best, notes=certificate.notes, **settings
    )


def _premises(sample: MemorySample, loss: Loss, trained: int) -> list[Premise]:
    return [
        declared(
            "unseen",
            "The features, the candidates and any step fitted beforehand were chosen without "
            "looking at these rows.",
            prominent=True,
        ),
        checked(
            "split",
            f"The model was chosen and fitted on {sample.counted(trained)} drawn at random. The "
            f"rest ({sample.n - trained:,}) were held out, and no other model was measured on "
            "them.",
        ),
        declared(
            "one row at a time",
            "The model's prediction for a row does not depend on the other rows given.",
        ),
        *loss.premises(),
        SETTINGS_FIXED,
    ]


def _measure(
    model: Any, rows: MemorySample, loss: Loss
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    predicted = predictions(model, match_columns(model, rows.X))
    return predicted, loss.of(rows.y, predicted)
