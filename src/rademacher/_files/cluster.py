"""Parquet files as a table that the workers of a Dask cluster read, each its own row groups."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

from rademacher._files.formats import FrameReader
from rademacher._files.parquet import ParquetFiles, Part
from rademacher._sample.sample import Block, Sample
from rademacher._tables.distributed import DistributedSample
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
    scheduler: str | None,
    loss: str | None = None,
    missing: Missing | None = None,
) -> Sample:
    """Return a table with a row per example, which a cluster reads if there is one and it can."""
    files = read.data
    if scheduler is None or not isinstance(files, ParquetFiles):
        return wide_table(read, choices, loss, missing)
    groups = list(files.sizes())
    total = sum(rows for _, rows, _ in groups)
    # Dropping rows moves those after them, which a worker could not know.
    dropping = missing is not None and missing.policy == "drop"
    if dropping or not total or not files.parts[0].source.is_file:
        return wide_table(read, choices, loss, missing)
    head = next(without_totals(read, choices.totals, choices.outcome))
    conversion = Conversion.of(head, choices, loss, missing)
    enough = max(1, min(total // _LEAST_TASKS, _MOST_CELLS_PER_TASK // len(head.names)))
    tasks: dict[int, list[Part]] = {0: []}
    start = done = 0
    for part, rows, _ in groups:
        # Any rows of totals stay with some of the data above them.
        start = done if done - start >= enough and total - done > MOST_ROWS_OF_TOTALS else start
        tasks.setdefault(start, []).append(part)
        done += rows
    # Only the last task can meet totals. It sees too few rows to prove them, so it refuses them.
    parts = {
        at: partial(
            _blocks,
            files,
            conversion,
            replace(choices, totals=choices.totals if at == start else 0),
            tasks[at],
            at,
        )
        for at in tasks
    }
    layout = conversion.unread_layout(head.notes, partial(files.frames, [str(choices.strata)]))
    return DistributedSample(layout, parts, total - (choices.totals or 0), scheduler)


def _blocks(
    files: ParquetFiles, conversion: Conversion, choices: Choices, groups: list[Part], start: int
) -> Iterator[Block]:
    of_files = [list(same) for _, same in groupby(groups, lambda part: part.source.path)]
    parts = [
        replace(same[0], row_groups=[g for p in same for g in p.row_groups or ()])
        for same in of_files
    ]
    frames = without_totals(
        partial(files.frames, None, parts, start), choices.totals, choices.outcome
    )
    return map(conversion.block, frames)
