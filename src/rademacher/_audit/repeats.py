"""Rows that repeat another. They are judged on features, and never on results."""

import numpy as np
from numpy.typing import NDArray

from rademacher._audit.features import without_columns
from rademacher._audit.id_features import id_features
from rademacher._errors import NotCertifiableError
from rademacher._plurals import counted
from rademacher._sample.digests import joint_digests, row_digests
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import MemorySample

_MOST_REPEATED = 0.25


def id_columns(sample: MemorySample) -> list[int]:
    return [feature.position for feature in id_features(sample)]


def bare_digests(sample: MemorySample) -> Keys:
    """Return a digest of each row's features, ids aside."""
    ids = id_columns(sample)
    return row_digests(without_columns(sample.X, ids)) if ids else sample.value_digests


def contents(sample: MemorySample) -> Keys:
    """Return a digest of each row's features and label, ids aside: what a copy shares."""
    labels = sample.block.labels
    return joint_digests(bare_digests(sample), *([] if labels is None else [row_digests(labels)]))


def repeated(sample: MemorySample) -> int:
    """Count the rows that repeat another row, label and all."""
    return int(np.sum(np.diff(np.sort(contents(sample))) == 0))


def originals(sample: MemorySample) -> NDArray[np.bool_]:
    return first_of_each(contents(sample), sample.keys)


def first_of_each(contents: Keys, keys: Keys) -> NDArray[np.bool_]:
    """Mark each distinct row in one unit only: of those that hold it, the least by key."""
    distinct, content = np.unique(contents, return_inverse=True)
    least = np.full(len(distinct), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, content, keys)
    return keys == least[content]


def repeats_in_words(repeats: int, rows: int, of_what: str) -> str:
    return f"Of the {counted(rows, 'row')}, {repeats:,} repeat{'s' * (repeats == 1)} {of_what}."


def refuse_copies(copies: int, rows: int, of_what: str, advice: str = "") -> None:
    """Refuse more repeated rows than independent draws usually give."""
    if copies > _MOST_REPEATED * rows:
        raise NotCertifiableError(
            f"{copies:,} of the {rows:,} rows repeat {of_what}. Copies are not fresh evidence, and "
            "would give a false guarantee. Remove rows that were copied, or say which rows share "
            "a source (--group COLUMN, or groups=). If they are independent draws that happen to "
            f"be equal, declare it with --independent, or independent=True.{advice}"
        )
