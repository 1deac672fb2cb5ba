"""Rows that repeat another exactly. They are judged on features, and never on results."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._audit.features import numbers_in, some_distinct
from rademacher._audit.rows import Rows, has_twin
from rademacher._errors import NotCertifiableError
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import take_rows

_LEAST_ROWS = 20
_EXAMINED = 256
# A value is rare if no more than this share of the other distinct rows have it.
_RARE = 0.05
# Text this long is as good as never written twice by chance.
_LONG_TEXT = 40
UNLESS_INDEPENDENT = (
    "If the rows are independent draws after all, declare it with --independent, or "
    "independent=True."
)


def first_of_each(contents: Keys, keys: Keys) -> NDArray[np.bool_]:
    """Mark each distinct row in one unit only: of those that hold it, the least by key."""
    distinct, content = np.unique(contents, return_inverse=True)
    least = np.full(len(distinct), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, content, keys)
    return keys == least[content]


def refuse_copied_rows(rows: Rows) -> None:
    """Refuse duplicates that are both many, and more than coarse features explain."""
    twins = has_twin(rows.contents)
    total = int(twins.sum())
    for which, members in rows.classes if len(rows.classes) > 1 else ():
        copied = members[twins[members]]
        share, elsewhere = (
            len(copied) / len(members),
            (total - len(copied)) / (rows.n - len(members)),
        )
        oversampled = share > max(0.6, 2 * elsewhere) or share > max(0.2, 20 * elsewhere)
        # Many copies of a few rows are no oversampling, and are discounted.
        many = oversampled and len(np.unique(rows.contents[copied])) >= _LEAST_ROWS / 2
        if many and len(copied) >= 2 * _LEAST_ROWS and _are_copies(rows, copied):
            raise NotCertifiableError(
                f"Of {which}, {share:.0%} repeat another row exactly, as after oversampling. Such "
                "duplicates leak between training and test rows, and would give a false guarantee. "
                "Give the rows as they were collected, and oversample inside the model's pipeline. "
                f"{UNLESS_INDEPENDENT}"
            )
    if rows.duplicates <= rows.n / 4:
        return
    counts = np.unique(rows.contents, return_counts=True)[1]
    # Where the whole table was repeated, one rare value in a row is proof enough.
    whole = len(counts) >= _LEAST_ROWS and np.gcd.reduce(counts) > 1
    if _are_copies(rows, np.flatnonzero(twins), _RARE if whole else None):
        raise NotCertifiableError(
            f"{rows.duplicates:,} of the {rows.n:,} rows repeat another row"
            f"{', ids aside' if rows.ids else ''}. Duplicates are no new evidence, and would give "
            "a false guarantee. Remove rows that were copied, or say which rows share a source "
            f"(--group COLUMN, or groups=). {UNLESS_INDEPENDENT}"
        )


def refuse_resampled(index: "pd.Index[Any]", digests: Keys) -> None:
    """Refuse rows that repeat their index, and with it their label and outputs, every time.

    Stacked frames repeat an index too, but their rows then agree only by chance.
    """
    if index.is_unique:
        return
    repeats = index.duplicated()
    pairs = pd.DataFrame({"row": index.factorize()[0], "digest": digests})
    shares = np.unique(digests, return_counts=True)[1] / len(index)
    by_chance = shares.max() ** repeats.sum()
    if by_chance < 1e-9 and (pairs.duplicated().to_numpy() == repeats).all():
        raise NotCertifiableError(
            f"Data row {repeats.argmax() + 1:,} and {repeats.sum() - 1:,} more repeat the index, "
            "the label and the outputs of an earlier row, so they were copied, as by oversampling. "
            f"Give each row once. {UNLESS_INDEPENDENT}"
        )


def _are_copies(rows: Rows, twins: NDArray[np.intp], chance: float | None = None) -> bool:
    """Say whether most of these rows hold so many rare values that chance would not repeat them."""
    picked = twins[some_distinct(rows.contents[twins], _EXAMINED)]
    compared = np.r_[picked, some_distinct(rows.contents, _EXAMINED)]
    compared = compared[np.sort(np.unique(rows.contents[compared], return_index=True)[1])]
    chances, numbers = np.ones(len(compared)), numbers_in(rows.X, compared)[0]
    for column in numbers.T:
        _, at, counts = np.unique(column, return_inverse=True, return_counts=True)
        # By the birthday problem, a column with no tie at all has far more values than these.
        finest = len(column) ** (-2.0 if counts.max() == 1 and numbers.shape[1] > 1 else -1.0)
        shares = np.maximum((counts[at] - 1) / len(column), finest)
        chances *= np.where(shares <= _RARE, shares, 1)
    if getattr(getattr(rows.X, "dtype", None), "kind", "O") in "OUS":
        texts = pd.DataFrame(take_rows(rows.X, picked)).select_dtypes(exclude="number")
        written = texts.map(lambda cell: isinstance(cell, str) and len(cell) >= _LONG_TEXT)
        chances[: len(picked)][written.any(axis=1).to_numpy(bool)] = 0
    copies = pd.Series(rows.contents[twins]).value_counts()[rows.contents[picked]]
    telling = chances[: len(picked)] <= (chance or 1e-4 / rows.n)
    return bool(np.average(telling, weights=copies) > 0.75)
