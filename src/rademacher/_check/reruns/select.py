"""`select` again."""

from typing import Any

from rademacher._certificate.record import Certificate
from rademacher._check.given import Given, Rerun
from rademacher._errors import InputError
from rademacher._selection.select import select


def prepare(certificate: Certificate, given: Given, keywords: dict[str, Any]) -> Rerun:
    table = results_of(certificate, given)
    keywords["losses" if certificate.direction == "at most" else "scores"] = table
    return lambda: select(**keywords, **given.inputs).certificate


def results_of(certificate: Certificate, given: Given) -> Any:
    """Return the table of results, read as the certificate records."""
    if given.model is not None or not (given.in_files or len(given.data) == 1):
        raise InputError("This certificate is of a table of results. Give that, and no model.")
    if not given.in_files:
        return given.data[0]
    from rademacher._files.options import ResultsOptions, checked
    from rademacher._files.results import read_results

    # Percentages are read by the range, which a table made in memory records only here.
    value_range = certificate.settings["value_range"]
    options = {"value_range": value_range, **certificate.reading, **given.reading}
    return read_results(given.data, **checked(options, ResultsOptions))
