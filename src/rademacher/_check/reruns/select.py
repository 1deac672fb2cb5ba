"""`select` again."""

import os
from dataclasses import replace
from typing import Any

from rademacher._certificate.record import Certificate
from rademacher._check.given import Given, Rerun
from rademacher._errors import InputError
from rademacher._selection.select import select


def prepare(certificate: Certificate, given: Given, keywords: dict[str, Any]) -> Rerun:
    inputs = inputs_of(certificate, given, "groups", "strata", "gold")
    return lambda: select(**keywords, **inputs).certificate


def inputs_of(certificate: Certificate, given: Given, *allowed: str) -> dict[str, Any]:
    """Return the table and the `allowed` further inputs, as keywords of the job."""
    inputs = dict(given.inputs)
    if unknown := inputs.keys() - {*allowed}:
        raise InputError(f"This certificate's job takes no {min(unknown)}. Leave it out.")
    if "gold" in certificate.fingerprints and "gold" not in inputs:
        raise InputError("The certificate rests on gold labels. Give them too (--gold, or gold=).")
    if isinstance(gold := inputs.get("gold"), str | os.PathLike):
        inputs["gold"] = results_of(certificate, replace(given, data=[gold]))
    kind = "losses" if certificate.direction == "at most" else "scores"
    return inputs | {kind: results_of(certificate, given)}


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
