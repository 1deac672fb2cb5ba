"""A certificate's further claims, as the sections of a report."""

from collections.abc import Iterator

from rademacher._certificate.record import Certificate
from rademacher._report.view import Bar, Grid, Section
from rademacher._report.wording import bound_text, number_text, places_for, short


def sections(certificate: Certificate) -> Iterator[Section]:
    if certificate.claims:
        yield Section("Further bounds, which hold together with it", grid=_grid(certificate))


def _grid(certificate: Certificate) -> Grid | None:
    rows, bars = [], []
    for claim in certificate.claims:
        places = places_for(1, claim.bound - claim.observed)
        rows.append(
            (
                short(claim.subject),
                claim.quantity,
                f"{claim.n:,}",
                number_text(claim.observed, places),
                claim.direction,
                bound_text(claim.bound, claim.direction, places),
            )
        )
        bars.append(Bar(claim.bound, claim.observed, dot=claim.observed))
    header = ("Of", "Quantity", certificate.unit.capitalize(), "Observed", "", "Bound")
    return Grid(header, rows, brief=60, bars=bars) if rows else None
