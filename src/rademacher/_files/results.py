"""Per-example results of candidates, from files, logs or a data frame."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from rademacher._arguments import check_range
from rademacher._errors import InputError
from rademacher._files.cluster import table_of, with_reading
from rademacher._files.formats import FrameReader
from rademacher._files.logs import is_log, read_logs
from rademacher._files.options import ResultsOptions, checked, choices_of
from rademacher._files.parts import ParquetFiles
from rademacher._files.records import read_records
from rademacher._files.source import is_path
from rademacher._sample.sample import Sample
from rademacher._tables.missing import Missing

_LOG_OPTIONS = ("task", "metric", "filter", "runs", "match", "by_task")
_LONG_OPTIONS = ("item", "candidate", "value", "repeat")
_HINT = (
    " For a row per example and candidate, give --item, --candidate and --value. For predictions, "
    "give --truth and --loss."
)
_COMMON_OPTIONS = ("group", "missing", "higher_is_better", "value_range")


def read_results(
    paths: Any, *, scheduler: str | None = None, **options: Unpack[ResultsOptions]
) -> Sample:
    """Read candidates' results, to pass to `select`, `compare` or `plan` as scores or losses.

    Parameters
    ----------
    paths : path, list of paths, or data frame
        CSV or JSON Lines (either may be gzipped), xlsx or Parquet, with "-" for standard input. Or
        evaluation logs, or folders of them. Several Parquet files, or a folder of them, are one
        table. A large file is streamed.
    scheduler : str
        The address of a Dask scheduler, whose workers then read Parquet from the same paths.
    id, group : str
        The columns that name each row, and that tell which rows share a source.
    ignore, keep : list of str
        Columns to leave out, and columns that are data though they look like ids or times.
    item, candidate, value : str
        The columns of a long table, which has a row for each example and candidate. Without
        `candidate`, each file is one.
    repeat : str
        In a long table, the column that numbers an item's repeats. Each item is then a group.
    truth, loss : str
        The column of true values, and how the predictions in the others are charged: "error",
        "absolute" or "squared". The result holds losses.
    missing : {"refuse", "worst", "drop"}
        Refuse a missing result, score it as the worst value, or leave its example out.
    higher_is_better : bool
    value_range : (float, float)
        What ``missing="worst"`` needs to know. On a range that ends at 100, 85% is 85.
    task, metric, filter, runs, match, by_task
        Which results to take from evaluation logs, and how to line them up.
    separator, decimal, encoding, header, sheet
        The file's format, where it cannot be told from the file. `header` is the line that names
        the columns, from 1, or 0 if none does.

    Examples
    --------
    >>> rows = {"answer": ["a", "b", "b"], "old": ["a", "a", "c"], "new": ["a", "b", "c"]}
    >>> read_results(rows, truth="answer", loss="error").layout.names
    ['old', 'new']
    """
    options = checked(options, ResultsOptions)
    if "value_range" in options:
        check_range(options["value_range"])
    several = isinstance(paths, list | tuple) and all(map(is_path, paths))
    sources = list(paths) if several else [paths]
    if not sources:
        raise InputError("Name a file of results, or - for standard input.")
    file_per_candidate = "item" in options and "candidate" not in options
    if not file_per_candidate and (files := ParquetFiles.of(sources)) is not None:
        sources = [files]
    shaped = any(name in options for name in (*_LONG_OPTIONS, "truth"))
    if any(_is_log(source, shaped=shaped) for source in sources):
        _refuse_unused(options, {*options} - {*_LOG_OPTIONS, *_COMMON_OPTIONS}, "tables, not logs")
        table = read_logs(list(map(Path, sources)), **options)
    else:
        _refuse_unused(options, _LOG_OPTIONS, "evaluation logs, not tables")
        table = _read_table(sources, options, scheduler)
    return with_reading(table, options, scheduler)


def _is_log(source: Any, *, shaped: bool) -> bool:
    """Say whether to read a source as a log. One whose columns the user names is a table."""
    if not is_path(source) or str(source) == "-":
        return False
    path = Path(source)
    try:
        return path.is_dir() or (path.is_file() and not shaped and is_log(path))
    except OSError:
        # Opening it as a table gives the reason.
        return False


def _read_table(sources: list[Any], options: ResultsOptions, scheduler: str | None) -> Sample:
    truth, loss = options.get("truth"), options.get("loss")
    if (truth is None) != (loss is None):
        raise InputError(
            "Give --truth and --loss together: the true values, and the charge for a miss."
        )
    if truth is not None and options.get("higher_is_better"):
        raise InputError(
            "With --truth the values are losses. Leave out --scores, or give --losses."
        )
    value_range = options.get("value_range")
    higher_is_better = options.get("higher_is_better") if truth is None else False
    missing = Missing(options.get("missing", "refuse"), higher_is_better, value_range)
    labels = [options.get("item"), options.get("candidate"), options.get("repeat")]
    points = value_range is not None and value_range[1] == 100
    readers = [FrameReader(source, options, labels, percentage_points=points) for source in sources]
    if any(name in options for name in _LONG_OPTIONS):
        _refuse_unused(options, ("id", "keep"), "tables with a column for each candidate")
        return read_records(readers, options, missing)
    if len(readers) > 1:
        raise InputError(
            f"Got {len(readers):,} tables. Give one, with a column for each candidate. Or, if each "
            "file holds one candidate, name their columns with --item and --value."
        )
    choices = choices_of(
        options,
        outcome=truth,
        candidates=True,
        predicted=truth is not None,
        hint=_HINT,
        text_is_data=loss == "error",
    )
    return table_of(readers[0], choices, "candidate", scheduler, loss=loss, missing=missing)


def _refuse_unused(options: ResultsOptions, names: Iterable[str], purpose: str) -> None:
    if unused := options.keys() & names:
        raise InputError(f"--{min(unused).replace('_', '-')} is for {purpose}. Leave it out.")
