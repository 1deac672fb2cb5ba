"""The signed-sum kernels through the public calls, against float32 BLAS."""

import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_info

import rademacher as rd
from benchmarks.harness import best_seconds, print_table
from rademacher._kernels.threads import thread_count

DRAWS = 1000
# Kind, rows, columns, type, memory order.
MAIN_CASES = [
    ("0/1", 100_000, 1000, "bool", "C"),
    ("0/1", 100_000, 1000, "bool", "F"),
    ("0/1", 100_000, 1000, "float64", "C"),
    ("real", 50_000, 1000, "float64", "C"),
    ("real", 50_000, 1000, "float64", "F"),
    ("real", 50_000, 1000, "float32", "C"),
]
AWKWARD_CASES = [
    (kind, n, width, dtype, "C")
    for n, width in ((33_331, 1037), (500_003, 7), (1001, 50_021))
    for kind, dtype in (("0/1", "bool"), ("real", "float64"))
]
# Both sides lose AVX-512: our kernels, BLAS, and NumPy's own loops.
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def numpy_complexity(table: np.ndarray) -> float:
    """The fastest plain NumPy: signs from random bytes, and one float32 product."""
    n = len(table)
    random_bytes = np.random.default_rng(0).integers(0, 256, (DRAWS, -(-n // 8)), dtype=np.uint8)
    signs = np.unpackbits(random_bytes, axis=1, count=n).view(np.int8)
    signs *= 2
    signs -= 1
    sums = signs.astype(np.float32) @ table.astype(np.float32, copy=False)
    return float(sums.max(axis=1).mean() / n)


def our_complexity(table: np.ndarray) -> float:
    return rd.complexity(rd.Finite(table), draws=DRAWS).estimate


def rows(cases: list[tuple[str, int, int, str, str]]) -> Iterator[list[object]]:
    for kind, n, width, dtype, order in cases:
        table = np.random.default_rng(n).random((n, width))
        table = table < np.linspace(0.1, 0.4, width) if kind == "0/1" else table
        table = np.asarray(table, dtype=dtype, order=order)
        # The first calls run in NumPy or load the kernels.
        for _ in range(3):
            our_complexity(table)
        ours = best_seconds(partial(our_complexity, table), 9)
        select = best_seconds(partial(rd.select, losses=table, draws=DRAWS), 9)
        baseline = best_seconds(partial(numpy_complexity, table), 3)
        ratios = [f"{baseline / seconds:.1f}x" for seconds in (ours, select)]
        name = f"{kind}, {n:,} x {width:,}, {dtype}, {order} order"
        yield [name, baseline * 1e3, ours * 1e3, *ratios]


def compare(cases: list[tuple[str, int, int, str, str]]) -> None:
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(f"BLAS kernel {blas.get('architecture')}, {thread_count()} threads, {DRAWS:,} draws.\n")
    header = ["Table", "NumPy ms", "complexity ms", "complexity", "select"]
    print_table(header, rows(cases))


def processor_limits() -> None:
    """Count the inner loops' vector operations per clock cycle, on one core."""
    from numba import njit

    from rademacher._kernels.compiled.bits import sum_bits
    from rademacher._kernels.compiled.lookup import GROUPS
    from rademacher._kernels.compiled.reals import LANES, sum_reals
    from rademacher._kernels.fixed_point import Scale
    from rademacher._kernels.piece import Task

    @njit
    def chain(steps: int) -> np.uint64:
        # A multiplication and an exclusive or that wait for each other take four cycles.
        word = np.uint64(steps)
        for step in range(steps):
            word = (word * word) ^ np.uint64(step)
        return word

    hertz = 4 * 10**7 / best_seconds(partial(chain, 10**7))
    n, width, draws = 65_536, 512, 1024
    reals = np.random.default_rng(0).random((n, width))
    task = Task(Scale(0.0, 1.0), draws, np.arange(n, dtype=np.uint64), np.zeros(n, dtype=bool))
    bit_cycles = hertz * best_seconds(partial(sum_bits, reals < 0.5, task))
    real_cycles = hertz * best_seconds(partial(sum_reals, reals, task))
    print(f"One core at {hertz / 1e9:.1f} GHz, packing included.\n")
    print_table(
        ["Measure", "Value"],
        [
            ["512-bit AND, popcount and add, per cycle", n * width * draws / 512 / bit_cycles],
            [
                "512-bit load and add, per cycle",
                n / 64 * GROUPS * width / LANES * draws / real_cycles,
            ],
            ["Memory read by one core, GB/s", reals.nbytes / 1e9 / best_seconds(reals.max)],
        ],
    )


def main() -> None:
    print("Targets: 10x on 0/1 tables and 2x on real ones. Aims: 15x and 3x.\n")
    compare(MAIN_CASES + AWKWARD_CASES)
    processor_limits()
    if platform.machine() in ("x86_64", "AMD64"):
        print("With AVX-512 switched off:\n", flush=True)
        program = "from benchmarks.kernels import *; compare([MAIN_CASES[0], MAIN_CASES[3]])"
        subprocess.run([sys.executable, "-c", program], env=os.environ | WITHOUT_AVX512, check=True)
