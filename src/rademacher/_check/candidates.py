"""Confirming a certificate's leaderboard, its best candidate, and that every candidate counted."""

import math

import numpy as np

from rademacher._certificate.record import Certificate, Leaderboard, Step
from rademacher._check.figures import Stated, stated_by
from rademacher._check.findings import MismatchError, require, require_equal
from rademacher._check.jobs import settings_of
from rademacher._check.replay import rule_of


def confirm_leaderboard(certificate: Certificate) -> str:
    board = certificate.leaderboard
    if board is None:
        raise MismatchError("The certificate picks among candidates, but has no leaderboard.")
    settings = settings_of(certificate)
    stated = stated_by(certificate.steps, board.step, "The leaderboard")
    shown = len(board.names)
    require(
        len(set(board.names)) == shown == len(board.bounds),
        "The leaderboard does not have one distinct name for each bound.",
    )
    require_equal("The leaderboard's bound", board.bounds, stated.bound)
    require_equal("The leaderboard's observed value", board.observed, stated.observed)
    _confirm_best(certificate, board, stated)
    _confirm_contenders(certificate, board)
    tried = settings.candidates(shown)
    require(tried >= shown, "Fewer candidates were tried than are shown.")
    for step in stated.support:
        _confirm_counted(step, shown, tried)
    return (
        "The leaderboard agrees with its step, the claim is about the best observed, and the "
        f"bounds pay for every candidate tried ({tried:,})."
    )


def _confirm_best(certificate: Certificate, board: Leaderboard, stated: Stated) -> None:
    require(0 <= certificate.step < len(certificate.steps), "The bound names no step.")
    pick, best = certificate.steps[certificate.step], certificate.best
    require(
        pick.links.get("bounds") == board.step and "index" in pick.inputs,
        "The bound is not picked from the leaderboard.",
    )
    index = pick.inputs["index"]
    assert isinstance(index, int)
    require(
        best == board.names[index],
        f"The best is given as {best!r:.60}, but the bound is that of {board.names[index]!r:.60}.",
    )
    if not settings_of(certificate).quotes_the_best:
        return
    require(
        certificate.subject == (best if isinstance(best, str) else f"candidate {best}"),
        f"The claim is about {certificate.subject!r:.60}, but the bound is that of {best!r:.60}.",
    )
    low, high = stated.value_range
    leading = (min if stated.direction == "at most" else max)(board.observed)
    margin = stated.precision * (high - low)
    require_equal("The best observed value", board.observed[index], leading, absolute=margin)


def _confirm_contenders(certificate: Certificate, board: Leaderboard) -> None:
    contenders = certificate.contenders
    require(
        certificate.settings.get("contenders", contenders is not None) == (contenders is not None),
        "The contenders were added or removed.",
    )
    if contenders is not None:
        leading = np.flatnonzero(np.equal(board.observed, certificate.observed))
        require(
            {board.names[at] for at in leading} <= set(contenders) <= set(board.names)
            and len(set(contenders)) == len(contenders),
            "The contenders are not distinct candidates that include the best.",
        )


def _confirm_counted(step: Step, shown: int, tried: int) -> None:
    rule = rule_of(step)
    if rule.candidates:
        count = step.inputs.get(rule.candidates)
        enough = isinstance(count, int) and count >= tried
    elif step.delta and not (rule.simultaneous and tried == shown):
        enough = sum(choice.nats for choice in step.choices) >= math.log(tried) * (1 - 1e-9)
    else:
        return
    require(enough, f"The step with {step.rule} pays for fewer than the {tried:,} candidates.")
