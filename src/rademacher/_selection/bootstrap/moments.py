"""From sums over blocks to standardised statistics and intervals, for columns or for pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._selection.bootstrap.units import FEWEST_BLOCKS, Units
from rademacher.bounds._numbers import Floats

FEWEST_EVENTS = 10
_MOST_PERSISTENCE = 0.9
# How much of the skewness counts toward the variance under another mean.
_SKEW_WEIGHT = 1.0
# Below this share of their own squares, the squared difference of two columns is lost in rounding.
_RESOLUTION = 1e-10


@dataclass(frozen=True, slots=True)
class Moments:
    """Sums over the blocks for each of several series, in an array of any shape."""

    units: Units
    totals: Floats
    squares: Floats
    # The second and third powers about the mean.
    scatter: Floats
    cubes: Floats
    # The correlation of each piece with the next.
    persistence: Floats

    @property
    def too_persistent(self) -> NDArray[np.bool_]:
        """Whether a series holds too few independent stretches to measure its variance."""
        pieces = len(self.units.sizes)
        enough = (pieces - FEWEST_BLOCKS) / (pieces + FEWEST_BLOCKS)
        return self.persistence > min(enough, _MOST_PERSISTENCE)

    def statistics(self) -> Floats:
        """Return the evidence that each mean is positive, on the scale of `weights`."""
        variance = self._variance()
        # A long lower tail makes a sample look both better and steadier than it is.
        skew = np.maximum(-_ratio(self.cubes, self.scatter), 0)
        widening = _SKEW_WEIGHT * skew * np.maximum(self.totals, 0)
        squares = self.squares + (variance - self.scatter) + widening
        return np.where(self.too_persistent, 0, _ratio(self.totals, np.sqrt(squares)))

    def weights(self) -> Floats:
        """Return what gives the signed sums of each series a variance of 1."""
        return _ratio(1.0, np.sqrt(self.squares))

    def intervals(self, critical: float) -> tuple[Floats, Floats]:
        """Return the means that `statistics` would not reject on either side."""
        room = 1 - critical**2 / self.units.count
        if room <= 0:
            return np.full_like(self.totals, -np.inf), np.full_like(self.totals, np.inf)
        squared, n = critical**2 / room, self.units.n
        skew = _SKEW_WEIGHT * _ratio(self.cubes, self.scatter)

        def reach(side: int) -> Floats:
            shift = squared * np.maximum(side * skew, 0) / 2
            width = shift + np.sqrt(shift**2 + squared * self._variance())
            return (self.totals + side * np.where(self.too_persistent, np.inf, width)) / n

        return reach(-1), reach(1)

    def _variance(self) -> Floats:
        return self.scatter * self._inflation()

    def _inflation(self) -> Any:
        """Make up for the covariance between blocks, as if the pieces were an AR(1) series."""
        pieces = self.units.per_block
        if pieces == 1:
            return 1.0
        r = np.clip(self.persistence, 0, _MOST_PERSISTENCE)
        return 1 / (1 - 2 * r * (1 - r**pieces) / (pieces * (1 - r**2)))


def column_moments(units: Units) -> Moments:
    def products(first: Floats, second: Floats) -> Floats:
        return np.einsum("ij,ij->j", first, second)

    def cubes(values: Floats) -> Floats:
        return np.einsum("ij,ij,ij->j", values, values, values)

    return _moments(units, units.pieces.sum(axis=0), products, cubes)


def pair_moments(units: Units, rivals: NDArray[np.intp]) -> Moments:
    """Return the moments of each of the `rivals` (rows) less each column."""

    def products(first: Floats, second: Floats) -> Floats:
        own = np.einsum("ij,ij->j", first, second)
        both = own[rivals, None] + own
        result = both - first[:, rivals].T @ second
        result -= second[:, rivals].T @ first
        result[np.abs(result) <= _RESOLUTION * np.abs(both)] = 0
        return result

    def cubes(values: Floats) -> Floats:
        squares = values**2
        own = np.einsum("ij,ij->j", squares, values)
        mixed = values[:, rivals].T @ squares - squares[:, rivals].T @ values
        return own[rivals, None] - own + 3 * mixed

    totals = units.pieces.sum(axis=0)
    return _moments(units, totals[rivals, None] - totals, products, cubes)


def rare_columns(units: Units) -> NDArray[np.bool_]:
    """Say which columns have the same mean in all but a few blocks."""
    blocks, sizes = units.blocks, units.in_blocks(units.sizes)[:, None]
    # Such a mean fills more than half of the first blocks, so it is their median.
    head = blocks[: 2 * FEWEST_EVENTS - 1] / sizes[: 2 * FEWEST_EVENTS - 1]
    usual = np.sort(head, axis=0)[FEWEST_EVENTS - 1]

    def few_events(means: Floats, usual: Floats) -> NDArray[np.bool_]:
        return (np.abs(means - usual) > 1e-13 * np.abs(usual)).sum(axis=0) < FEWEST_EVENTS

    rare = few_events(head, usual)
    rare[rare] = few_events(blocks[:, rare] / sizes, usual[rare])
    return rare


def _moments(
    units: Units,
    totals: Floats,
    products: Callable[[Floats, Floats], Floats],
    cubes: Callable[[Floats], Floats],
) -> Moments:
    blocks, residuals = units.blocks, units.centred().pieces
    persistence = np.zeros_like(totals)
    if units.per_block > 1:
        lagged = products(residuals[1:], residuals[:-1])
        persistence = _ratio(lagged, products(residuals, residuals))
    residuals = units.in_blocks(residuals)
    squares, scatter = products(blocks, blocks), products(residuals, residuals)
    return Moments(units, totals, squares, scatter, cubes(residuals), persistence)


def _ratio(top: Any, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(bottom), where=bottom > 0)
