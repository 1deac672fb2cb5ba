"""Comparing a certificate with the one that its job gives again from the data."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from rademacher._certificate.record import AS_GIVEN, Certificate
from rademacher._check.findings import Finding, MismatchError, examine, require
from rademacher._check.given import Given
from rademacher._check.jobs import rerun_of, run_again
from rademacher._plurals import counted
from rademacher._version import __version__

# Fitting and linear algebra differ by more than the last digit between machines.
_TOLERANCE = 1e-6
# These say where the data lay and who read them, or are confirmed on their own.
_UNCOMPARED = {"library_version", "notes", "reading", "settings", "digest", "names"}
_UNCOMPARED |= {"fingerprints", "premises", "warnings"}
# Another version may word these differently.
_LABELS = {"label", "what"}
_WHAT_DIFFERS = " A value, a name, an id or a group differs, or rows without ids were moved."
_AS_THE_MODEL_HAS_THEM = " Without the model, give the columns and labels just as it has them."


def against_one_of_two(certificate: Certificate, given: Given) -> Iterator[Finding]:
    """Confirm the fingerprint of a model without its rows, or of the rows without their model."""
    role, found = rerun_of(certificate).fingerprint_alone(certificate, given)
    yield examine(role, _confirm_alone, certificate, role, found)
    other, how = ("model", " with --model FILE, or model=") if role == "data" else ("data", " too")
    yield Finding(other, "declared", f"Not verified, as it was not given. Give the {other}{how}.")


def _confirm_alone(certificate: Certificate, role: str, found: str) -> str:
    recorded, hint = [certificate.fingerprints.get(role)], ""
    if role == "data":
        recorded.append(certificate.fingerprints.get(AS_GIVEN))
        hint = _WHAT_DIFFERS + _AS_THE_MODEL_HAS_THEM * (not certificate.reading)
    require(found in recorded, f"The fingerprint of the {role} is not the certificate's.{hint}")
    return f"The fingerprint of the {role} matches."


def against_the_data(certificate: Certificate, given: Given) -> Iterator[Finding]:
    try:
        again = run_again(certificate, given)
    except MismatchError as error:
        yield Finding("inputs", "failed", str(error))
        return
    roles = [role for role in certificate.fingerprints | again.fingerprints if role != AS_GIVEN]
    matches = [examine(role, _confirm_fingerprint, certificate, again, role) for role in roles]
    yield from matches
    if all(match.status == "verified" for match in matches):
        yield examine("inputs", _confirm_same, certificate, again)
        yield from _premises(certificate, again)
        yield from _still_declared(certificate, given)


def _confirm_fingerprint(certificate: Certificate, again: Certificate, role: str) -> str:
    hint = ""
    if role == "data" and again.n != certificate.n:
        count = counted(certificate.n, certificate.unit.removesuffix("s"))
        hint = f" It counts {count}, and these give {again.n:,}."
    elif role == "data":
        hint = _WHAT_DIFFERS
    require(
        certificate.fingerprints.get(role) == again.fingerprints.get(role),
        f"The fingerprint of the {role:.60} is not the certificate's.{hint}",
    )
    return f"The fingerprint of the {role} matches."


def _confirm_same(certificate: Certificate, again: Certificate) -> str:
    skipped, advice = set(), ""
    if certificate.library_version != __version__:
        skipped = _LABELS
        advice = f" Version {certificate.library_version:.30} made it: try checking with that one."
    saved, fresh = (
        {name: value for name, value in msgspec.to_builtins(one).items() if name not in _UNCOMPARED}
        for one in (certificate, again)
    )
    low, high = certificate.value_range
    # Near zero a relative tolerance is none, so there it is taken of the range.
    floor = 1e-3 * _TOLERANCE * min(high - low, 1)
    difference = next(_differences(saved, fresh, "", skipped, floor), None)
    if difference is None:
        same = "inputs, steps" + ", contenders" * bool(certificate.contenders)
        return f"Run again on these data, the job gives the same {same} and bounds."
    require(
        _is_borne_out(certificate, again)
        and not any(_differences(saved, fresh, "", {"bound", "parts", "steps"}, floor)),
        f"The data do not give this certificate again: {difference}.{advice}",
    )
    return (
        f"Run again on these data, the job gives the bound {again.bound!r}, against "
        f"{certificate.bound!r}. The steps differ, as they rest on a fit that varies by machine."
    )


def _is_borne_out(certificate: Certificate, again: Certificate) -> bool:
    """Say whether a bound that rests on an iterative fit comes out again, all but exactly."""
    settings = certificate.settings
    iterative = (settings.get("sample"), settings.get("method")) == ("train", "auto")
    allowance = min(1e-3, 0.01 * (again.bound - again.observed))
    return iterative and again.bound <= certificate.bound + allowance


def _differences(saved: Any, fresh: Any, at: str, skipped: set[str], floor: float) -> Iterator[str]:
    if saved == fresh:
        return
    if isinstance(saved, dict) and isinstance(fresh, dict):
        for name in saved | fresh:
            if name not in skipped:
                inner = f"{at}.{name:.60}".lstrip(".")
                yield from _differences(saved.get(name), fresh.get(name), inner, skipped, floor)
    elif isinstance(saved, tuple) and isinstance(fresh, tuple) and len(saved) == len(fresh):
        for index, pair in enumerate(zip(saved, fresh, strict=True)):
            yield from _differences(pair[0], pair[1], f"{at}[{index}]", skipped, floor)
    elif not (
        isinstance(saved, float)
        and isinstance(fresh, float)
        and math.isclose(saved, fresh, rel_tol=_TOLERANCE, abs_tol=floor)
    ):
        yield f"{at} is {saved!r:.100}, and they give {fresh!r:.100}"


def _premises(certificate: Certificate, again: Certificate) -> Iterator[Finding]:
    """Require every premise and warning that the job gives now, and point out any beyond them."""
    lacking = [p.statement for p in again.premises if p not in certificate.premises]
    lacking += [warning for warning in again.warnings if warning not in certificate.warnings]
    if not lacking:
        statement = "Each premise and warning that the job gives is in the certificate."
        yield Finding("premises", "verified", statement)
    for statement in lacking:
        if certificate.library_version == __version__:
            yield Finding("premises", "failed", f"The certificate leaves this out: {statement}")
        else:
            yield Finding("premise", "declared", f"{statement} (As this version words it.)")
    for premise in certificate.premises:
        if premise.status == "checked" and premise not in again.premises:
            yield Finding("premise", "declared", f"{premise.statement} (Checked by its maker.)")


def _still_declared(certificate: Certificate, given: Given) -> Iterator[Finding]:
    if certificate.job == "fit":
        yield Finding(
            "search",
            "declared",
            "The model was chosen and fitted without the held-out rows. The search is not run "
            "again, so this rests on its maker's word.",
        )
    if certificate.settings.get("empirical_risk") is not None:
        yield Finding("observed", "declared", "The observed loss is as the user stated it.")
    if given.in_files and certificate.reading:
        # They can leave out columns or rows, so the person checking has to see them.
        options = ", ".join(f"{name}={value!r:.200}" for name, value in certificate.reading.items())
        yield Finding("reading", "declared", f"The certificate has its files read with {options}.")
