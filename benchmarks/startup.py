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
    yield ["import pandas, scipy.stats", baseline, 1.0, ""]
    cases = [
        ("import rademacher", [sys.executable, "-c", "import rademacher"], 0.33),
        ("rademacher --help", [*COMMAND, "--help"], 0.33),
        ("rademacher select --help", [*COMMAND, "select", "--help"], 0.33),
    ]
    for path in [EXAMPLE, *sorted(SHARED_DATA.glob("matrices/*.csv"))]:
        cases.append(
            (f"rademacher select {path.name}", [*COMMAND, "select", path, "--scores"], 1.5)
        )
    for name, arguments, target in cases:
        seconds, _ = run_process(arguments, 7)
        yield [name, seconds, seconds / baseline, target]


def main() -> None:
    with tempfile.TemporaryDirectory() as empty:
        # No compiled kernel is at hand, as on the first run after installing.
        os.environ["NUMBA_CACHE_DIR"] = empty
        print_table(["Command", "Seconds", "Ratio", "Target"], rows())
