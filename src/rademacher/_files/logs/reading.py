"""From paths to a sample: find the runs, choose among them, match their items, and pivot."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rademacher._arguments import check_option
from rademacher._errors import InputError
from rademacher._files.logs.candidates import Entry, Lineup, count_attempts
from rademacher._files.logs.choices import Choice, choose_column, choose_tasks, for_task
from rademacher._files.logs.finding import find_logs
from rademacher._files.logs.items import group_items, match_items
from rademacher._files.logs.run import NO_FILTER, Column, ItemId
from rademacher._files.logs.weights import check_whole_group, task_weights
from rademacher._plurals import counted
from rademacher._progress import track
from rademacher._sample.cells import listed
from rademacher._sample.sample import MemorySample, Sample
from rademacher._tables.long import pivot
from rademacher._tables.missing import REMEDY, Missing

Columns: TypeAlias = dict[Entry, Column]

_REPORTED_ROUNDING = 1e-4


def read_logs(
    paths: Sequence[Path],
    *,
    task: str | None = None,
    metric: Choice = None,
    filter: Choice = None,
    runs: str | None = None,
    match: str | None = None,
    by_task: bool = False,
    group: str | None = None,
    strata: str | None = None,
    missing: str | None = None,
    higher_is_better: bool | None = None,
    value_range: tuple[float, float] | None = None,
) -> Sample:
    """Return a row for each item and a column for each model in some logs, or folders of logs."""
    policy = Missing(missing or "refuse", None, value_range)
    rerun_policy = check_option("runs", runs or "all", ("all", "latest", "mean"))
    match = match and check_option("match", match, ("id", "content"))
    paths = sorted(set(paths), key=lambda path: (path.name, path))
    more = f" (with {len(paths) - 1:,} more)" if len(paths) > 1 else ""
    source, title = f"{paths[0]}{more}", f"{paths[0].absolute().name}{more}"
    files, other_files = find_logs(paths)

    def read(field: str | None) -> tuple[Lineup, list[Entry], Columns, list[Entry]]:
        found = [run for format, own in files.items() for run in format.runs(own, field)]
        lineup = Lineup.of(choose_tasks(found, task, source), by_task=by_task)
        entries, superseded = lineup.entries(rerun_policy)
        with _also_asking(lineup.rerun_question(source) if lineup.repeated and not runs else None):
            columns = _columns(entries, filter, metric, source)
        return lineup, superseded, *_with_scores(columns, policy)

    lineup, superseded, columns, scoreless = read(group)
    logs = [(entry.run, column) for entry, column in columns.items()]
    check_whole_group([run for run, _ in logs], task)
    pooled = len({run.task for run, _ in logs}) > 1 and not by_task
    if by_task and metric is None and len({column.metric for _, column in logs}) > 1:
        raise InputError(f"{_what(columns)} To compare those, name each task's --metric.")
    items, item_notes = match_items(logs, match, source, pooled=pooled)
    policy = replace(policy, higher_is_better=_direction(columns, higher_is_better, source))
    labels = None
    if strata is not None and not (strata == "task" and pooled):
        # A format reads one field of each item, so the strata take a pass of their own.
        labels, _ = group_items([(e.run, column) for e, column in read(strata)[2].items()], items)
    table = _pivot(columns, items, policy, source, task if pooled else None, labels)

    untabled = count_attempts([*superseded, *scoreless])
    tried = len(table.layout.names) + untabled if untabled else None
    notes = (
        _what(columns),
        *table.layout.notes,
        *lineup.notes(rerun_policy),
        *_omissions(scoreless, tried, other_files),
        *item_notes,
        *_cautions(columns),
    )
    table.layout = replace(table.layout, notes=notes, tried=tried, title=title)
    return table


@contextmanager
def _also_asking(question: str | None) -> Iterator[None]:
    """Put an open question together with any that the block raises, to save the user a round."""
    try:
        yield
    except InputError as error:
        raise InputError("\n".join(filter(None, [str(error), question]))) from None
    if question:
        raise InputError(question)


def _columns(entries: Sequence[Entry], filter: Choice, metric: Choice, source: str) -> Columns:
    """Return each run's column, under the filter and the metric that are chosen for its task."""
    tasks: dict[str, dict[Entry, Sequence[Column]]] = defaultdict(dict)
    for entry in track(entries, "Reading logs", len(entries)):
        tasks[entry.run.task][entry] = entry.run.read() if entry.run.read else ()
    columns: Columns = {}
    for task, logs in sorted(tasks.items()):
        run = next(iter(logs)).run
        wanted = for_task(filter, run), for_task(metric, run)
        name = task if len(tasks) > 1 else None
        chosen = choose_column(list(chain.from_iterable(logs.values())), *wanted, source, name)
        columns |= {entry: _column(offered, *chosen) for entry, offered in logs.items()}
    return {entry: columns[entry] for entry in entries}


def _column(offered: Sequence[Column], filter: str, metric: str) -> Column:
    for column in offered:
        if column.filter == filter and column.metric in (metric, ""):
            return replace(column, metric=metric)
    # A run that was scored in another way has not failed its items, and is never scored worst.
    others = listed([_named(column) for column in offered if column.metric], 3) if offered else ""
    trouble = f"it has only {others}" if others else "it has no samples"
    return Column(metric, (), np.empty(0), np.empty(0, np.uint64), filter=filter, trouble=trouble)


def _named(column: Column) -> str:
    return column.metric + ("" if column.filter == NO_FILTER else f" ({column.filter})")


def _what(columns: Columns) -> str:
    tasks = defaultdict(set)
    for entry, column in columns.items():
        tasks[_named(column)].add(entry.run.task)
    each = " and ".join(f"{name!r} on {listed(sorted(own), 3)}" for name, own in tasks.items())
    return f"The values are {each}, from {counted(len({e.run.path for e in columns}), 'log')}."


def _with_scores(columns: Columns, missing: Missing) -> tuple[Columns, list[Entry]]:
    """Part the runs that can be tabled from those that cannot, and refuse gaps unless told how."""
    lacking = [entry for entry, own in columns.items() if own.scored < max(len(own.items), 1)]
    if lacking and missing.policy == "refuse":
        first = columns[lacking[0]]
        planned, trouble = len(first.items), first.trouble
        others = f" {len(lacking):,} runs in all have gaps." if len(lacking) > 1 else ""
        count = f"{planned - first.scored:,} of {planned:,} samples have" if planned else "there is"
        raise InputError(
            f"In {lacking[0].run.path}, {count} no score{f' ({trouble})' if trouble else ''}."
            f"{others} {REMEDY}"
        )
    kept = {
        entry: column
        for entry, column in columns.items()
        if column.scored or (missing.policy == "worst" and column.items)
    }
    return kept, [entry for entry in columns if entry not in kept]


def _direction(columns: Columns, stated: bool | None, source: str) -> bool | None:
    known: dict[str, set[bool | None]] = defaultdict(set)
    for column in columns.values():
        overruled = stated is not None and column.presumed
        known[column.metric] |= set() if overruled else {column.higher_is_better} - {None}
    if stated is None and any(len(own) > 1 for own in known.values()):
        raise InputError(
            f"The logs in {source} disagree on whether higher is better. Say which, with --scores "
            "or --losses."
        )
    directions = {own.pop() if len(own) == 1 else stated for own in known.values()}
    if directions >= {True, False}:
        raise InputError(
            f"{_what(columns)} Higher is better for only some of those, so they have no common "
            "mean. Choose other tasks or metrics."
        )
    return directions.pop() if len(directions) == 1 else None


def _pivot(
    columns: Columns,
    items: Sequence[Sequence[ItemId]],
    missing: Missing,
    source: str,
    task: str | None,
    strata: Any,
) -> MemorySample:
    """`task` is the option that chose the tasks, if they are pooled. They are strata by default."""
    logs, lengths = (
        [(entry.run, column) for entry, column in columns.items()],
        list(map(len, items)),
    )
    every_item = np.fromiter(chain.from_iterable(items), object, sum(lengths))
    groups, field = group_items(logs, items)
    weights, notes = None, []
    if task is not None and strata is None:
        tasks = np.repeat(np.array([run.task for run, _ in logs], object), lengths)
        units = every_item if groups is None else groups
        if len(set(zip(units, tasks, strict=True))) > len(set(units)):
            notes = ["Groups span the tasks, so each group counts once and tasks have no weights."]
        else:
            sizes = Counter(name for _, name in set(zip(every_item, tasks, strict=True)))
            weights, note = task_weights(logs, dict(sorted(sizes.items())), task)
            strata, notes = tasks, [note]
    table = pivot(
        every_item,
        np.repeat(np.array([entry.candidate for entry in columns], object), lengths),
        np.concatenate([column.values for column in columns.values()]),
        source=source,
        repeats=np.arange(len(every_item)),
        missing=missing,
        item_name="id",
        notes=notes,
        groups=groups,
        group_name=field,
        strata=strata,
    )
    if weights and (lost := weights.keys() - set((table.layout.strata or {}).values())):
        raise InputError(
            f"--missing drop would leave nothing of the task {min(lost)!r}. Complete its results, "
            "or use --missing worst."
        )
    table.layout = replace(table.layout, weights=weights)
    return table


def _omissions(
    scoreless: Sequence[Entry], tried: int | None, other_files: Sequence[Path]
) -> Iterator[str]:
    if scoreless:
        yield f"Left out for lack of scores: {listed([e.run.path.name for e in scoreless], 3)}."
    if tried:
        yield f"With the runs left out, {tried:,} candidates count as tried."
    if other_files:
        yield f"Not read, as they are not logs: {listed([path.name for path in other_files], 3)}."


def _cautions(columns: Columns) -> Iterator[str]:
    notes = (note for entry, column in columns.items() for note in (entry.run.note, column.note))
    yield from dict.fromkeys(filter(None, notes))
    for entry, column in columns.items():
        asked, size = len(set(column.items)), column.dataset_size
        if size and asked < size:
            yield (
                f"{entry.candidate!r} was given {asked:,} of the dataset's {size:,} items. "
                "Unless they were drawn at random, they may not stand for the rest."
            )
            break
    differing = []
    for entry, column in columns.items():
        if column.reported is not None:
            mean = sum(column.values.tolist()) / len(column.values)
            if math.isfinite(mean) and abs(column.reported - mean) > _REPORTED_ROUNDING:
                differing.append(f"{column.reported:.4g} for {mean:.4g} ({entry.candidate!r})")
    if differing:
        yield (
            "The claim is about the mean of the samples, and the logs report another figure: "
            f"{', '.join(differing)}."
        )
