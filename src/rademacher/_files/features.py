"""A file of numeric features, as a table."""

from typing import Any, Unpack

from rademacher._files.cluster import table_of, with_reading
from rademacher._files.formats import FrameReader
from rademacher._files.options import TableOptions, checked, choices_of
from rademacher._sample.sample import Sample


def read_features(
    path: Any, *, scheduler: str | None = None, **options: Unpack[TableOptions]
) -> Sample:
    """Return a file's numeric columns, without its ids. A large file is streamed."""
    options = checked(options, TableOptions)
    table = table_of(FrameReader(path, options), choices_of(options), "feature", scheduler)
    return with_reading(table, options, scheduler)
