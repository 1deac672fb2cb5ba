"""Tables whose rows stay on Dask's workers. Only their sums travel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from rademacher._errors import InputError
from rademacher._sample.sample import A, Block, Layout, Sample, add_up, refuse_empty
from rademacher._tables.frame import Frame
from rademacher._tables.native import frame_of, matrix_of
from rademacher._tables.roles import choices_for
from rademacher._tables.totals import without_totals
from rademacher._tables.wide import Conversion

_FAN_IN = 8
_HEAD_ROWS = 10_000
_CONNECT_SECONDS = 10


class DistributedSample(Sample):
    """A table in parts, each read and summarised by a task of its own."""

    def __init__(self, layout: Layout, parts: Sequence[Any], scheduler: str | None = None) -> None:
        """Each part is a function that yields its blocks, or a delayed one.

        Without a scheduler's address, the tasks run wherever Dask runs them by default.
        """
        self.layout, self._parts, self._scheduler = layout, parts, scheduler

    def _add_up(self, summarise: Callable[[Block], A]) -> A | None:
        with _connected(self._scheduler) as client:
            from dask.delayed import delayed

            # As a callable that Dask neither takes apart nor hashes.
            summarise_part = delayed(partial(_summarise_part, summarise), traverse=False)
            tasks = [summarise_part(part) for part in self._parts]
            while len(tasks) > 1:
                starts = range(0, len(tasks), _FAN_IN)
                tasks = [delayed(add_up)(tasks[start : start + _FAN_IN]) for start in starts]
            return tasks[0].compute(scheduler=client) if tasks else None


def _summarise_part(summarise: Callable[[Block], A], read: Callable[[], Iterable[Block]]) -> Any:
    return add_up(summarise(block) for block in read() if len(block.values))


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


def dask_table(data: Any, source: str, group: Any, *, features: bool) -> Sample:
    """Return a Dask array, data frame or series as a table. `group` names a column, if any."""
    if type(data).__module__.startswith("dask.array"):
        return _array_table(data, source)
    if not hasattr(data, "map_partitions") or not hasattr(data, "index"):
        raise InputError(f"Got a {type(data).__name__} for {source}; pass a Dask array or frame.")
    return _frame_table(data.to_frame() if data.ndim == 1 else data, source, group, features)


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
    chunks = zip(array.to_delayed()[:, 0], starts, strict=False)
    parts = [delayed(partial)(_array_blocks, chunk, start, source) for chunk, start in chunks]
    return DistributedSample(Layout(range(array.shape[1]), source), parts)


def _array_blocks(chunk: Any, start: int, source: str) -> list[Block]:
    return [Block(matrix_of(chunk, source), start)] if len(chunk) else []


def _frame_table(data: Any, source: str, group: Any, features: bool) -> Sample:
    from dask.delayed import delayed

    # Dask numbers each partition of a file from 0, which names no row.
    numbered = data.index.name is None and data.index.dtype.kind in "iu"
    numbered &= not data.known_divisions
    lengths = data.map_partitions(len).compute().tolist()
    starts = list(accumulate(lengths, initial=0))
    filled = [position for position, length in enumerate(lengths) if length]
    if not filled:
        refuse_empty(source)
    enough = next((count for count, rows in enumerate(starts) if rows >= _HEAD_ROWS), len(lengths))
    top = data.head(min(_HEAD_ROWS, starts[-1]), npartitions=enough)
    head = _frame(top, 0, source, numbered)
    whole = starts[-1] <= _HEAD_ROWS and not features
    head = next(without_totals([head])) if whole else head
    conversion = Conversion.of(head, choices_for(head, group, features=features))
    convert = partial(_frame_blocks, conversion, numbered)
    partitions = data.to_delayed()
    parts = [
        delayed(partial)(convert, partitions[at], starts[at], at == filled[-1] and not features)
        for at in filled
    ]
    return DistributedSample(conversion.unread_layout("column", ()), parts)


def _frame(rows: Any, start: int, source: str, numbered: bool) -> Frame:
    frame = frame_of(rows.set_axis(range(start, start + len(rows))) if numbered else rows, source)
    assert frame is not None
    return replace(frame, start=start)


def _frame_blocks(
    conversion: Conversion, numbered: bool, rows: Any, start: int, may_end_in_totals: bool
) -> Iterator[Block]:
    frames = [_frame(rows, start, conversion.layout.source, numbered)]
    return map(conversion.block, without_totals(frames) if may_end_in_totals else frames)
