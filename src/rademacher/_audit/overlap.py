"""Test rows that are also training rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._audit.id_features import id_columns, without_columns
from rademacher._audit.repeats import bare_digests, refuse_copies
from rademacher._errors import InputError
from rademacher._sample.digests import row_digests
from rademacher._sample.sample import MemorySample

# The attribute in which a model from `fit` carries the digests of its training rows.
TRAINED_ON = "_rademacher_trained_on"


def remember(model: Any, sample: MemorySample, trained: NDArray[np.intp]) -> None:
    """Leave in `model` what tells the rows `trained` of `sample` from a test set."""
    vars(model)[TRAINED_ON] = np.union1d(
        sample.value_digests[trained], bare_digests(sample)[trained]
    )


def seen_in_training(
    sample: MemorySample, model: Any, training: MemorySample | str | None
) -> tuple[NDArray[np.bool_], str | None]:
    """Mark the rows known to repeat a training row, and give the record of `training`."""
    bare = bare_digests(sample)
    if isinstance(training, MemorySample):
        digests = row_digests(without_columns(training.X, id_columns(sample)))
        training = np.intersect1d(bare, digests).astype(">u8").tobytes().hex()
    try:
        recorded = np.frombuffer(bytes.fromhex(training or ""), ">u8")
    except (TypeError, ValueError):
        raise InputError("training_digests is not as a certificate records it.") from None
    inner = getattr(model, "best_estimator_", model)
    remembered = np.asarray(getattr(inner, TRAINED_ON, ()), dtype=np.uint64)
    seen = np.isin(bare, np.r_[recorded, remembered]) | np.isin(sample.value_digests, remembered)
    refuse_copies(int(seen.sum()), len(seen), "a training row")
    return seen, training
