"""`certify` on a holdout, with the checks that the rows are as fresh as they are said to be."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked, declared
from rademacher._errors import InputError
from rademacher._models.fitted import class_positions, listed, match_rows
from rademacher._models.holdout import (
    COPIES_NOTE,
    COPIES_PART,
    NotCopies,
    UnitLosses,
    holdout_limit,
    per_class_claims,
    weaken_for_copies,
)
from rademacher._models.outcome import Outcome
from rademacher._models.request import Request
from rademacher._models.sample import Sample, as_rows
from rademacher._tables.digests import refuse_copies, row_digests
from rademacher._tables.sparse import is_sparse

_PREMISES = (
    declared(
        "Neither the model nor its features were fitted, tuned or picked by looking at these rows.",
        prominent=True,
    ),
    declared("The model's prediction for a row does not depend on the other rows given."),
)


def on_fresh_rows(
    derivation: Derivation,
    request: Request,
    sample: Sample,
    predicted: NDArray[Any],
    losses: UnitLosses,
    *,
    compared: bool,
) -> Outcome:
    """`compared` says that the training rows themselves were seen, and not only their record."""
    if _was_fitted_on(request.model, sample):
        raise InputError(
            "The model holds the mean or the very rows that were given as a holdout, so it was "
            'fitted on them. Give rows that it has never seen, or say sample="train".'
        )
    counts, not_copies = _repeats_of_training(request, sample)
    share, claims, notes = Fraction(1), [], []
    if request.settings["per_class"]:
        share, classes = Fraction(1, 2), request.model.classes_
        claims = per_class_claims(
            derivation, sample, predicted, classes, share=1 - share, not_copies=not_copies
        )
        if len(claims) < 2 * len(classes):
            notes = ["An absent class has no recall, and one never predicted has no precision."]
    limit = plain = holdout_limit(derivation, losses, share=share)
    if not_copies is not None:
        row_losses = request.loss.of(sample.y, predicted)[not_copies.rows]
        others = UnitLosses.of(sample.take(not_copies.rows), row_losses, request.loss)
        limit = weaken_for_copies(derivation, plain, not_copies.limit(others, share))
    low, high = losses.value_range
    chance, raised = low + plain.value * (high - low) - losses.observed, limit.value > plain.value
    return Outcome(
        limit=limit,
        parts=[
            (f"Chance in a sample of {sample.n:,} {sample.unit}", chance),
            *[(COPIES_PART, (limit.value - plain.value) * (high - low))] * raised,
        ],
        premises=[*_PREMISES, *map(checked, counts * compared)],
        claims=claims,
        notes=notes + [COPIES_NOTE] * raised,
        warnings=_unknown_labels(request, sample) + counts * (not_copies is not None),
    )


def digests_in_training(model: Any, sample: Sample, training_rows: Any) -> str:
    """Return, in hexadecimal, the digests of the rows that are also training rows."""
    training, _ = match_rows(model, as_rows(training_rows), None)
    return np.intersect1d(sample.digests, row_digests(training)).astype(">u8").tobytes().hex()


def _repeats_of_training(request: Request, sample: Sample) -> tuple[list[str], NotCopies | None]:
    """Return their count in words, if it is known, and the other rows, if any may be copies."""
    if "training_digests" not in request.settings:
        return [], None
    try:
        digests = np.frombuffer(bytes.fromhex(request.settings["training_digests"]), ">u8")
    except (TypeError, ValueError):
        raise InputError("training_digests is not as a certificate records it.") from None
    repeats = np.isin(sample.digests, digests)
    counts = [f"{repeats.sum():,} of the {len(repeats):,} rows repeat a training row's features."]
    if request.settings["independent"] or not repeats.any():
        return counts, None
    refuse_copies(int(repeats.sum()), len(repeats), "a training row")
    return counts, NotCopies(~repeats, request.settings["delta"])


def _unknown_labels(request: Request, sample: Sample) -> list[str]:
    if not request.loss.is_error_rate:
        return []
    unknown = sample.y[class_positions(sample.y, request.model.classes_) < 0]
    warning = (
        f"{len(unknown):,} rows have a label that the model does not know "
        f"({listed(dict.fromkeys(unknown))}). They count as errors."
    )
    return [warning] if len(unknown) else []


def _was_fitted_on(model: Any, sample: Sample) -> bool:
    """Recognise the training rows in the few models that remember them."""
    first = getattr(model, "best_estimator_", model)
    while isinstance(first, Pipeline):
        first = first[0]
    n = len(sample.y)
    if type(first) is StandardScaler and first.mean_ is not None:
        if n < 30 or np.any(first.n_samples_seen_ != n):
            return False
        rows = sample.X if is_sparse(sample.X) else np.asarray(sample.X, dtype=np.float64)
        same = np.allclose(np.ravel(rows.mean(axis=0)), first.mean_, rtol=1e-6, atol=0)
        # A few coarse features can have the same means by chance.
        return same and sample.repeated() < n / 2
    kept = getattr(first, "support_vectors_", getattr(first, "_fit_X", None))
    fitted_on = getattr(first, "shape_fit_", [getattr(first, "n_samples_fit_", None)])[0]
    if fitted_on != n or kept is None or kept.shape[0] < 5:
        return False
    found = np.isin(row_digests(as_rows(kept)), sample.digests).all()
    return bool(found and sample.repeated() < n / 2)
