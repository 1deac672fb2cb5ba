"""Progress bars for long work: only in the command, and only on a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

wanted: ContextVar[bool] = ContextVar("progress_wanted", default=False)
_QUIET_SECONDS = 0.5


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and show a bar on standard error once the work has proved slow."""
    if not (wanted.get() and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task = bar.add_task(description, total=total)
    started = time.monotonic()
    # Work inside a tracked loop stays silent, as one terminal shows one bar.
    wanted.set(False)
    try:
        for item in items:
            if time.monotonic() - started > _QUIET_SECONDS:
                bar.start()
            yield item
            bar.advance(task)
    finally:
        wanted.set(True)
        if bar.live.is_started:
            bar.stop()
