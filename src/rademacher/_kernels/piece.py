"""What a kernel returns for a rectangle of a table, and the same in plain NumPy."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.fixed_point import FINE, Scale
from rademacher._kernels.signs import sign_bits
from rademacher._tables.randomness import Keys

# The most rows whose squared levels add up within 64 bits.
MAX_ROWS = 1 << 20
_SIGNS_AT_ONCE = 1 << 21


@dataclass(frozen=True, slots=True)
class Piece:
    """Exact sums of the levels in at most `MAX_ROWS` rows."""

    # Draws by columns: the sum over the rows whose sign is +1.
    selected: NDArray[np.int64]
    # For each column.
    levels: NDArray[np.int64]
    remainders: NDArray[np.int64]
    squares: NDArray[np.int64]
    # For each row.
    row_least: NDArray[np.uint32]
    row_most: NDArray[np.uint32]
    # Whether every value is an end of the scale.
    two_valued: bool

    def __add__(self, below: Self) -> "Piece":
        """Add the piece that has the same columns and the next rows."""
        return Piece(
            self.selected + below.selected,
            self.levels + below.levels,
            self.remainders + below.remainders,
            self.squares + below.squares,
            np.concatenate([self.row_least, below.row_least]),
            np.concatenate([self.row_most, below.row_most]),
            self.two_valued and below.two_valued,
        )


def sum_plainly(values: NDArray[Any], states: Keys, scale: Scale, draws: int) -> Piece | None:
    """Return what the compiled kernels do, bit for bit, or None if a value is off the scale."""
    if not scale.holds(values):
        return None
    exact = scale.positions(values)
    levels = np.rint(exact)
    selected = np.zeros((draws, values.shape[1]))
    step = max(1, _SIGNS_AT_ONCE // draws)
    for start in range(0, len(values), step):
        # Whole numbers below 2**53 add up exactly in float64, in whatever order BLAS takes.
        signs = sign_bits(states[start : start + step], draws).astype(np.float64)
        selected += signs.T @ levels[start : start + step]
    whole = levels.astype(np.int64)
    low, high = np.float64(scale.low), np.float64(scale.high)
    return Piece(
        selected=selected.astype(np.int64),
        levels=whole.sum(axis=0),
        remainders=np.rint((exact - levels) * FINE).sum(axis=0).astype(np.int64),
        squares=(whole * whole).sum(axis=0),
        row_least=whole.min(axis=1).astype(np.uint32),
        row_most=whole.max(axis=1).astype(np.uint32),
        two_valued=bool(((values == low) | (values == high)).all()),
    )
