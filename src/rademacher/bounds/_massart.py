"""Massart's lemma for a finite class. Proof: docs/rules/finite-classes.md."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rademacher._arguments import check_count, check_non_negative
from rademacher._errors import InputError
from rademacher.bounds._numbers import Floats, as_floats, round_up
from rademacher.bounds._rule import Rule


def massart(table: ArrayLike) -> float:
    """Bound the empirical complexity of a table's columns by ``max ||v|| sqrt(2 ln K) / n``.

    The table has one row per example. K counts its distinct columns, which are not centred.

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
    """Bound the empirical complexity of `count` vectors by ``largest_norm sqrt(2 ln count) / n``.

    Any one vector may be subtracted from all of them before the norms are taken.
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
