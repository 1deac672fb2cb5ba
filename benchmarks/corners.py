"""Time and peak memory of each job on awkward inputs, at a usual size and at ten times that."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import rademacher as rd
from benchmarks.harness import COMMAND, best_seconds, print_table, run_process

Call = Callable[[], object]


def binary(n: int, width: int) -> np.ndarray:
    levels = np.random.default_rng(0).integers(0, 256, (n, width), dtype=np.uint8)
    return levels < np.linspace(30, 100, width).astype(np.uint8)


def fractional(n: int, width: int) -> np.ndarray:
    values = np.random.default_rng(0).random((n, width), dtype=np.float32)
    values *= np.linspace(0.6, 1, width, dtype=np.float32)
    return values


def named(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"m{column}" for column in range(values.shape[1])])


def with_ids(values: np.ndarray) -> pd.DataFrame:
    return named(values).set_axis(pd.Index([f"q{row}" for row in range(len(values))], name="item"))


def long_form(n: int, width: int) -> pd.DataFrame:
    return with_ids(binary(n, width).view(np.int8)).reset_index().melt("item", var_name="model")


def select(table: object, **options: object) -> Call:
    return partial(rd.select, losses=table, **options)


def compare(table: object, **options: object) -> Call:
    # Printing reads the contenders and the intervals, which are computed on demand.
    return lambda: str(rd.compare(losses=table, **options))


def other_frame(library: str, n: int) -> Call:
    import polars

    frame = pa.table(named(binary(n, 100).view(np.int8)))
    return select(frame if library == "arrow" else polars.from_arrow(frame))


def long_select(n: int) -> Call:
    records = long_form(n, 100)
    columns = {"item": "item", "candidate": "model", "value": "value"}
    return lambda: rd.select(losses=rd.read_results(records, **columns))


def sparse_ball(n: int) -> Call:
    from scipy.sparse import random_array

    X = random_array((n, 20_000), density=0.001, format="csr", rng=0)
    return partial(rd.complexity, rd.L2Ball(1.0), X)


def many_classes(n: int, **options: object) -> Call:
    from sklearn.linear_model import RidgeClassifier

    rng = np.random.default_rng(0)
    y = rng.integers(0, 100, n)
    X = rng.normal(size=(100, 30))[y] + rng.normal(size=(n, 30))
    return partial(rd.certify, RidgeClassifier().fit(X, y), X, y, **options)


# Each makes a call on an input of the given size. The name says which size is the usual one.
CALLS: dict[str, tuple[int, Callable[[int], Call]]] = {
    "select, 1,000 x {:,}": (10_000, lambda k: select(binary(1000, k))),
    "select, fractional, 1,000 x {:,}": (10_000, lambda k: select(fractional(1000, k))),
    "select, {:,} x 10": (1_000_000, lambda n: select(binary(n, 10))),
    "select, fractional, {:,} x 100": (100_000, lambda n: select(fractional(n, 100))),
    "select, groups of 5, {:,} x 100": (
        100_000,
        lambda n: select(binary(n, 100), groups=np.arange(n) // 5),
    ),
    "select, pandas with ids, {:,} x 100": (100_000, lambda n: select(with_ids(binary(n, 100)))),
    "select, Polars, {:,} x 100": (100_000, partial(other_frame, "polars")),
    "select, Arrow, {:,} x 100": (100_000, partial(other_frame, "arrow")),
    "select, long frame, {:,} x 100": (5000, long_select),
    "compare, 1,000 x {:,}": (10_000, lambda k: compare(binary(1000, k))),
    "compare, fractional, {:,} x 100": (100_000, lambda n: compare(fractional(n, 100), baseline=0)),
    "compare, bootstrap, {:,} x 100": (
        100_000,
        lambda n: compare(fractional(n, 100), baseline=0, method="bootstrap"),
    ),
    "plan, pilot of 1,000 x {:,}": (10_000, lambda k: partial(rd.plan, losses=binary(1000, k))),
    "complexity, sparse l2, {:,} x 20,000": (50_000, sparse_ball),
    "certify, holdout, 100 classes, {:,} rows": (
        30_000,
        partial(many_classes, sample="holdout", per_class=True),
    ),
    "certify, train, 100 classes, {:,} rows": (10_000, partial(many_classes, sample="train")),
}
LONG = ["--item", "item", "--candidate", "model", "--value", "value"]
# A size, the table, the file's suffix, and the command.
COMMANDS: dict[str, tuple[int, Callable[[int], pd.DataFrame], str, list[str]]] = {
    "select, CSV, 500 x {:,}": (10_000, lambda k: with_ids(binary(500, k) * 1), "csv", ["select"]),
    "select, CSV, fractional, {:,} x 50": (
        20_000,
        lambda n: with_ids(fractional(n, 50).round(4)),
        "csv",
        ["select"],
    ),
    "select, long CSV, {:,} x 100": (5000, partial(long_form, width=100), "csv", ["select", *LONG]),
    "select, long JSON Lines, {:,} x 100": (
        2000,
        partial(long_form, width=100),
        "jsonl",
        ["select", *LONG],
    ),
    "select, xlsx, {:,} x 20": (2000, lambda n: with_ids(binary(n, 20) * 1), "xlsx", ["select"]),
    "compare, Parquet, {:,} x 100": (
        100_000,
        lambda n: with_ids(binary(n, 100)),
        "parquet",
        ["compare"],
    ),
}


def measure_call(name: str, out: str) -> None:
    size, make = CALLS[name]
    # Three, since one call pays for loading the kernels.
    usual = best_seconds(make(size), 3)
    Path(out).write_text(f"{usual} {best_seconds(make(10 * size), 1, warm_up=False)}")


def in_python(folder: Path) -> Iterator[list[object]]:
    out = folder / "seconds"
    for name, (size, _) in CALLS.items():
        program = f"from benchmarks.corners import *; measure_call({name!r}, {str(out)!r})"
        _, megabytes = run_process([sys.executable, "-c", program])
        yield [name.format(size), *map(float, out.read_text().split()), megabytes]


def saved(table: pd.DataFrame, path: Path) -> Path:
    table = table.reset_index(drop=table.index.name is None)
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.table(table), path)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        (table.to_excel if path.suffix == ".xlsx" else table.to_parquet)(path, index=False)
    return path


def the_command(folder: Path) -> Iterator[list[object]]:
    for name, (size, make, suffix, arguments) in COMMANDS.items():
        paths = (saved(make(size * times), folder / f"table.{suffix}") for times in (1, 10))
        usual, large = (run_process([*COMMAND, *arguments, path, "--losses"]) for path in paths)
        yield [name.format(size), usual[0], *large]


def main() -> None:
    header = ["Seconds", "Seconds at 10x", "Peak MB at 10x"]
    print("Peak memory is that of the whole process, the input included.\n")
    with tempfile.TemporaryDirectory() as folder:
        print_table(["In Python", *header], in_python(Path(folder)))
        print_table(["The command", *header], the_command(Path(folder)))
