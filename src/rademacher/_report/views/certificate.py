"""How a certificate is shown."""

from typing import Any

import msgspec

from rademacher._certificate.record import Certificate
from rademacher._report.view import Grid, Section, View
from rademacher._report.wording import bound_text, confidence_text


def view(certificate: Certificate) -> View:
    claim = (
        f"With {confidence_text(certificate.delta)} confidence, the true {certificate.quantity} of "
        f"{certificate.subject} is {certificate.direction} "
        f"{bound_text(certificate.bound, certificate.direction)}."
    )
    caveats = [premise.statement for premise in certificate.premises if premise.prominent]
    parts = Grid(("", ""), [(part.label, f"{part.amount:+.4f}") for part in certificate.parts])
    sections = [Section("How the bound adds up", certificate.notes, parts)]
    return View("Certificate", "certificate", claim, [*caveats, *certificate.warnings], sections)


def record(certificate: Certificate) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(certificate)
    return fields
