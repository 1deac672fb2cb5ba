"""A result as a data frame, and as a CSV file."""

import csv
import io
import unicodedata
from typing import Any

import numpy as np

from rademacher._certificate.display import Displayable
from rademacher._report.view import presenter_of
from rademacher._report.wording import plain


def as_frame(result: Displayable) -> Any:
    import pandas as pd

    return pd.DataFrame(presenter_of(result).columns(result))


def as_csv(result: Displayable) -> bytes:
    """Return the columns as CSV, in which a spreadsheet finds no formula."""
    columns = presenter_of(result).columns(result)
    buffer = io.StringIO()
    # Quoting all text keeps a name whole in a spreadsheet that splits at semicolons.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in zip(*columns.values(), strict=True))
    text = buffer.getvalue()
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _inert(cell: object) -> object:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if cell is None or isinstance(cell, int | float):
        return cell
    text = plain(cell)
    # Normalising catches the full-width signs too, which some spreadsheets accept.
    starts_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if starts_formula else text
