"""Verifying a certificate: from its file alone, and against the data."""

import os
from collections.abc import Iterator
from typing import Any

from rademacher._certificate.digest import digest_of
from rademacher._certificate.record import Certificate
from rademacher._check import candidates, figures, replay
from rademacher._check.findings import CheckResult, Finding, examine, require
from rademacher._check.given import Given
from rademacher._check.recompute import against_one_of_two, against_the_data
from rademacher._errors import InputError

__all__ = ["CheckResult", "check"]


def check(
    certificate: Certificate | str | os.PathLike[str],
    *data: Any,
    model: Any = None,
    groups: Any = None,
    loss: Any = None,
    **reading: Any,
) -> CheckResult:
    """Verify a certificate, and say what was verified and what is only declared.

    From the certificate alone, every step is replayed from its recorded inputs, the shares of
    delta are added up, and each figure stated is traced to its step. Given the data, the job is
    run again, which confirms the fingerprints and those inputs too. Nothing in the certificate is
    run as code.

    Parameters
    ----------
    certificate : Certificate or path
    *data
        What the job was given. For `select`: the table, or the paths of its files. For `certify`
        and `CertifiedSearch`: `X` and `y`, or the path of one file. For `certify_class`: `X`.
    model : estimator, or the path of a skops file
        The model that was certified. For `certify_class`, the class. Of a model and its rows,
        either alone has its fingerprint verified, and it takes both to run the job again.
    groups : labels, or a column's name
        As the job was given them, for data in memory.
    loss : callable
        The loss function, if the job was given one of your own.
    **reading
        Options for reading files, such as ``label="outcome"``. They are needed only where the
        certificate was made from data in memory, as it otherwise records them.

    Returns
    -------
    CheckResult
        True if nothing failed. A failed check raises nothing: test the result.

    Raises
    ------
    InputError
        If a file is no certificate or is in a newer format, or the data cannot be read.

    Examples
    --------
    >>> from rademacher import select
    >>> table = [[1, 0], [1, 1], [0, 0]]
    >>> check(select(scores=table).certificate, table)
    <CheckResult: passed, with the data>
    """
    if not isinstance(certificate, Certificate):
        certificate = Certificate.load(certificate)
    given = bool(data) or model is not None
    if not given and (groups is not None or loss is not None or reading):
        raise InputError("Options for the data were given without any data. Give the data too.")
    findings = list(_from_the_file(certificate))
    if any(finding.status == "failed" for finding in findings):
        return CheckResult(certificate=certificate, findings=tuple(findings))
    in_part = certificate.job in ("certify", "fit") and (not data or model is None)
    if given:
        against = against_one_of_two if in_part else against_the_data
        findings += against(
            certificate,
            Given(
                data,
                model,
                {k: v for k, v in (("groups", groups), ("loss", loss)) if v is not None},
                reading,
            ),
        )
    findings += _declared(certificate, with_data=given and not in_part)
    return CheckResult(certificate=certificate, findings=tuple(findings))


def _from_the_file(certificate: Certificate) -> Iterator[Finding]:
    yield examine("ledger", replay.confirm_ledger, certificate)
    yield (steps := examine("steps", replay.confirm_steps, certificate))
    if steps.status == "verified":
        yield examine("headline", figures.confirm_headline, certificate)
        yield examine("parts", figures.confirm_parts, certificate)
        if certificate.claims:
            yield examine("claims", figures.confirm_claims, certificate)
        if certificate.leaderboard or certificate.job == "select":
            yield examine("leaderboard", candidates.confirm_leaderboard, certificate)
    yield examine("digest", _confirm_digest, certificate)


def _confirm_digest(certificate: Certificate) -> str:
    require(certificate.digest, "The digest of the content has been removed.")
    require(
        certificate.digest == digest_of(certificate),
        "The content does not match its digest, so it was edited after it was made.",
    )
    return "The whole content, words included, matches its digest."


def _declared(certificate: Certificate, *, with_data: bool) -> Iterator[Finding]:
    if not with_data:
        wanted = "data and the model" if "model" in certificate.fingerprints else "data"
        measured = "The recorded inputs" + " and the contenders" * bool(certificate.contenders)
        yield Finding(
            "inputs",
            "declared",
            f"{measured} came from the data, and the rules suit those data. Give the {wanted} to "
            "verify this: the digest is no signature, and a forger can compute a new one.",
        )
    for premise in certificate.premises:
        if premise.status == "declared":
            yield Finding("premise", "declared", premise.statement)
        elif not with_data:
            yield Finding("premise", "declared", f"{premise.statement} (Checked by its maker.)")
