"""Which rows search, which train and which are held out. Proof: docs/rules/tuning.md.

The units (rows, or groups) are put in one random order. The search gets the first ones, the final
fit goes on as far as the search finds worthwhile, and the rest are held out.
"""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._arguments import check_count
from rademacher._errors import InputError
from rademacher._sample.sample import MemorySample
from rademacher.bounds._betting import betting_upper

Rows: TypeAlias = NDArray[np.intp]
Fold: TypeAlias = tuple[Rows, Rows]

# The learning curve is measured by training again on one in this many of a fold's rows.
THINNING = 3
_SMALLEST_HOLDOUT_SHARE = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class Shuffle:
    """A sample's units in a random order that depends on their keys and the seed alone."""

    rows: Rows
    # Where each unit starts in `rows`, and where the last one ends.
    starts: Rows

    @classmethod
    def of(cls, sample: MemorySample, seed: int) -> "Shuffle":
        order: list[Any] = [sample.keys, sample.uniforms(seed, "holdout")]
        if sample.grouped:
            # Within a group, by content: re-sorting the file must not change the model.
            order.insert(0, sample.digests)
        rows = np.lexsort(order)
        keys = sample.keys[rows]
        return cls(rows, np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True]))

    def first(self, units: int) -> Rows:
        return self.rows[: self.starts[units]]

    def after(self, units: int) -> Rows:
        return self.rows[self.starts[units] :]


def searched_units(n: int, candidates: int) -> int:
    """Return how many of `n` units the search sees. It takes more to tell more candidates apart."""
    share = min(0.4 + 0.04 * math.log(candidates), 0.65)
    # A handful of rows can certify nothing, and may as well give a model that fits.
    return min(max(math.ceil(share * n), 16), n - max(n // 4, 1))


def trained_units(
    n: int, searched: int, *, fitted_on: float, losses: NDArray[np.float64], thinned_mean: float
) -> int:
    """Return the size of the final training set that promises the smallest bound.

    `losses`, in [0, 1], are the winner's in cross-validation, where it was fitted on `fitted_on`
    units. `thinned_mean` is their mean when it was fitted on a `THINNING`-th of those. This is a
    forecast: a poor one costs tightness, and never validity.
    """
    mean = float(losses.mean())
    # Of a loss a + b / sqrt(size), the part that more rows would remove.
    removable = float(np.clip((thinned_mean - mean) / (math.sqrt(THINNING) - 1), mean / 20, mean))
    variance_per_mean = float(losses.var()) / mean if mean else 0.0

    def forecast(trained: int) -> float:
        expected = mean - removable * (1 - math.sqrt(fitted_on / trained))
        return betting_upper(expected, variance_per_mean * expected, n - trained)

    most = max(n - math.ceil(_SMALLEST_HOLDOUT_SHARE * n), searched)
    return min(np.linspace(searched, most, 25).astype(int).tolist(), key=forecast)


def default_fold_count(units: int) -> int:
    """Return how many of five folds to run. One fold of a large table tells enough."""
    return 5 if units < 5_000 else 3 if units < 25_000 else 1


def make_folds(cv: Any, searched: MemorySample, *, stratify: bool, independent: bool) -> list[Fold]:
    """Return the training and test rows of each fold, in the search rows' random order."""
    if hasattr(cv, "get_n_splits"):
        return _folds_of_splitter(cv, searched)
    if cv is None:
        parts, count = 5, default_fold_count(searched.n)
    elif isinstance(cv, list | tuple):
        raise InputError(
            "cv cannot be a list of splits, as it would reach into the rows that are held out. "
            "Pass a number of folds, or a splitter such as KFold(5)."
        )
    else:
        parts = count = check_count("cv", cv, minimum=2)
    # Rows that may be copies share a fold, or a model that only memorises would win.
    together = searched.keys if searched.grouped or independent else searched.digests
    places = pd.factorize(together)[0]
    n = int(places.max()) + 1
    if stratify and not searched.grouped:
        by_class = np.unique(pd.factorize(searched.y)[0] * n + places, return_inverse=True)
        places = by_class[1]
    tests = [places % parts == fold for fold in range(min(count, n) if n > 1 else 0)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]


def _folds_of_splitter(splitter: Any, searched: MemorySample) -> list[Fold]:
    groups = pd.factorize(searched.keys)[0] if searched.grouped else None
    try:
        folds = list(splitter.split(searched.X, searched.y, groups))
    except ValueError as error:
        raise InputError(
            f"cv cannot split the {len(searched.y):,} rows of the search: {error} Use fewer folds."
        ) from error
    rows = np.arange(len(searched.y))
    # Indexing refuses a splitter that was prepared for all the rows, such as PredefinedSplit.
    try:
        return [(np.sort(rows[train]), rows[test]) for train, test in folds]
    except IndexError:
        raise InputError(
            "cv holds splits of all the rows, but it is given only those of the search. Pass a "
            "number of folds, or a splitter such as KFold(5)."
        ) from None
