"""How the result of `select` is shown: as its certificate."""

from typing import Any

from rademacher._report.view import View
from rademacher._report.views import certificate
from rademacher._selection.select import Selection


def view(selection: Selection) -> View:
    return certificate.view(selection.certificate)


def record(selection: Selection) -> dict[str, Any]:
    return certificate.record(selection.certificate)
