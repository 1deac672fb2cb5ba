"""Logs of lm-evaluation-harness and of Inspect, as a table of items by candidates."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rademacher._files.logs.finding import kind_of

if TYPE_CHECKING:
    from rademacher._sample.sample import Sample


def is_log(path: Path) -> bool:
    """Tell an evaluation log, or a folder to search for them, from a table."""
    return path.is_dir() or kind_of(path) is not None


def read_logs(paths: Sequence[Path], **options: Any) -> "Sample":
    """Call `reading.read_logs`, loaded only now so that a plain table never waits for it."""
    from rademacher._files.logs import reading

    return reading.read_logs(paths, **options)
