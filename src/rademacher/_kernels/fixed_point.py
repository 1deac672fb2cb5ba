"""Values as whole numbers, so that sums are exact and the same in any order."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

LEVEL_BITS = 21
TOP = 1 << LEVEL_BITS
# A level's remainder is kept in these parts of a level, for the means.
FINE = 1 << 30
# The most by which a level differs from its value, as a share of the range: half a level, and
# the rounding of the two operations before it.
ROUNDING = (0.5 + 1e-8) / TOP
# The same for a level together with its remainder.
FINE_ROUNDING = 2.0**-50


@dataclass(frozen=True, slots=True)
class Scale:
    """Maps `low` to level 0 and `high` to level `TOP`."""

    low: float
    high: float

    @classmethod
    def covering(cls, least: float, most: float) -> Self:
        """Return a scale for values that have no declared range. Zero falls on a level."""
        fraction, exponent = math.frexp(max(-least, most, 0) or 1)
        exponent = max(exponent - (fraction == 0.5), -900)
        # Powers of 4, so that the blocks of one table tend to agree.
        reach = 2.0 ** (exponent + exponent % 2)
        return cls(0.0 if least >= 0 else -reach, reach)

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def factor(self) -> float:
        return TOP / self.width

    def holds(self, values: NDArray[Any]) -> bool:
        return self.low <= float(values.min()) and float(values.max()) <= self.high

    def has_only_ends(self, values: NDArray[Any]) -> bool:
        return bool(((values == np.float64(self.low)) | (values == np.float64(self.high))).all())

    def positions(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Return where the values fall among the levels, before rounding."""
        if self.low == 0:
            return np.multiply(values, self.factor, dtype=np.float64)
        exact: NDArray[np.float64] = np.subtract(values, self.low, dtype=np.float64)
        exact *= self.factor
        return exact
