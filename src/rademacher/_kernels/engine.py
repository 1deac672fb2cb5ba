"""Choosing between NumPy and the compiled kernels. Their results are identical."""

from typing import Any

from numpy.typing import NDArray

from rademacher._kernels.piece import Piece, Task

# About what importing Numba and loading cached kernels takes.
_START_UP_SECONDS = 0.4
_TRIVIAL_SECONDS = 0.001
_seconds_in_numpy = 0.0


def worth_compiling(seconds_in_numpy: float) -> bool:
    """Say whether to use the kernels: once NumPy would have cost as much as starting them."""
    global _seconds_in_numpy
    if seconds_in_numpy < _TRIVIAL_SECONDS:
        return False
    _seconds_in_numpy += seconds_in_numpy
    return _seconds_in_numpy > _START_UP_SECONDS


def estimate_seconds(n: int, width: int, draws: int) -> float:
    """Guess what signed sums take in NumPy, to within a few times."""
    return n * (draws * (width * 4e-11 + 4e-9) + width * 2e-8)


def sum_compiled(values: NDArray[Any], task: Task) -> Piece | None:
    from rademacher._kernels.compiled.bits import sum_bits
    from rademacher._kernels.compiled.reals import sum_reals

    return sum_bits(values, task) or sum_reals(values, task)
