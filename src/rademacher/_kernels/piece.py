"""What a kernel is asked for a rectangle of a table, what it returns, and the same in NumPy."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.fixed_point import FINE, Scale
from rademacher._kernels.signs import sign_bits
from rademacher._sample.randomness import Keys

# The most rows whose squared levels add up within 64 bits.
MAX_ROWS = 1 << 20
SKETCH_DRAWS = 64
_SIGNS_AT_ONCE = 1 << 21


@dataclass(frozen=True, slots=True)
class Task:
    scale: Scale
    draws: int
    # For each row: where its signs come from, and whether it is in the pilot.
    states: Keys
    in_pilot: NDArray[np.bool_]
    # Keep only each draw's least and greatest sum, which cannot be added to those of other rows.
    fold: bool = False

    def on(self, rows: slice) -> "Task":
        return replace(self, states=self.states[rows], in_pilot=self.in_pilot[rows])


@dataclass(frozen=True, slots=True)
class Piece:
    """Exact sums of the levels in at most `MAX_ROWS` rows."""

    # Draws by columns: the sum of sign times level. The sketch is its first draws, never folded.
    signed: NDArray[np.int64]
    sketch: NDArray[np.int64]
    # Five rows of sums for each column: levels, squares, the pilot's of both, and remainders.
    moments: NDArray[np.int64]
    # For each row.
    row_least: NDArray[np.uint32]
    row_most: NDArray[np.uint32]
    # Whether every value is an end of the scale.
    two_valued: bool

    def __add__(self, below: Self) -> "Piece":
        """Add the piece that has the same columns and the next rows."""
        return Piece(
            self.signed + below.signed,
            self.sketch + below.sketch,
            self.moments + below.moments,
            np.concatenate([self.row_least, below.row_least]),
            np.concatenate([self.row_most, below.row_most]),
            self.two_valued and below.two_valued,
        )


def sum_plainly(values: NDArray[Any], task: Task) -> Piece | None:
    """Return what the compiled kernels do, bit for bit, or None if a value is off the scale."""
    if not task.scale.holds(values):
        return None
    exact = task.scale.positions(values)
    levels = np.rint(exact)
    selected = np.zeros((task.draws, values.shape[1]))
    step = max(1, _SIGNS_AT_ONCE // task.draws)
    for start in range(0, len(values), step):
        # Whole numbers below 2**53 add up exactly in float64, in whatever order BLAS takes.
        signs = sign_bits(task.states[start : start + step], task.draws).astype(np.float64)
        selected += signs.T @ levels[start : start + step]
    whole = levels.astype(np.int64)
    pilot, remainders = whole[task.in_pilot], np.rint((exact - levels) * FINE).astype(np.int64)
    moments = np.array(
        [part.sum(axis=0) for part in (whole, whole**2, pilot, pilot**2, remainders)]
    )
    signed = 2 * selected.astype(np.int64) - moments[0]
    low, high = np.float64(task.scale.low), np.float64(task.scale.high)
    return Piece(
        signed=np.column_stack([signed.min(axis=1), signed.max(axis=1)]) if task.fold else signed,
        sketch=signed[:SKETCH_DRAWS].copy(),
        moments=moments,
        row_least=whole.min(axis=1).astype(np.uint32),
        row_most=whole.max(axis=1).astype(np.uint32),
        two_valued=bool(((values == low) | (values == high)).all()),
    )
