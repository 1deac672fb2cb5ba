"""Time and memory of `check` and `report`, as whole commands, as the candidates grow."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rademacher as rd
from benchmarks.harness import COMMAND, print_table, run_process


def rows(folder: Path) -> Iterator[list[object]]:
    saved, page = folder / "best.cert.json", folder / "report.html"
    for candidates in (60, 10_000, 100_000):
        passes = np.random.default_rng(0).random((400, candidates), dtype=np.float32) < 0.7
        rd.select(scores=passes, draws=16).certificate.save(saved)
        checking = run_process([*COMMAND, "check", saved], repeats=2)
        reporting = run_process([*COMMAND, "report", saved, "--out", page], repeats=2)
        sizes = (path.stat().st_size / 1e6 for path in (saved, page))
        yield [f"{candidates:,}", *checking, *reporting, *sizes]


def main() -> None:
    header = ["Candidates", "check (s)", "check (MB)", "report (s)", "report (MB)"]
    with tempfile.TemporaryDirectory() as folder:
        print_table([*header, "Certificate (MB)", "Page (MB)"], rows(Path(folder)))
