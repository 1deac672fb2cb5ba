"""Signs that rows given as a holdout were used in fitting."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from rademacher._errors import InputError
from rademacher._models.fitted import match_rows
from rademacher._models.sample import Sample, as_rows
from rademacher._tables.digests import refuse_copies, row_digests


def overlap_with_training(
    model: Any, sample: Sample, training_rows: Any, independent: bool
) -> int | None:
    """Count the rows whose features repeat a training row's. Return None if none were given."""
    if _was_fitted_on(model, sample):
        raise InputError(
            "The model holds the mean or the very rows that were given as a holdout, so it was "
            'fitted on them. Give rows that it has never seen, or say sample="train".'
        )
    if training_rows is None:
        return None
    training, _ = match_rows(model, as_rows(training_rows), None)
    copies = int(np.isin(sample.digests, row_digests(training)).sum())
    if not independent:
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
        rows = sample.X if hasattr(sample.X, "tocsr") else np.asarray(sample.X, dtype=np.float64)
        same = np.allclose(np.ravel(rows.mean(axis=0)), first.mean_, rtol=1e-6, atol=0)
        # A few coarse features can have the same means by chance.
        return same and len(np.unique(sample.digests)) > n / 2
    kept = getattr(first, "support_vectors_", getattr(first, "_fit_X", None))
    fitted_on = getattr(first, "shape_fit_", [getattr(first, "n_samples_fit_", None)])[0]
    if fitted_on != n or kept is None or kept.shape[0] < 5:
        return False
    found = np.isin(row_digests(as_rows(kept)), sample.digests).all()
    return bool(found and len(np.unique(sample.digests)) > n / 2)
