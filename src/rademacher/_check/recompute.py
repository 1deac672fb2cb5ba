"""Running a certificate's job again on the data, and comparing what comes out."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from rademacher._certificate.record import Certificate
from rademacher._check import keywords
from rademacher._check.findings import Finding, MismatchError, examine, require
from rademacher._errors import InputError
from rademacher._version import __version__

# Fitting and linear algebra differ by more than the last digit between machines.
_TOLERANCE = 1e-6
# These say where the data lay and who read them, or follow from the rest.
_UNCOMPARED = {"library_version", "notes", "reading", "settings", "fingerprints", "digest"}
# A later version may word these better.
_WORDS = {"premises", "warnings", "label", "what", "quantity"}

_Job = Callable[[], Certificate]


@dataclass(frozen=True, slots=True)
class Given:
    """What the person checking supplies."""

    data: Sequence[Any]
    model: Any
    groups: Any
    reading: Mapping[str, Any]

    @property
    def in_files(self) -> bool:
        return bool(self.data) and all(isinstance(item, str | os.PathLike) for item in self.data)

    def options(self, certificate: Certificate, kinds: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := self.reading.keys() - kinds.keys():
            raise InputError(f"The data of this certificate take no option {min(unknown)!r}.")
        return keywords.allowed(certificate.reading, kinds) | dict(self.reading)


def against_the_data(certificate: Certificate, given: Given) -> Iterator[Finding]:
    try:
        again = _run_again(certificate, given)
    except MismatchError as error:
        yield Finding("inputs", "failed", str(error))
        return
    roles = certificate.fingerprints | again.fingerprints
    matches = [examine(role, _confirm_fingerprint, certificate, again, role) for role in roles]
    yield from matches
    if all(match.status == "verified" for match in matches):
        yield examine("inputs", _confirm_same, certificate, again)
    if given.in_files and certificate.reading:
        # They can leave out columns or rows, so the person checking has to see them.
        options = ", ".join(f"{name}={value!r:.200}" for name, value in certificate.reading.items())
        yield Finding("reading", "declared", f"The files are meant to be read with {options}.")


def _run_again(certificate: Certificate, given: Given) -> Certificate:
    require(certificate.job in _JOBS, f"The job {certificate.job!r:.60} is unknown.")
    if given.reading and not given.in_files:
        raise InputError(f"The option {min(given.reading)!r} is for files. Give their paths.")
    job = _JOBS[certificate.job](certificate, given)
    try:
        return job()
    except InputError as error:
        raise MismatchError(f"These cannot be the certificate's inputs: {error}") from None


def _select(certificate: Certificate, given: Given) -> _Job:
    from rademacher._selection.select import select

    if given.model is not None or not (given.in_files or len(given.data) == 1):
        raise InputError("This certificate is of a table of results. Give that, and no model.")
    table = given.data[0]
    if given.in_files:
        from rademacher._files.results import read_results

        table = read_results(given.data, **given.options(certificate, keywords.RESULTS_READING))
    settings = keywords.allowed(certificate.settings, keywords.SELECT_SETTINGS)
    settings["losses" if certificate.direction == "at most" else "scores"] = table
    return lambda: select(groups=given.groups, **settings).certificate


def _certify(certificate: Certificate, given: Given) -> _Job:
    from rademacher._models.certify import certify

    model, X, y, groups = _model_and_rows(certificate, given)
    settings = keywords.allowed(certificate.settings, keywords.CERTIFY_SETTINGS)
    return partial(certify, model, X, y, groups=groups, **settings)


def _class(certificate: Certificate, given: Given) -> _Job:
    from rademacher._classes import FunctionClass, certify_class

    if not isinstance(given.model, FunctionClass) or given.in_files or len(given.data) > 1:
        raise InputError(
            "This certificate is of a class of functions. Check its inputs from Python, with "
            "check(certificate, X, model=the_class)."
        )
    settings = keywords.allowed(certificate.settings, keywords.CLASS_SETTINGS)
    return partial(certify_class, given.model, *given.data, **settings)


_JOBS = {"select": _select, "certify": _certify, "class": _class}


def _model_and_rows(certificate: Certificate, given: Given) -> tuple[Any, Any, Any, Any]:
    from rademacher._models.fitted import feature_names
    from rademacher._models.storage import load_model

    if given.model is None or len(given.data) != (1 if given.in_files else 2):
        raise InputError(
            "This certificate is of a model on labelled rows. Give both: one file of rows (or X "
            "and y), and --model FILE (or model=)."
        )
    model = load_model(given.model) if isinstance(given.model, str | os.PathLike) else given.model
    if not given.in_files:
        return model, given.data[0], given.data[1], given.groups
    from rademacher._files.examples import read_examples

    options = given.options(certificate, keywords.EXAMPLES_READING)
    if not certificate.reading:
        options.setdefault("features", feature_names(model))
    rows = read_examples(given.data[0], **options)
    return model, rows.X, rows.y, rows.groups if given.groups is None else given.groups


def _confirm_fingerprint(certificate: Certificate, again: Certificate, role: str) -> str:
    hint = ""
    if role == "data" and again.n != certificate.n:
        hint = f" It counts {certificate.n:,} {certificate.unit}, and these give {again.n:,}."
    elif role == "data":
        hint = " A value, a name, an id or a group differs, or rows without ids were moved."
    require(
        certificate.fingerprints.get(role) == again.fingerprints.get(role),
        f"The fingerprint of the {role:.60} is not the certificate's.{hint}",
    )
    return f"The fingerprint of the {role} matches."


def _confirm_same(certificate: Certificate, again: Certificate) -> str:
    same_version = certificate.library_version == __version__
    skipped = set() if same_version else _WORDS
    saved, fresh = (
        {name: value for name, value in msgspec.to_builtins(one).items() if name not in _UNCOMPARED}
        for one in (certificate, again)
    )
    low, high = certificate.value_range
    # Near zero a relative tolerance is none, so there it is taken of the range.
    floor = 1e-3 * _TOLERANCE * min(high - low, 1)
    versions = f" Version {certificate.library_version:.30} made it: try checking with that one."
    for place, strays in _differences(saved, fresh, "", skipped, floor):
        raise MismatchError(
            f"The data do not give this certificate again: {place} {strays}."
            + ("" if same_version else versions)
        )
    return (
        "Run again on these data, the job gives the same steps, inputs and bounds"
        f"{', contenders' if certificate.contenders else ''} and checked premises."
    )


def _differences(
    saved: Any, fresh: Any, place: str, skipped: set[str], floor: float
) -> Iterator[tuple[str, str]]:
    if saved == fresh:
        return
    if isinstance(saved, dict) and isinstance(fresh, dict):
        for name in saved | fresh:
            if name not in skipped:
                inner = f"{place}.{name:.60}".lstrip(".")
                yield from _differences(saved.get(name), fresh.get(name), inner, skipped, floor)
    elif isinstance(saved, tuple) and isinstance(fresh, tuple) and len(saved) == len(fresh):
        for at, pair in enumerate(zip(saved, fresh, strict=True)):
            yield from _differences(pair[0], pair[1], f"{place}[{at}]", skipped, floor)
    elif not (
        isinstance(fresh, float)
        and isinstance(saved, float)
        and math.isclose(saved, fresh, rel_tol=_TOLERANCE, abs_tol=floor)
    ):
        yield place, f"is {saved!r:.100}, and they give {fresh!r:.100}"
