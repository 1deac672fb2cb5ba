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
from rademacher._models.holdout import UnitLosses, holdout_limit, per_class_claims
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
    training_rows: Any,
) -> Outcome:
    if _was_fitted_on(request.model, sample):
        raise InputError(
            "The model holds the mean or the very rows that were given as a holdout, so it was "
            'fitted on them. Give rows that it has never seen, or say sample="train".'
        )
    premises, warnings = [*_PREMISES], _unknown_labels(request, sample)
    if training_rows is not None:
        copies = _count_copies(request, sample, training_rows)
        sentence = f"{copies:,} of the {len(sample.y):,} rows repeat a training row's features."
        premises.append(checked(sentence))
        warnings += [f"{sentence} If they are copies, the bound does not hold."] * bool(copies)
    share, claims, notes = Fraction(1), [], []
    if request.settings["per_class"]:
        share, classes = Fraction(1, 2), request.model.classes_
        claims = per_class_claims(derivation, sample, predicted, classes, share=1 - share)
        if len(claims) < 2 * len(classes):
            notes = ["An absent class has no recall, and one never predicted has no precision."]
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


def _unknown_labels(request: Request, sample: Sample) -> list[str]:
    if not request.loss.is_error_rate:
        return []
    unknown = sample.y[class_positions(sample.y, request.model.classes_) < 0]
    warning = (
        f"{len(unknown):,} rows have a label that the model does not know "
        f"({listed(dict.fromkeys(unknown))}). They count as errors."
    )
    return [warning] if len(unknown) else []


def _count_copies(request: Request, sample: Sample, training_rows: Any) -> int:
    training, _ = match_rows(request.model, as_rows(training_rows), None)
    copies = int(np.isin(sample.digests, row_digests(training)).sum())
    if not request.settings["independent"]:
        refuse_copies(copies, len(sample.y), "a training row")
    return copies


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
