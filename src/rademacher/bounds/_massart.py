"""Massart's lemma for a finite class."""

import math

from rademacher._arguments import check_count, check_non_negative
from rademacher.bounds._numbers import round_up


def massart_from_norm(largest_norm: float, *, count: int, n: int) -> float:
    """Bound the empirical complexity of `count` vectors by ``largest_norm sqrt(2 ln count) / n``.

    Any one vector may be subtracted from all of them before the norms are taken.
    """
    root = math.sqrt(2 * math.log(check_count("count", count)))
    norm = check_non_negative("largest_norm", largest_norm)
    return float(round_up(norm * root / check_count("n", n)))
