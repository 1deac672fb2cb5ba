"""A file of numeric features, as a table."""

from typing import Any

from rademacher._files.examples import read_examples
from rademacher._tables.convert import as_table
from rademacher._tables.table import Table, map_blocks


def read_features(path: Any, **options: Any) -> Table:
    rows = read_examples(path, **options)
    table = as_table(rows.X, str(path), groups=rows.groups)
    return map_blocks(table, lambda block: block, notes=rows.notes, reading=rows.reading)
