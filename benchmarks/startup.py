"""Small jobs, against the time that importing pandas and scipy.stats takes."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import COMMAND, SHARED_DATA, print_table, run_process

EXAMPLE = Path(__file__).parents[1] / "examples" / "prompts.csv"


def rows() -> Iterator[list[object]]:
    baseline, _ = run_process([sys.executable, "-c", "import pandas, scipy.stats"], 7)
    yield ["import pandas, scipy.stats", baseline, 1.0]
    cases = [
        ("import rademacher", [sys.executable, "-c", "import rademacher"]),
        ("rademacher --help", [*COMMAND, "--help"]),
        ("rademacher select --help", [*COMMAND, "select", "--help"]),
    ]
    for path in [EXAMPLE, *sorted(SHARED_DATA.glob("matrices/*.csv"))]:
        cases.append((f"rademacher select {path.name}", [*COMMAND, "select", path, "--scores"]))
    for name, arguments in cases:
        seconds, _ = run_process(arguments, 7)
        yield [name, seconds, seconds / baseline]


def main() -> None:
    with tempfile.TemporaryDirectory() as empty:
        # No compiled kernel is at hand, as on the first run after installing.
        os.environ["NUMBA_CACHE_DIR"] = empty
        print_table(["Command", "Seconds", "Ratio"], rows())
