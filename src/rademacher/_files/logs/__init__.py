"""The logs of evaluation tools, as a sample of items by candidates."""

from rademacher._files.logs.finding import is_log
from rademacher._files.logs.reading import read_logs

__all__ = ["is_log", "read_logs"]
