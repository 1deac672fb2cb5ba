"""Choosing between NumPy and the compiled kernels. Their results are identical."""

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
    return n * (draws * (width * 4e-11 + 4e-9) + width * 2.5e-8)
