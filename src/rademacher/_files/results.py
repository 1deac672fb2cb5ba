"""Per-example results of candidates, from a file."""

from typing import Any

from rademacher._files.features import read_features
from rademacher._tables.table import Table


def read_results(paths: Any, **options: Any) -> Table:
    return read_features(paths[0] if isinstance(paths, list | tuple) else paths, **options)
