"""Tables whose rows stay on Dask's workers. Only their sums travel."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from rademacher._errors import InputError
from rademacher._sample.sample import A, Block, Layout, Sample, Together, add_up, refuse_empty
from rademacher._tables.frame import Frame
from rademacher._tables.native import matrix_of
from rademacher._tables.roles import Choices
from rademacher._tables.totals import without_totals
from rademacher._tables.wide import Conversion, confirm_rows

_FAN_IN = 8
_HEAD_ROWS = 10_000
_CONNECT_SECONDS = 10


class DistributedSample(Sample):
    """A table in parts, each read and summarised by a task of its own."""

    def __init__(
        self, layout: Layout, parts: Mapping[int, Any], rows: int, scheduler: str | None = None
    ) -> None:
        """`parts` has a function that yields blocks, or a delayed one, by the row where it starts.

        Together they hold `rows`. Without a scheduler's address, Dask's default runs the tasks.
        """
        self.layout, self._parts, self._rows, self._scheduler = layout, parts, rows, scheduler

    def leading(self, rows: int) -> Sample:
        stop = min((start for start in self._parts if start >= rows), default=self._rows)
        parts = {start: part for start, part in self._parts.items() if start < rows}
        return DistributedSample(self.layout, parts, stop, self._scheduler)

    def _add_up(self, summarise: Callable[[Block], A]) -> A | None:
        with _connected(self._scheduler) as client:
            from dask.delayed import delayed

            # As a callable that Dask neither takes apart nor hashes.
            summarise_part = delayed(partial(_summarise_part, summarise), traverse=False)
            tasks = [summarise_part(part) for part in self._parts.values()]
            while len(tasks) > 1:
                starts = range(0, len(tasks), _FAN_IN)
                tasks = [delayed(add_up)(tasks[start : start + _FAN_IN]) for start in starts]
            total = tasks[0].compute(scheduler=client)
        summary, rows = (None, 0) if total is None else total.parts
        confirm_rows(self.layout.source, rows, self._rows)
        return summary


def _summarise_part(summarise: Callable[[Block], A], read: Callable[[], Iterable[Block]]) -> Any:
    return add_up(Together((summarise(block), len(block))) for block in read() if len(block))


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask: install this package as ".[dask]".') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Give the address that it "
            "printed when it started, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield client


def dask_table(data: Any, source: str, choices: Choices) -> Sample:
    """Return a Dask array, data frame or series as a table."""
    if type(data).__module__.startswith("dask.array"):
        return _array_table(data, source)
    if not hasattr(data, "map_partitions") or not hasattr(data, "index"):
        raise InputError(f"Got a {type(data).__name__} for {source}; pass a Dask array or frame.")
    return _frame_table(data.to_frame() if data.ndim == 1 else data, source, choices)


def _array_table(array: Any, source: str) -> Sample:
    from dask.delayed import delayed

    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise InputError(
            f"Got {source} with {array.ndim} dimensions and values of type {array.dtype}; pass "
            "real numbers, with one row per example and one column per candidate."
        )
    array = array[:, None] if array.ndim == 1 else array
    # Filtering leaves the lengths of the chunks unknown, and signs are keyed by position.
    known = all(isinstance(length, int) for length in array.shape)
    array = array if known else array.copy().compute_chunk_sizes()
    if array.size == 0:
        refuse_empty(source)
    if len(array.chunks[1]) > 1:
        array = array.rechunk({0: "auto", 1: -1})
    starts = accumulate(array.chunks[0], initial=0)
    chunks = zip(array.to_delayed()[:, 0], starts, array.chunks[0], strict=False)
    parts = {
        at: delayed(partial)(_array_blocks, chunk, at, source) for chunk, at, rows in chunks if rows
    }
    return DistributedSample(Layout(range(array.shape[1]), source), parts, array.shape[0])


def _array_blocks(chunk: Any, start: int, source: str) -> list[Block]:
    return [Block(matrix_of(chunk, source), start)]


def _frame_table(data: Any, source: str, choices: Choices) -> Sample:
    from dask.base import compute
    from dask.delayed import delayed

    # Dask numbers each partition of a file from 0, which names no row.
    numbered = data.index.name is None and data.index.dtype.kind in "iu"
    as_frame = partial(_frame, source=source, numbered=numbered and not data.known_divisions)
    # Dask may fuse partitions differently in each expression, so all is done on these.
    partitions = data.to_delayed()
    lengths = compute(*map(delayed(len), partitions))
    starts = list(accumulate(lengths, initial=0))
    filled = [at for at, length in enumerate(lengths) if length]
    if not filled:
        refuse_empty(source)
    tops = (
        partitions[at].head(_HEAD_ROWS - starts[at]) for at in filled if starts[at] < _HEAD_ROWS
    )
    head = as_frame(pd.concat(compute(*tops)), 0)
    if starts[-1] <= _HEAD_ROWS:
        head = next(without_totals(lambda: [head], choices.totals))
    conversion = Conversion.of(head, choices)
    convert = partial(_frame_blocks, conversion, as_frame)
    parts = {
        starts[at]: delayed(partial)(
            convert, partitions[at], starts[at], choices.totals if at == filled[-1] else 0
        )
        for at in filled
    }

    def one_row_of_each_stratum() -> Iterator[Frame]:
        first_rows = partial(_first_of_each, conversion.roles.strata, as_frame)
        yield from compute(*(delayed(first_rows)(partitions[at]) for at in filled))

    return DistributedSample(
        conversion.unread_layout((), one_row_of_each_stratum), parts, starts[-1]
    )


def _frame(rows: Any, start: int, *, source: str, numbered: bool) -> Frame:
    return replace(Frame.of(rows.reset_index(drop=True) if numbered else rows, source), start=start)


def _first_of_each(column: Any, as_frame: Callable[..., Frame], rows: Any) -> Frame:
    frame = as_frame(rows, 0)
    return replace(frame, data=frame.data[~np.asarray(frame.series(column).duplicated())])


def _frame_blocks(
    conversion: Conversion,
    as_frame: Callable[..., Frame],
    rows: Any,
    start: int,
    totals: int | None,
) -> Iterator[Block]:
    return map(conversion.block, without_totals(lambda: [as_frame(rows, start)], totals))
