"""The scale that the bars of a page share, with round numbers to mark it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from rademacher._report.wording import number_text


@dataclass(frozen=True, slots=True)
class Axis:
    low: float
    high: float

    @classmethod
    def covering(cls, values: Iterable[float]) -> Self:
        finite = [value for value in values if math.isfinite(value)]
        return cls(min(finite, default=0.0), max(finite, default=0.0))

    def at(self, value: float) -> float:
        """Return where a value falls, as a percentage of the width."""
        if not self.high > self.low:
            return 0
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Return the place and the label of up to `most` round numbers."""
        gap = (self.high - self.low) / most * 1.001
        if not 1e-300 < gap < 1e300:
            return []
        power = math.floor(math.log10(gap))
        digit = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**power >= gap)
        step, places = digit * 10.0**power, -power - (digit == 10)
        counts = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [(self.at(k * step), number_text(k * step, places)) for k in counts[:most]]
