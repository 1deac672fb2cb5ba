"""Massart's lemma for a finite class. Proof: docs/rules/finite-classes.md."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rademacher._arguments import check_count, check_non_negative
from rademacher._errors import InputError
from rademacher.bounds._numbers import Floats, as_floats, round_up
from rademacher.bounds._rule import Rule


def massart(table: ArrayLike) -> float:
    """Bound the empirical Rademacher complexity of a table's columns.

    Parameters
    ----------
    table : array of shape (n, K)
        One row for each example, and one column for each function.

    Returns
    -------
    float
        ``max ||v|| sqrt(2 ln K) / n``, over the K distinct columns v. They are not centred.

    References
    ----------
    Massart's finite class lemma. Proof: ``rademacher proof massart``.

    Examples
    --------
    >>> round(massart([[1, -1], [1, 1]]), 4)  # sqrt(2) sqrt(2 ln 2) / 2
    0.8326
    """
    values = as_floats("table", table)
    if values.ndim not in (1, 2) or values.size == 0:
        raise InputError(
            f"Got a table of shape {values.shape}; pass one row per example and one column per "
            "function."
        )
    values = values.reshape(len(values), -1)
    return massart_from_norm(longest_column(values), count=count_distinct(values), n=len(values))


def longest_column(values: Floats) -> float:
    peak = max(values.max(), -values.min()) or 1.0
    return float(peak * max(np.linalg.norm(column / peak) for column in values.T))


def count_distinct(values: Floats) -> int:
    # Adding zero turns -0.0 into 0.0.
    return len({(column + 0.0).tobytes() for column in values.T})


def massart_from_norm(largest_norm: float, *, count: int, n: int) -> float:
    """Bound the empirical Rademacher complexity of a finite class, from its size and norm.

    Parameters
    ----------
    largest_norm : float
        The largest Euclidean norm of a function's values on the rows. Any one vector may be
        subtracted from all of them first.
    count : int
        The number of functions.
    n : int
        The number of rows.

    Returns
    -------
    float
        ``largest_norm sqrt(2 ln count) / n``.

    References
    ----------
    Massart's finite class lemma. Proof: ``rademacher proof massart``.

    Examples
    --------
    >>> round(massart_from_norm(10, count=1000, n=100), 4)
    0.3717
    """
    root = math.sqrt(2 * math.log(check_count("count", count)))
    norm = check_non_negative("largest_norm", largest_norm)
    return float(round_up(norm * root / check_count("n", n)))


MASSART = Rule(
    "massart",
    "A finite class's complexity grows only with the root of the log of its size.",
    "finite-classes.md#massart",
    massart_from_norm,
    gives="complexity",
    candidates="count",
)
