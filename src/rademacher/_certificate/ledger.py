"""The account of delta: the only source of a failure probability for any step."""

import math
from fractions import Fraction

from rademacher._arguments import check_delta


class Ledger:
    """Hands out shares of delta, in exact arithmetic, until none is left."""

    def __init__(self, delta: float) -> None:
        self.delta = check_delta(delta)
        self._left = Fraction(1)

    def spend(self, share: float | Fraction) -> float:
        """Return `share` of delta, rounded down. A float share counts as the decimal it shows."""
        fraction = Fraction(str(share))
        if not 0 < fraction <= self._left:
            raise RuntimeError(f"A step asked for {share} of delta, with {self._left} left.")
        self._left -= fraction
        exact = Fraction(self.delta) * fraction
        amount = float(exact)
        return amount if amount <= exact else math.nextafter(amount, 0)
