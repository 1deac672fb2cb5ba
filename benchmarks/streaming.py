"""Large files through the whole command, beside what pyarrow needs only to read them."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import COMMAND, best_seconds, print_table, run_process

ROWS, COLUMNS, ROWS_PER_GROUP = 5_000_000, 300, 500_000
LONG = ("--item", "item", "--candidate", "model", "--value", "score")
# Reading whole is the usual call. Floats would take 12 GB that way, so they go by row group.
READ_WHOLE = "import sys, pyarrow.parquet as pq; pq.read_table(sys.argv[1])"
READ_GROUPS = """
import sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1])
for group in range(file.num_row_groups):
    file.read_row_group(group)
"""
READ_CSV = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"


def bits(rows: int, columns: int, dtype: str = "int8") -> pa.Table:
    draws = np.random.default_rng(0).integers(0, 10, (columns, rows), dtype=np.uint8)
    return pa.table({f"model_{at}": (draws[at] < 7).astype(dtype) for at in range(columns)})


def write_parquet(path: Path, rows: int, dtype: str, *, ids: bool = False, first: int = 0) -> Path:
    """Write row groups that each have rows of their own: one draw, with its columns in turn."""
    group = bits(ROWS_PER_GROUP, COLUMNS, dtype)
    turns = range(first, first + rows // ROWS_PER_GROUP)
    arrays = group.columns
    table = pa.concat_tables(pa.table(arrays[t:] + arrays[:t], group.column_names) for t in turns)
    if ids:
        table = table.append_column("item", pa.array([f"q{row}" for row in range(rows)]))
    pq.write_table(table, path, row_group_size=ROWS_PER_GROUP)
    return path


def select(path: Path, *options: str) -> tuple[float, float]:
    return run_process([*COMMAND, "select", path, "--scores", *options])


def beside_pyarrow(folder: Path) -> Iterator[tuple[object, ...]]:
    pyarrow.csv.write_csv(bits(ROWS_PER_GROUP, COLUMNS), folder / "tall.csv")
    for name, path, baseline in (
        ("Parquet, int8", write_parquet(folder / "int8", ROWS, "int8"), READ_WHOLE),
        ("Parquet, bool", write_parquet(folder / "bool", ROWS, "bool"), READ_WHOLE),
        (
            "Parquet, float64 (pyarrow by row group)",
            write_parquet(folder / "float", ROWS, "float64"),
            READ_GROUPS,
        ),
        ("Parquet, text ids", write_parquet(folder / "ids", ROWS, "int8", ids=True), READ_WHOLE),
        ("CSV, a tenth of the rows", folder / "tall.csv", READ_CSV),
    ):
        seconds, memory = select(path)
        reading = run_process([sys.executable, "-c", baseline, path])[0]
        yield name, seconds, reading, seconds / reading, memory


def growth(folder: Path) -> Iterator[tuple[object, ...]]:
    def wide(size: int) -> tuple[float, float]:
        pyarrow.csv.write_csv(bits(400, size), folder / "wide.csv")
        return select(folder / "wide.csv")

    def long(size: int) -> tuple[float, float]:
        model, item = np.divmod(np.arange(size), size // 100)
        names = {
            "item": np.char.add("q", item.astype(str)),
            "model": np.char.add("m", model.astype(str)),
        }
        scores = np.random.default_rng(0).integers(0, 2, size)
        pyarrow.csv.write_csv(pa.table({**names, "score": scores}), folder / "long.csv")
        return select(folder / "long.csv", *LONG)

    tenth = write_parquet(folder / "tenth", ROWS // 10, "int8")
    for name, small, large in (
        ("Parquet, 500,000 rows", select(tenth), select(folder / "int8")),
        ("CSV, 10,000 columns", wide(10_000), wide(100_000)),
        ("Long CSV, 300,000 records", long(300_000), long(3_000_000)),
    ):
        yield name, small[0], large[0], large[0] / small[0], small[1], large[1]


def on_a_cluster(folder: Path) -> Iterator[tuple[object, ...]]:
    """Time each further row, which is what a far larger table would cost."""
    from distributed import LocalCluster

    import rademacher as rd

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:

        def seconds(path: Path) -> float:
            address = cluster.scheduler_address
            return best_seconds(
                lambda: rd.select(scores=rd.read_results(path, scheduler=address)), 1
            )

        for name in ("distinct", "repeated"):
            (folder / name).mkdir()
            (folder / name / "a").hardlink_to(folder / "int8")
        write_parquet(folder / "distinct" / "b", ROWS, "int8", first=ROWS // ROWS_PER_GROUP)
        shutil.copy(folder / "int8", folder / "repeated" / "b")
        once = seconds(folder / "int8")
        twice = {name: seconds(folder / name) for name in ("distinct", "repeated")}
    for name, both in twice.items():
        yield name, once, both, 2 * (both - once) * 1e9 / ROWS / 60


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The first run after installing compiles the kernels.
        select(write_parquet(folder / "warm", ROWS_PER_GROUP, "int8"))
        title = f"{ROWS:,} x {COLUMNS} values of 0 or 1"
        print_table(
            [title, "select, s", "pyarrow, s", "Ratio", "Peak MB"],
            beside_pyarrow(folder),
        )
        print_table(
            ["Input", "Seconds", "At ten times", "Ratio", "Peak MB", "At ten times"],
            growth(folder),
        )
        print_table(
            [
                "Rows, on two workers",
                f"{ROWS:,} rows, s",
                "Twice the rows, s",
                "Core-minutes for a billion rows",
            ],
            on_a_cluster(folder),
        )
