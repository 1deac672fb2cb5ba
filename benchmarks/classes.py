"""Function classes against plain NumPy, each with 1,000 draws and through the public call."""

import sys
from functools import partial

import numpy as np
from scipy import sparse

import rademacher as rd
from benchmarks.harness import best_seconds, print_table, run_process

DRAWS = 1000
RNG = np.random.default_rng(0)
KERNEL = """
import numpy as np, rademacher as rd
rd.complexity(rd.KernelBall(1), np.random.default_rng(0).normal(size=(50_000, 20)))
"""


def numpy_signs(shape, dtype):
    """The fastest way that we found: random bytes, unpacked to bits."""
    count = shape[0] * shape[1]
    bits = np.unpackbits(np.frombuffer(RNG.bytes(-(-count // 8)), np.uint8), count=count)
    return (bits.view(np.int8) * 2 - 1).astype(dtype, copy=False).reshape(shape)


def numpy_sums(X):
    return numpy_signs((DRAWS, X.shape[0]), np.float32) @ X.astype(np.float32, copy=False)


def numpy_finite(table):
    return numpy_sums(table).max(axis=1).mean()


def numpy_linear(X, order):
    return np.linalg.norm(numpy_sums(X), order, axis=1).mean()


def numpy_stumps(X):
    signs = numpy_signs((DRAWS, len(X)), np.int8)
    best = np.zeros(DRAWS)
    for column in X.T:
        sums = np.cumsum(signs.take(np.argsort(column), axis=1), axis=1, dtype=np.int32)
        total = sums[:, -1]
        best = np.max([best, 2 * sums.max(axis=1) - total, total - 2 * sums.min(axis=1)], axis=0)
    return best.mean()


def scipy_sparse(X):
    sums = X.T.astype(np.float32) @ numpy_signs((X.shape[0], DRAWS), np.float32)
    return np.linalg.norm(sums, axis=0).mean()


def finite(table):
    return rd.complexity(rd.Finite(table))


def row(name, ours, theirs):
    seconds, baseline = best_seconds(ours), best_seconds(theirs, 3)
    return name, seconds, baseline, baseline / seconds


def rows():
    bits = RNG.integers(0, 2, (100_000, 1000), dtype=np.uint8)
    reals = RNG.random((50_000, 1000))
    for name, table in [
        ("Finite, 0/1 as uint8, 100,000 x 1,000", bits),
        ("Finite, real as float64, 50,000 x 1,000", reals),
        ("Finite, real as float32, 50,000 x 1,000", reals.astype(np.float32)),
    ]:
        yield row(name, partial(finite, table), partial(numpy_finite, table))
    X = RNG.normal(size=(100_000, 500))
    for ball, order, values in [
        (rd.L2Ball(1), 2, X),
        (rd.L2Ball(1), 2, X.astype(np.float32)),
        (rd.L1Ball(1), np.inf, X),
        (rd.LpBall(1, 3), 1.5, X),
    ]:
        name = f"{ball}, {values.dtype}, 100,000 x 500"
        yield row(name, partial(rd.complexity, ball, values), partial(numpy_linear, values, order))
    words = sparse.random_array((100_000, 50_000), density=5e-4, format="csr", rng=RNG)
    ours = partial(rd.complexity, rd.L2Ball(1), words)
    yield row("L2Ball, sparse, 100,000 x 50,000", ours, partial(scipy_sparse, words))
    X = X[:, :100].copy()
    seconds = best_seconds(partial(rd.complexity, rd.Stumps(), X), 3)
    baseline = best_seconds(partial(numpy_stumps, X), 1, warm_up=False)
    yield "Stumps, 100,000 x 100", seconds, baseline, baseline / seconds


def main() -> None:
    print_table(("Class and data", "Seconds", "NumPy", "Ratio"), rows())
    seconds, megabytes = run_process([sys.executable, "-c", KERNEL])
    kernel = ("KernelBall, RBF, 50,000 x 20", seconds, megabytes)
    print_table(("Class and data", "Seconds", "Peak MB"), [kernel])
