"""A result as plain text."""

import textwrap
from collections.abc import Iterator

from rademacher._certificate.display import Displayable
from rademacher._report.view import Grid, Section, presenter_of
from rademacher._report.wording import plain

# A longer cell pushes its own row out of line, and leaves the others as they are.
_WIDEST_COLUMN = 64


def as_text(result: Displayable, width: int | None = None) -> str:
    """Return the text. Without a `width` each sentence stays on one line, to be searched for."""
    view = presenter_of(result).view(result)
    lines = _wrapped("", view.claim, width)
    for caveat in view.caveats:
        lines += _wrapped("  ! ", caveat, width)
    for section in view.sections:
        if not section.page_only and (body := list(_body(section, width))):
            lines += ["", plain(section.title), *body]
    return "\n".join(lines)


def _body(section: Section, width: int | None) -> Iterator[str]:
    for paragraph in section.paragraphs:
        yield from _wrapped("  ", paragraph, width)
    if section.grid:
        yield from _table(section.grid)
    longest = max((len(item.mark) for item in section.items), default=0)
    for item in section.items:
        yield from _wrapped(f"  {plain(item.mark):{longest}}  ", item.text, width)


def _wrapped(lead: str, text: str, width: int | None) -> list[str]:
    if width is None:
        return [lead + plain(text)]
    return textwrap.wrap(
        plain(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(grid: Grid) -> Iterator[str]:
    shown = grid.rows[: grid.brief]
    header = [grid.header] if any(grid.header) else []
    rows = [[plain(cell) for cell in row] for row in (*header, *shown)]
    columns = zip(*rows, strict=True)
    widths = [min(max(map(_cells, column)), _WIDEST_COLUMN) for column in columns]
    numeric = grid.numeric_columns()
    for position, row in enumerate(rows, 1):
        if grid.totalled and position == len(rows):
            yield "  " + "-" * (sum(widths) + 2 * (len(widths) - 1))
        yield ("  " + "  ".join(map(_padded, row, widths, numeric))).rstrip()
    if left_out := len(grid.rows) + grid.omitted - len(shown):
        yield f"  ... and {left_out:,} more (--export FILE, or to_frame(), gives them all)"


def _padded(cell: str, width: int, numeric: bool) -> str:
    padding = " " * (width - _cells(cell))
    return padding + cell if numeric else cell + padding


def _cells(text: str) -> int:
    """Return how many places of a terminal the text fills."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
