"""From paths to a table: find the runs, choose among them, match their items, and pivot."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from rademacher._arguments import check_option
from rademacher._errors import InputError
from rademacher._files.logs.candidates import Entry, Lineup, count_attempts
from rademacher._files.logs.choices import choose_column, choose_tasks
from rademacher._files.logs.finding import Kind, find_logs
from rademacher._files.logs.harness import harness_runs
from rademacher._files.logs.inspect_logs import archive_run, json_run
from rademacher._files.logs.items import group_items, match_items
from rademacher._files.logs.run import NO_FILTER, ItemId, Metric, Run, Samples
from rademacher._plurals import counted
from rademacher._progress import track
from rademacher._sample.cells import listed
from rademacher._sample.sample import MemorySample, Sample
from rademacher._tables.long import pivot
from rademacher._tables.missing import REMEDY, Missing

_NO_SAMPLES = Samples((), np.empty(0, np.uint64), {}, trouble="it has no samples")
_REPORTED_ROUNDING = 1e-4


@dataclass(frozen=True, slots=True)
class _Column:
    """One run under the chosen filter and metric."""

    entry: Entry
    samples: Samples
    metric: Metric

    @property
    def scored(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.metric.values)))


def read_logs(
    paths: Sequence[Path],
    *,
    task: str | None = None,
    metric: str | None = None,
    filter: str | None = None,
    runs: str | None = None,
    match: str | None = None,
    by_task: bool = False,
    group: str | None = None,
    missing: str | None = None,
    higher_is_better: bool | None = None,
    value_range: tuple[float, float] | None = None,
) -> Sample:
    """Return a row for each item and a column for each model in some logs, or folders of logs."""
    policy = Missing(missing or "refuse", None, value_range)
    rerun_policy = check_option("runs", runs or "all", ("all", "latest", "mean"))
    match = match and check_option("match", match, ("id", "content"))
    source = str(paths[0]) + (f" (with {len(paths) - 1:,} more)" if len(paths) > 1 else "")
    files, other_files = find_logs(paths)
    lineup = Lineup.of(choose_tasks(list(_runs(files, group)), task, source), by_task=by_task)
    entries, superseded = lineup.entries(rerun_policy)
    with _also_asking(lineup.rerun_question(source) if lineup.repeated and not runs else None):
        columns, what = _columns(entries, filter, metric, source)
    columns, scoreless = _with_scores(columns, policy)
    tasks = sorted({column.entry.run.task for column in columns})
    pooled = len(tasks) > 1 and not by_task
    logs = [(column.entry.run, column.samples) for column in columns]
    items, item_notes = match_items(logs, match, source, pooled=pooled)
    policy = replace(policy, higher_is_better=_direction(columns, higher_is_better, what, source))
    table = _pivot(columns, items, policy, source)

    untabled = count_attempts([*superseded, *scoreless])
    tried = len(table.layout.names) + untabled if untabled else None
    notes = (
        f"The values are {what} on {listed(tasks, 3)}, from {counted(len(columns), 'log')}.",
        *table.layout.notes,
        *lineup.notes(rerun_policy),
        *_omissions(scoreless, tried, other_files),
        *item_notes,
        *_cautions(columns, pooled=pooled),
    )
    binary = False if _graded(columns, value_range or (0, 1)) else None
    layout = replace(table.layout, notes=notes, tried=tried, binary=binary)
    return MemorySample(layout, table.block, table.id_labels)


@contextmanager
def _also_asking(question: str | None) -> Iterator[None]:
    """Put an open question together with any that the block raises, to save the user a round."""
    try:
        yield
    except InputError as error:
        raise InputError("\n".join(filter(None, [str(error), question]))) from None
    if question:
        raise InputError(question)


def _runs(files: Mapping[Path, Kind], group: str | None) -> Iterator[Run]:
    yield from harness_runs(files, group)
    readers = {Kind.INSPECT_ARCHIVE: archive_run, Kind.INSPECT_JSON: json_run}
    for path, kind in track(files.items(), "Opening logs", len(files)):
        if kind in readers:
            yield readers[kind](path, group)


def _columns(
    entries: Sequence[Entry], filter: str | None, metric: str | None, source: str
) -> tuple[list[_Column], str]:
    """Return each run's values, and what they are in words."""
    logs = [
        e.run.read() if e.run.read else {} for e in track(entries, "Reading logs", len(entries))
    ]
    filter, metric = choose_column(logs, filter, metric, source)
    columns = []
    for entry, log in zip(entries, logs, strict=True):
        samples = log.get(filter, _NO_SAMPLES)
        unscored = Metric(np.full(len(samples.ids), np.nan))
        columns.append(_Column(entry, samples, samples.metrics.get(metric, unscored)))
    return columns, repr(metric) + ("" if filter == NO_FILTER else f" (filter {filter!r})")


def _with_scores(columns: Sequence[_Column], missing: Missing) -> tuple[list[_Column], list[Entry]]:
    """Part the runs that can be tabled from those that cannot, and refuse gaps unless told how."""
    lacking = [column for column in columns if column.scored < max(len(column.samples.ids), 1)]
    if lacking and missing.policy == "refuse":
        first = lacking[0]
        planned, trouble = len(first.samples.ids), first.samples.trouble
        others = f" {len(lacking):,} logs in all have gaps." if len(lacking) > 1 else ""
        count = f"{planned - first.scored:,} of {planned:,} samples have" if planned else "there is"
        raise InputError(
            f"In {first.entry.run.path}, {count} no score{f' ({trouble})' if trouble else ''}."
            f"{others} {REMEDY}"
        )
    kept, scoreless = [], []
    for column in columns:
        if column.scored or (missing.policy == "worst" and column.samples.ids):
            kept.append(column)
        else:
            scoreless.append(column.entry)
    return kept, scoreless


def _direction(
    columns: Sequence[_Column], stated: bool | None, what: str, source: str
) -> bool | None:
    metrics = [column.metric for column in columns if stated is None or not column.metric.presumed]
    known = {metric.higher_is_better for metric in metrics} - {None}
    if len(known) > 1 and stated is None:
        raise InputError(
            f"The logs in {source} disagree on whether a higher {what} is better. Say which, with "
            "--scores or --losses."
        )
    return known.pop() if len(known) == 1 else stated


def _pivot(
    columns: Sequence[_Column], items: Sequence[Sequence[ItemId]], missing: Missing, source: str
) -> MemorySample:
    names = np.array([column.entry.candidate for column in columns], object)
    values = np.concatenate([column.metric.values for column in columns])
    groups, field = group_items([(column.entry.run, column.samples) for column in columns], items)
    return pivot(
        np.fromiter(chain.from_iterable(items), object, len(values)),
        np.repeat(names, [len(own) for own in items]),
        values,
        source=source,
        # Each reader has seen to it that an item comes twice only as a true repeat.
        repeats=np.arange(len(values)),
        missing=missing,
        item_name="id",
        groups=groups,
        group_name=field,
    )


def _graded(columns: Sequence[_Column], ends: tuple[float, float]) -> bool:
    """Say whether partial credit can occur. Items that end up dropped are evidence too."""
    return any(
        metric.graded or ((metric.values > ends[0]) & (metric.values < ends[1])).any()
        for metric in (column.metric for column in columns)
    )


def _omissions(
    scoreless: Sequence[Entry], tried: int | None, other_files: Sequence[Path]
) -> Iterator[str]:
    if scoreless:
        yield f"Left out for lack of scores: {listed([e.run.path.name for e in scoreless], 3)}."
    if tried:
        yield f"With the runs left out, {tried:,} candidates count as tried."
    if other_files:
        yield f"Not read, as they are not logs: {listed([path.name for path in other_files], 3)}."


def _cautions(columns: Sequence[_Column], *, pooled: bool) -> Iterator[str]:
    yield from dict.fromkeys(column.metric.note for column in columns if column.metric.note)
    if pooled:
        yield (
            "The tasks' items were pooled, so the claim is about this mix of tasks. If they reword "
            "or translate the same questions, it needs --group or --by-task."
        )
    for column in columns:
        asked, size = len(set(column.samples.ids)), column.samples.dataset_size
        if size and asked < size:
            yield (
                f"{column.entry.candidate!r} was given {asked:,} of the dataset's {size:,} items. "
                "Unless they were drawn at random, they may not stand for the rest."
            )
            break
    for column in columns:
        reported, values = column.metric.reported, column.metric.values
        if reported is None:
            continue
        mean = sum(values.tolist()) / len(values)
        if math.isfinite(mean) and abs(reported - mean) > _REPORTED_ROUNDING:
            yield (
                f"The log of {column.entry.candidate!r} reports {reported:.4g}, which is not the "
                f"mean of its samples, {mean:.4g}. The claim is about the mean."
            )
            break
