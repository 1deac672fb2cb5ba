"""`certify` again, and the fingerprint of a model or of its rows alone."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from rademacher._certificate.record import Certificate
from rademacher._check.given import Given, Rerun
from rademacher._errors import InputError
from rademacher._files.examples import read_examples
from rademacher._files.options import ExamplesOptions, checked
from rademacher._models.categories import expected_columns
from rademacher._models.certify import certify, certify_examples
from rademacher._models.fingerprint import model_fingerprint
from rademacher._models.fitted import check_model
from rademacher._models.search_certificate import certified_model
from rademacher._models.storage import load_model
from rademacher._sample.sample import MemorySample
from rademacher._tables.labelled import labelled_sample


def prepare(certificate: Certificate, given: Given, keywords: dict[str, Any]) -> Rerun:
    model, rows = model_and_rows(certificate, given)
    if given.in_files:
        return partial(certify_examples, model, rows, **keywords)
    return partial(certify, model, given.data[0], given.data[1], **keywords, **given.inputs)


def fingerprint_alone(certificate: Certificate, given: Given) -> tuple[str, str]:
    """Return the role and the fingerprint of a model given without its rows, or the reverse."""
    if given.model is None:
        return "data", str(_rows(certificate, given, {}).fingerprint)
    model = _model(given)
    return "model", model_fingerprint(certified_model(model) if certificate.job == "fit" else model)


def model_and_rows(certificate: Certificate, given: Given) -> tuple[Any, MemorySample]:
    model = _model(given)
    return model, _rows(certificate, given, expected_columns(model))


def _model(given: Given) -> Any:
    model = load_model(given.model) if isinstance(given.model, str | os.PathLike) else given.model
    check_model(model)
    return model


def _rows(certificate: Certificate, given: Given, expected: Mapping[str, Any]) -> MemorySample:
    if len(given.data) != (1 if given.in_files else 2):
        raise InputError(
            "This certificate is of a model on labelled rows. Give one file of rows, or X and y, "
            "and the model with --model FILE, or model=."
        )
    groups = given.inputs.get("groups")
    if not given.in_files:
        return labelled_sample(*given.data, groups=groups)
    options = {**(certificate.reading or expected), **given.reading}
    rows = read_examples(given.data[0], **checked(options, ExamplesOptions))
    return rows if groups is None else labelled_sample(rows.X, rows.y, groups=groups)
