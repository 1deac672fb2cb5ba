"""A result as one self-contained page, or as a fragment of one for a notebook."""

import base64
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from rademacher._certificate.display import Displayable
from rademacher._report.axis import Axis
from rademacher._report.view import MOST_ROWS, presenter_of
from rademacher._report.wording import plain
from rademacher._version import __version__

_NOTEBOOK_ROWS = 200
_PRINTED_ROWS = 100

_STANDINGS = {
    "certificate": "Guaranteed, given its premises",
    "guaranteed": "Guaranteed, given its premises",
    "approximate": "Approximate: not a guarantee",
    "estimate": "An estimate: not a guarantee",
    "check": "Passed",
    "not verified": "Not verified",
    "failed": "Not to be relied on",
}
# In inches. A phone gets a narrow drawing, as a wide one would shrink its labels.
_PICTURE_SIZES = {"wide": (7.5, 3.8), "narrow": (3.4, 3.8)}


def as_page(result: Displayable) -> str:
    return _render("page.html", result, MOST_ROWS, list(_PICTURE_SIZES))


def as_fragment(result: Displayable) -> str:
    return _render("result.html", result, _NOTEBOOK_ROWS, ["wide"])


def _render(template: str, result: Displayable, most_rows: int, sizes: Sequence[str]) -> str:
    view = presenter_of(result).view(result)
    sections = [
        section for section in view.sections if not (section.terminal_only or section.is_empty)
    ]
    plotted = any(section.plot for section in sections)
    return (
        _environment()
        .get_template(template)
        .render(
            view=view,
            standing=_STANDINGS[view.standing],
            sections=sections,
            linked={item.see for section in sections for item in section.items},
            pictures={size: _picture(result, size) for size in sizes if plotted},
            most_rows=most_rows,
        )
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rademacher._report"),
        autoescape=True,
        undefined=StrictUndefined,
        # What a macro returns is escaped already.
        finalize=lambda value: value if hasattr(value, "__html__") else plain(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"version": __version__, "printed_rows": _PRINTED_ROWS, "Axis": Axis}
    return environment


def _picture(result: Displayable, size: str) -> str:
    from rademacher._report.plots import as_svg

    # As an image, the drawing can neither run a script nor restyle the page.
    encoded = base64.b64encode(as_svg(result, _PICTURE_SIZES[size])).decode()
    return f"data:image/svg+xml;base64,{encoded}"
