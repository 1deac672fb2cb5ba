"""Running a certificate's job again, on what the person checking supplies."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from rademacher._certificate.record import Certificate
from rademacher._check.findings import MismatchError
from rademacher._check.settings import settings_of
from rademacher._errors import InputError

if TYPE_CHECKING:
    from rademacher._files.examples import Examples

_Job = Callable[[], Certificate]


@dataclass(frozen=True, slots=True)
class Given:
    data: Sequence[Any]
    model: Any
    groups: Any
    loss: Any
    reading: Mapping[str, Any]

    @property
    def in_files(self) -> bool:
        return bool(self.data) and all(isinstance(item, str | os.PathLike) for item in self.data)


def run_again(certificate: Certificate, given: Given) -> Certificate:
    """Return what the job gives now. If it refuses the data, they were not the certificate's."""
    settings = settings_of(certificate)
    if given.reading and not given.in_files:
        raise InputError(f"The option {min(given.reading)!r} is for files. Give their paths.")
    if (settings.get("loss") == "custom") != callable(given.loss):
        raise InputError(
            "Where a certificate was made with a loss function of your own, and only there, give "
            "that function again: check(certificate, X, y, model=model, loss=function)."
        )
    if callable(given.loss):
        settings["loss"] = given.loss
    job = _JOBS[certificate.job](certificate, given, settings)
    try:
        return job()
    except InputError as error:
        raise MismatchError(f"These cannot be the certificate's inputs: {error}") from None


def _select(certificate: Certificate, given: Given, settings: dict[str, Any]) -> _Job:
    from rademacher._selection.select import select

    if given.model is not None or not (given.in_files or len(given.data) == 1):
        raise InputError("This certificate is of a table of results. Give that, and no model.")
    table = given.data[0]
    if given.in_files:
        from rademacher._files.options import ResultsOptions, checked
        from rademacher._files.results import read_results

        # Percentages are read by the range, which a table made in memory records only here.
        options = {"value_range": certificate.value_range, **certificate.reading, **given.reading}
        table = read_results(given.data, **checked(options, ResultsOptions))
    settings["losses" if certificate.direction == "at most" else "scores"] = table
    return lambda: select(groups=given.groups, **settings).certificate


def _certify(certificate: Certificate, given: Given, settings: dict[str, Any]) -> _Job:
    from rademacher._models.certify import certify, certify_examples

    model, rows = _model_and_rows(certificate, given)
    if given.in_files:
        return partial(certify_examples, model, rows, **settings)
    return partial(certify, model, rows.X, rows.y, groups=rows.groups, **settings)


def _fit(certificate: Certificate, given: Given, settings: dict[str, Any]) -> _Job:
    from rademacher._models.search_certificate import recompute_fit

    model, rows = _model_and_rows(certificate, given)
    recipe = msgspec.structs.replace(certificate, settings=settings)
    return partial(
        recompute_fit, recipe, model, rows.X, rows.y, groups=rows.groups, reading=rows.reading
    )


def _class(certificate: Certificate, given: Given, settings: dict[str, Any]) -> _Job:
    from rademacher._classes.certify import certify_class

    if given.model is None or given.in_files or len(given.data) > 1:
        raise InputError(
            "This certificate is of a class of functions. Check its inputs from Python, with "
            "check(certificate, X, model=the_class)."
        )
    return partial(certify_class, given.model, *given.data, **settings)


_JOBS = {"select": _select, "certify": _certify, "fit": _fit, "class": _class}


def fingerprint_alone(certificate: Certificate, given: Given) -> tuple[str, str]:
    """Return the role and the fingerprint of a model given without its rows, or the reverse."""
    from rademacher._models.fingerprint import model_fingerprint
    from rademacher._models.sample import as_sample
    from rademacher._models.search_certificate import certified_model

    if given.model is None:
        rows = _rows(certificate, given, {})
        return "data", as_sample(rows.X, rows.y, groups=rows.groups, independent=True).fingerprint()
    model = _model(given)
    return "model", model_fingerprint(certified_model(model) if certificate.job == "fit" else model)


def _model_and_rows(certificate: Certificate, given: Given) -> tuple[Any, "Examples"]:
    from rademacher._models.categories import expected_columns

    model = _model(given)
    return model, _rows(certificate, given, expected_columns(model))


def _model(given: Given) -> Any:
    from rademacher._models.fitted import check_model
    from rademacher._models.storage import load_model

    model = load_model(given.model) if isinstance(given.model, str | os.PathLike) else given.model
    check_model(model)
    return model


def _rows(certificate: Certificate, given: Given, expected: Mapping[str, Any]) -> "Examples":
    from rademacher._files.examples import Examples, read_examples
    from rademacher._files.options import ExamplesOptions, checked

    if len(given.data) != (1 if given.in_files else 2):
        raise InputError(
            "This certificate is of a model on labelled rows. Give one file of rows, or X and y, "
            "and the model with --model FILE, or model=."
        )
    if not given.in_files:
        X, y = given.data
        return Examples(X, y, given.groups, timed=False, notes=(), reading={})
    options = {**(certificate.reading or expected), **given.reading}
    rows = read_examples(given.data[0], **checked(options, ExamplesOptions))
    return rows if given.groups is None else replace(rows, groups=given.groups)
