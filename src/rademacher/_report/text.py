"""A result as plain text."""

from rademacher._certificate.display import Displayable
from rademacher._report.view import presenter_of
from rademacher._report.wording import plain


def as_text(result: Displayable) -> str:
    view = presenter_of(result).view(result)
    lines = [view.claim, *view.caveats]
    for section in view.sections:
        if not section.page_only:
            lines += ["", section.title, *section.paragraphs]
            if grid := section.grid:
                lines += ["  ".join(row) for row in (grid.header, *grid.rows[: grid.brief])]
    return "\n".join(map(plain, lines))
