"""`certify` on a holdout, with the checks that the rows are as fresh as they are said to be."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from rademacher._audit.id_features import without_columns
from rademacher._audit.repeats import (
    bare_digests,
    id_columns,
    refuse_copies,
    repeated,
    repeats_in_words,
)
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked, declared
from rademacher._errors import InputError
from rademacher._models.fingerprint import TRAINED_ON
from rademacher._models.fitted import class_positions, match_rows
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
from rademacher._plurals import counted
from rademacher._sample.cells import listed
from rademacher._sample.digests import row_digests
from rademacher._sample.sample import MemorySample
from rademacher._sample.sparse import is_sparse
from rademacher._tables.labelled import as_rows

_PREMISES = (
    declared(
        "unseen",
        "Neither the model nor its features were fitted, tuned or picked by looking at these rows.",
        prominent=True,
    ),
    declared(
        "one row at a time",
        "The model's prediction for a row does not depend on the other rows given.",
    ),
)


def on_fresh_rows(
    derivation: Derivation,
    request: Request,
    sample: MemorySample,
    predicted: NDArray[Any],
    losses: UnitLosses,
    *,
    compared: bool,
) -> Outcome:
    """`compared` says that the training rows themselves were seen, and not only their record."""
    if _was_fitted_on(request.model, sample):
        raise InputError(
            "The model remembers the rows that were given as a holdout, so it was fitted on them. "
            'Give rows that it has never seen, or say sample="train" (--sample train).'
        )
    counts, seen = _repeats_of_training(request, sample)
    delta, independent = request.settings["delta"], request.settings["independent"]
    not_copies = None if independent else NotCopies.of(sample, seen, delta)
    others = losses
    if not_copies is not None:
        row_losses = request.loss.of(sample.y, predicted)[not_copies.rows]
        others = UnitLosses.of(sample.take(not_copies.rows), row_losses, request.loss)
        if not (seen.any() or sample.grouped or not_copies.matter(sample, losses, others)):
            not_copies = None
    overlap = counts if seen.any() and not independent else []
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
        limit = weaken_for_copies(derivation, plain, not_copies.limit(others, share))
    low, high = losses.value_range
    chance, raised = low + plain.value * (high - low) - losses.observed, limit.value > plain.value
    return Outcome(
        limit=limit,
        parts=[
            (f"Chance in a sample of {sample.counted(sample.n)}", chance),
            *[(COPIES_PART, (limit.value - plain.value) * (high - low))] * raised,
        ],
        premises=[*_PREMISES, *(checked("overlap", count) for count in counts if compared)],
        claims=claims,
        notes=notes + [COPIES_NOTE] * raised,
        warnings=_unknown_labels(request, sample) + overlap,
    )


def digests_in_training(model: Any, sample: MemorySample, training_rows: Any) -> str:
    """Return, in hexadecimal, the digests of the rows that are also training rows."""
    training, _ = match_rows(model, as_rows(training_rows), None)
    digests = row_digests(without_columns(training, id_columns(sample)))
    return np.intersect1d(bare_digests(sample), digests).astype(">u8").tobytes().hex()


def _repeats_of_training(
    request: Request, sample: MemorySample
) -> tuple[list[str], NDArray[np.bool_]]:
    """Return their count in words, if training rows were given, and mark all that are known."""
    try:
        digests = np.frombuffer(
            bytes.fromhex(request.settings.get("training_digests") or ""), ">u8"
        )
    except (TypeError, ValueError):
        raise InputError("training_digests is not as a certificate records it.") from None
    remembered, n = _trained_on(request.model), len(sample.y)
    repeats = np.isin(bare_digests(sample), digests)
    counts = [repeats_in_words(int(repeats.sum()), n, "a training row's features")]
    repeats |= np.isin(bare_digests(sample), remembered) | np.isin(sample.value_digests, remembered)
    if not request.settings["independent"]:
        advice = ' If the model was fitted on these rows, say sample="train" (--sample train).'
        refuse_copies(int(repeats.sum()), n, "a training row", advice)
    return counts * ("training_digests" in request.settings), repeats


def _trained_on(model: Any) -> NDArray[np.uint64]:
    """Return the digests of its training rows that a model from CertifiedSearch carries."""
    inner = getattr(model, "best_estimator_", model)
    return np.asarray(getattr(inner, TRAINED_ON, ()), dtype=np.uint64)


def _unknown_labels(request: Request, sample: MemorySample) -> list[str]:
    if not request.loss.is_error_rate:
        return []
    unknown = sample.y[class_positions(sample.y, request.model.classes_) < 0]
    warning = (
        f"The model does not know the label of {counted(len(unknown), 'row')} "
        f"({listed(dict.fromkeys(unknown))}). Each counts as an error."
    )
    return [warning] if len(unknown) else []


def _was_fitted_on(model: Any, sample: MemorySample) -> bool:
    """Recognise the training rows in the few models that remember them."""
    first = getattr(model, "best_estimator_", model)
    while isinstance(first, Pipeline):
        first = first[0]
    n, remembered = len(sample.y), _trained_on(model)
    given = np.r_[sample.value_digests, bare_digests(sample)] if len(remembered) >= 5 else None
    if given is not None and np.isin(remembered, given).all() and repeated(sample) < n / 2:
        return True
    if type(first) is StandardScaler and first.mean_ is not None:
        if n < 30 or np.any(first.n_samples_seen_ != n):
            return False
        rows = sample.X if is_sparse(sample.X) else np.asarray(sample.X, dtype=np.float64)
        same = np.allclose(np.ravel(rows.mean(axis=0)), first.mean_, rtol=1e-6, atol=0)
        # A few coarse features can have the same means by chance.
        return same and repeated(sample) < n / 2
    kept = getattr(first, "support_vectors_", getattr(first, "_fit_X", None))
    fitted_on = getattr(first, "shape_fit_", [getattr(first, "n_samples_fit_", None)])[0]
    if fitted_on != n or kept is None or kept.shape[0] < 5:
        return False
    found = np.isin(row_digests(as_rows(kept)), sample.value_digests).all()
    return bool(found and repeated(sample) < n / 2)
