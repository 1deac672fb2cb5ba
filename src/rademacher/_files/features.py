"""A file of numeric features, as a table."""

from dataclasses import replace
from typing import Any, Unpack

from rademacher._files.formats import frame_reader
from rademacher._files.options import TableOptions, checked, choices_of
from rademacher._tables.table import Table
from rademacher._tables.wide import wide_table


def read_features(path: Any, **options: Unpack[TableOptions]) -> Table:
    """Return a file's numeric columns, without its ids. A large file is streamed."""
    options = checked(options, TableOptions)
    table = wide_table(frame_reader(path, options), choices_of(options), "feature")
    table.layout = replace(table.layout, reading=options)
    return table
