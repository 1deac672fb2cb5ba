"""Parquet files as a table that the workers of a Dask cluster read, each its own row groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rademacher._files.formats import FrameReader
from rademacher._files.parts import ParquetFiles, Stretch
from rademacher._files.source import Source
from rademacher._sample.numerals import Numerals
from rademacher._sample.sample import Block, Name, Sample
from rademacher._tables.distributed import DistributedSample
from rademacher._tables.frame import Frame
from rademacher._tables.missing import Missing
from rademacher._tables.roles import Choices
from rademacher._tables.totals import MOST_ROWS_OF_TOTALS, without_totals
from rademacher._tables.wide import Conversion, wide_table

# A task returns sums for every column and draw, so it should stand for far more cells than that.
_MOST_CELLS_PER_TASK = 1 << 29
_LEAST_TASKS = 16


def table_of(
    read: FrameReader,
    choices: Choices,
    noun: str,
    scheduler: str | None,
    *,
    loss: str | None = None,
    missing: Missing | None = None,
) -> Sample:
    """Return a table with a row per example, which a cluster reads if there is one and it can."""
    files = read.data
    # Dropping rows moves those after them, which a worker could not know.
    dropping = missing is not None and missing.policy == "drop"
    if scheduler is None or not isinstance(files, ParquetFiles) or dropping:
        return wide_table(read, choices, noun, loss=loss, missing=missing)
    head = next(without_totals(read(), choices.outcome))
    conversion = Conversion.of(head, choices, loss, missing)
    tasks = _tasks(files, len(head.names))
    blocks = partial(_blocks, files, conversion, choices, head.names, head.numerals)
    parts = [partial(blocks, task, last=task is tasks[-1]) for task in tasks]
    return DistributedSample(conversion.unread_layout(noun, head.notes), parts, scheduler)


def with_reading(table: Sample, options: Mapping[str, Any], scheduler: str | None) -> Sample:
    """Record how a table was read. Where it was read does not change it, and is only noted."""
    notes = table.layout.notes
    if scheduler is not None and not isinstance(table, DistributedSample):
        notes += (
            "The scheduler was not used. Workers read only Parquet with a row per example, and "
            "cannot drop rows.",
        )
    table.layout = replace(table.layout, reading=options, notes=notes)
    return table


@dataclass(slots=True)
class _Task:
    start: int
    rows: int
    stretches: list[Stretch]


def _tasks(files: ParquetFiles, width: int) -> list[_Task]:
    from rademacher._files.parquet import row_group_sizes

    sizes = {path: row_group_sizes(Source(path)) for path in files.paths}
    total = sum(map(sum, sizes.values()))
    enough = max(1, min(total // _LEAST_TASKS, _MOST_CELLS_PER_TASK // width))
    tasks = [_Task(0, 0, [])]
    for path, groups in sizes.items():
        for group, rows in enumerate(groups):
            task = tasks[-1]
            done = task.start + task.rows
            # Any rows of totals stay with some of the data above them.
            if task.rows >= enough and total - done > MOST_ROWS_OF_TOTALS:
                tasks.append(task := _Task(done, 0, []))
            earlier = task.stretches.pop().row_groups if group and task.stretches else None
            task.stretches.append(Stretch(path, range(earlier[0] if earlier else group, group + 1)))
            task.rows += rows
    return tasks


def _blocks(
    files: ParquetFiles,
    conversion: Conversion,
    choices: Choices,
    names: Sequence[Name],
    numerals: Numerals,
    task: _Task,
    *,
    last: bool,
) -> Iterator[Block]:
    read = files.frames(task.stretches, task.start, names)
    frames: Iterator[Frame] = (replace(frame, numerals=numerals) for frame in read)
    return map(conversion.block, without_totals(frames, choices.outcome) if last else frames)
