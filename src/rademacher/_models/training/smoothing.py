"""Searching the smoothing bound's grids, and recording the best point.

Every point of the grids is paid for, so a search may be as rough or as greedy as it likes.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import ndtr

from rademacher._certificate.derivation import Derivation, Derived
from rademacher._models.holdout import UnitLosses, holdout_limit
from rademacher._models.training.evidence import Evidence
from rademacher._models.training.geometry import divergence
from rademacher.bounds._arithmetic import ONE_OF
from rademacher.bounds._numbers import Floats
from rademacher.bounds._prices import NEARBY
from rademacher.bounds._rule import Choice
from rademacher.bounds._smoothing import SMOOTHING, Form, excess_limit

# Each form's weight on the anchor, and how far its second threshold lies above its first.
FORMS = ((0.0, 0.0), (0.1, 1.0), (0.5, 1.0), (0.75, 1.0))
_ANCHOR_SHARE = Fraction(1, 2)
_SCALE_STEPS = np.arange(-9, 10)
_WIDTH_INDICES = np.arange(-5, 5)
_TILT_INDICES = np.arange(-9, 4)
# How far to scale the model past the point nearest to the anchor.
_STRETCHES = np.array([1, 1.01, 1.03, 1.06, 1.12, 1.25, 1.5, 2, 3, 5, 9])
# Margins are binned evenly in their inverse hyperbolic sine, out to this.
_REACH = 12
_BINS = 480
# Past this price the anchor's level is too small to compute with.
_MOST_ANCHOR_NATS = 600
# Far above the rounding in margins and divergences, and far below any digit quoted.
_ALLOWANCE = 1 + 1e-6


def _anchor_scale(index: Any) -> Any:
    return 4 * 2.0 ** (index * 3 / 4)


def _width(index: Any, anchor_scale: Any) -> Any:
    return anchor_scale**2 * 4.0**index / 2


def _tilt(index: Any) -> Any:
    return 1.75 * 2.0 ** (index * 3 / 4)


def _guessed_scale(evidence: Evidence) -> int:
    """Guess the best index: the noise can be smaller where each direction has more rows to pay.

    The guess is free, as it reads nothing of the second part but its number of units.
    """
    split, spectrum = evidence.split, evidence.spectrum
    rows_each = split.n / (1 + spectrum.counts @ spectrum.informed)
    return round(0.6 * math.log2(rows_each) - 0.9 * split.index - 2.65)


def forms_at(scale_index: Any) -> Form:
    """Return each form (first axis) at these scales. Small noise can afford high thresholds."""
    weights, gaps = np.array(FORMS).T[..., None]
    threshold = np.clip((scale_index + 4) / 3, 0.25, 2)
    return Form(*np.broadcast_arrays(threshold, threshold + gaps, weights))


def _price(index: Any) -> Any:
    distinct, position = np.unique(index, return_inverse=True)
    return np.array([NEARBY.function(one) for one in distinct])[position]


@dataclass(frozen=True, eq=False, kw_only=True)
class Smoothing:
    """One point of the grids, with the inputs that its two steps take."""

    anchor_losses: UnitLosses | None
    anchor_choices: tuple[Choice, ...]
    choices: tuple[Choice, ...]
    inputs: dict[str, Any]

    def derive(self, derivation: Derivation, seed: int | None = None) -> Derived:
        """Return the limit on the model's error."""
        return derivation.apply(
            SMOOTHING,
            "Bound the model's error by adding noise to its weights",
            share=1 - _ANCHOR_SHARE,
            choices=self.anchor_choices + self.choices,
            seed=seed,
            anchor_limit=_anchor_limit(derivation, self.anchor_losses, self.anchor_choices, seed),
            **self.inputs,
        )

    def smoothed_error(self) -> float:
        """Return the mean loss under the noise: the bound, were there no chance and no fitting."""
        given, form = self.inputs, Form(*self.inputs["form"])
        shares = given["right_low"], given["wrong_low"], given["anchor_wrong"] - given["wrong_low"]
        return float(np.dot(shares, form.payouts()) + form.anchor_weight * given["anchor_wrong"])


def _anchor_limit(
    derivation: Derivation, losses: UnitLosses | None, choices: tuple[Choice, ...], seed: int | None
) -> Derived | float:
    if losses is None:
        return 1.0
    label = "Fit an anchor on some of the rows, and bound its error on the others"
    return holdout_limit(
        derivation, losses, share=_ANCHOR_SHARE, choices=choices, seed=seed, label=label
    )


class _Rows:
    """The rows of the second part, with their chances of being low under the noise."""

    def __init__(self, evidence: Evidence) -> None:
        split = evidence.split
        self._weights = split.weights()
        self._margins = evidence.margins
        # A label that the first part lacks, or an unusable margin, counts as an error of both.
        self._lost = ~split.known[split.second_labels] | np.isnan(self._margins).any(axis=1)
        self.wrong = self._lost | (True if evidence.anchor_wrong is None else evidence.anchor_wrong)
        self.wrong_share = min(float(self._weights @ self.wrong), 1.0)

    def low_share(self, wrong: bool, threshold: float, scale: float) -> float:
        """Return the share of rows that are low, and on which the anchor is as stated."""
        rows = self.wrong == wrong
        chances = np.minimum(ndtr(threshold - scale * self._margins[rows]).sum(axis=1), 1)
        share = self._weights[rows] @ np.where(self._lost[rows], 1, chances)
        return min(float(share) * _ALLOWANCE, 1.0)

    def rough_low_shares(self, wrong: bool, thresholds: Floats, scales: Floats) -> Floats:
        """Estimate `low_share` from a histogram, for thresholds whose last axis is the scale's."""
        rows = self.wrong == wrong
        margins, weights = self._margins[rows & ~self._lost], self._weights[rows & ~self._lost]
        lost = self._weights[rows & self._lost].sum()
        if not len(margins):
            return np.full(thresholds.shape, lost)
        # A row that is already low against one rival costs nothing more against the others.
        least = margins.min(axis=1, keepdims=True)
        counted = (least > 0) | (np.arange(margins.shape[1]) == margins.argmin(axis=1)[:, None])
        unit = np.quantile(np.abs(least), 0.02) + 1e-100
        masses, edges = np.histogram(
            np.clip(np.arcsinh(margins[counted] / unit), -_REACH, _REACH),
            _BINS,
            range=(-_REACH, _REACH),
            weights=np.broadcast_to(weights[:, None], margins.shape)[counted],
        )
        middles, masses = (
            unit * np.sinh((edges[1:] + edges[:-1]) / 2)[masses > 0],
            masses[masses > 0],
        )
        knots = np.geomspace(scales.min(), scales.max(), 48)
        distinct, position = np.unique(thresholds, return_inverse=True)
        table = ndtr(distinct[:, None, None] - knots[:, None] * middles) @ masses + lost
        logs = np.log(np.minimum(table, weights.sum() + lost) + 1e-12)
        shares = np.exp([np.interp(np.log(scales), np.log(knots), row) for row in logs])
        return np.take_along_axis(shares, position.reshape(thresholds.shape), axis=0)


def best_smoothing(evidence: Evidence, delta: float) -> Smoothing:
    rows, split = _Rows(evidence), evidence.split
    anchor_choices = split.choices + evidence.choices
    fixed = sum(choice.nats for choice in anchor_choices) - math.log(delta)
    anchor_losses = None
    if evidence.anchor_wrong is not None and fixed < _MOST_ANCHOR_NATS:
        errors = np.bincount(split.units, rows.wrong) / np.bincount(split.units)
        anchor_losses = UnitLosses(errors, (0.0, 1.0), binary=not split.grouped)
    anchor = _anchor_limit(Derivation(delta), anchor_losses, anchor_choices, None)
    guess = _guessed_scale(evidence)
    scales, widths, model_scales, divergences = _priors(evidence, guess + _SCALE_STEPS)
    fixed += math.log(len(FORMS) / (1 - _ANCHOR_SHARE))
    form, at, tilt = _least(
        rows,
        anchor.value if isinstance(anchor, Derived) else anchor,
        forms_at(scales),
        model_scales,
        fixed + divergences + _price(scales - guess) + _price(widths),
        split.n,
    )
    return Smoothing(
        anchor_losses=anchor_losses,
        anchor_choices=anchor_choices,
        choices=(
            ONE_OF.choose("form of the loss", count=len(FORMS)),
            NEARBY.choose("size of the noise", steps=int(scales[at] - guess)),
            NEARBY.choose("width of the prior", steps=int(widths[at])),
            NEARBY.choose("boldness of the bet", steps=tilt),
        ),
        inputs={
            "anchor_wrong": rows.wrong_share,
            "right_low": rows.low_share(False, form.right_threshold, model_scales[at]),
            "wrong_low": rows.low_share(True, form.wrong_threshold, model_scales[at]),
            "divergence": divergences[at] * _ALLOWANCE,
            "form": np.array(form, dtype=np.float64),
            "tilt": _tilt(tilt),
            "n": split.n,
        },
    )


def _least(
    rows: _Rows, anchor_limit: float, forms: Form, model_scales: Floats, costs: Floats, n: int
) -> tuple[Form, int, int]:
    """Return the form, the position among the scales, and the tilt's index that look best."""
    limits = forms.anchor_weight[..., None] * anchor_limit + excess_limit(
        Form(*np.array(forms)[..., None]),
        _tilt(_TILT_INDICES),
        rows.wrong_share,
        rows.rough_low_shares(False, forms.right_threshold, model_scales)[..., None],
        rows.rough_low_shares(True, forms.wrong_threshold, model_scales)[..., None],
        (costs[:, None] + _price(_TILT_INDICES)) / n,
    )
    form, at, tilt = np.unravel_index(limits.argmin(), limits.shape)
    return Form(*np.array(forms)[:, form, at]), int(at), int(_TILT_INDICES[tilt])


def _priors(evidence: Evidence, grid: Any) -> tuple[Any, Any, Floats, Floats]:
    """List the grid's scales with scales of the model, each with its cheapest width."""
    columns = []
    width_prices = _price(_WIDTH_INDICES)[:, None]
    for index in grid:
        scale = _anchor_scale(index)
        terms = np.array([evidence.spectrum.terms(w) for w in _width(_WIDTH_INDICES, scale)]).T
        _, model, cross, anchor = terms[..., None]
        # Where the two point apart, or the anchor is zero, any fair scale serves.
        nearest = np.maximum(cross, 0.1 * np.sqrt(model * (anchor + 1))) / (model + 1e-100)
        model_scales = (scale * nearest + 1e-100) * _STRETCHES
        divergences = divergence(terms[..., None], model_scales, scale)
        best = (divergences + width_prices).argmin(axis=0), np.arange(len(_STRETCHES))
        indices = np.full(len(_STRETCHES), index)
        columns.append((indices, _WIDTH_INDICES[best[0]], model_scales[best], divergences[best]))
    scale_indices, width_indices, model_scales, divergences = map(
        np.concatenate, zip(*columns, strict=True)
    )
    return scale_indices, width_indices, model_scales, divergences
