"""How the result of `fit_noise` is shown."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rademacher._plurals import counted
from rademacher._report.leaderboard import COLOURS
from rademacher._report.view import Section, View
from rademacher._report.wording import number_text, short

if TYPE_CHECKING:
    from rademacher._models.noise import NoiseFit


def view(fit: "NoiseFit") -> View:
    claim = (
        f"On {counted(fit.n, 'row')}, {short(fit.subject)} fits random signs with a mean "
        f"correlation of {number_text(fit.lower_estimate)} (standard error "
        f"{number_text(fit.standard_error)}, from {len(fit.correlations):,} fits)."
    )
    caveat = (
        "This is a lower estimate of its Rademacher complexity, which may be far larger. It is no "
        "guarantee, and cannot enter a certificate."
    )
    reading = (
        "At 1 a classifier memorises any labels, so its training error says nothing about new "
        "rows. For a guarantee use certify, or CertifiedSearch."
    )
    sections = [Section("How to read it", [reading], plot=True)]
    return View("Fit to noise", "estimate", claim, [caveat], sections)


def record(fit: "NoiseFit") -> dict[str, Any]:
    return asdict(fit)


def columns(fit: "NoiseFit") -> dict[str, Sequence[Any]]:
    return {"draw": range(len(fit.correlations)), "correlation": fit.correlations}


def draw(fit: "NoiseFit", ax: Any) -> None:
    ax.scatter(*columns(fit).values(), color=COLOURS["faint"], label="One fit")
    ax.axhline(fit.lower_estimate, color=COLOURS["strong"], label="Mean: a lower estimate")
    ax.set(xlabel="Draw", ylabel="Correlation with the signs")
    ax.update_datalim([(0, 0)])
    ax.autoscale_view()
    ax.legend()
