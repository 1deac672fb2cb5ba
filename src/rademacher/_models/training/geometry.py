"""The shape of the noise on the weights: small in the directions that the first part pins down."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rademacher._models.training.matrices import column_squares, dense, row_squares
from rademacher._models.training.tuning import Tuning
from rademacher.bounds._numbers import Floats

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Spectrum:
    """The model and the prior model in coordinates where the noise is standard normal.

    Each entry stands for `counts` orthogonal directions. Along them the prior's variance is
    ``1 + width * informed``, and `products` are the inner products of model with model, model
    with prior, and prior with prior.
    """

    counts: Floats
    informed: Floats
    products: Floats

    @staticmethod
    def joined(parts: list["Spectrum"]) -> "Spectrum":
        columns = zip(*((part.counts, part.informed, part.products) for part in parts), strict=True)
        return Spectrum(*map(np.concatenate, columns))

    def terms(self, width: Any) -> Floats:
        """Return the divergence's constant, and the three products as this prior weighs them.

        For an array of widths, each of the four is such an array.
        """
        variances = 1 + np.multiply.outer(width, self.informed)
        narrowing = (np.log(variances) + 1 / variances - 1) @ self.counts
        return np.concatenate([[narrowing], ((1 / variances) @ self.products).T])


def divergence(terms: Floats, model_scale: Any, prior_scale: Any) -> Any:
    """Return the divergence of the noisy, scaled model from the prior at its scaled mean."""
    narrowing, model, cross, prior = terms
    squares = model_scale**2 * model + prior_scale**2 * prior
    distance = np.maximum(squares - 2 * model_scale * prior_scale * cross, 0)
    # The terms nearly cancel, so the allowance for rounding goes by their size.
    return (narrowing + distance + 1e-9 * squares) / 2


def products_of(model: Floats, prior: Floats) -> Floats:
    """Return the three inner products of `Spectrum`, summed over the last axis."""
    pairs = ((model, model), (model, prior), (prior, prior))
    return np.stack([np.sum(left * right, axis=-1) for left, right in pairs], axis=-1)


class Geometry:
    """A covariance near the inverse of ``rows' diag(curvature) rows + diag(penalty)``.

    It is exact on at most `rank` directions, and round on the rest. Any covariance gives a valid
    bound, so the accuracy of that inverse bears on tightness alone.
    """

    def __init__(
        self, rows: Any, curvature: Floats, penalty: Floats, rank: int, tuning: Tuning
    ) -> None:
        width = rows.shape[1]
        self._scale = 1 / np.sqrt(column_squares(rows, curvature) + penalty)
        self._floor = tuning.least_informed * (width <= tuning.most_columns_per_row * rows.shape[0])
        ridge = penalty * self._scale**2
        if rank >= width:
            weighted = sparse.diags_array(np.sqrt(curvature)) @ rows
            gram = dense(weighted.T @ weighted) * np.outer(self._scale, self._scale)
            precision, self._basis = np.linalg.eigh(gram + np.diag(ridge))
        else:
            precision, self._basis = self._leading(rows, curvature, ridge, rank)
        self._precision = np.maximum(precision, 1e-9)
        held = ridge @ self._basis**2
        self._informed = np.clip(1 - held / self._precision, 0, 1)
        self._others = width - len(precision)
        # The scaled matrix has a unit diagonal, so its trace is its width.
        left = max(width - precision.sum(), ridge.sum() - held.sum(), 1e-6 * self._others, 1e-9)
        self._other_precision = left / max(self._others, 1)
        self._other_informed = min(max(1 - (ridge.sum() - held.sum()) / left, 0), 1)

    def _leading(
        self, rows: Any, curvature: Floats, ridge: Floats, rank: int
    ) -> tuple[Floats, Floats]:
        def weighted(basis: Floats) -> Floats:
            return np.sqrt(curvature)[:, None] * (rows @ (self._scale[:, None] * basis))

        sketch = np.random.default_rng(0).standard_normal((rows.shape[0], rank))
        for _ in range(2):
            spanning = self._scale[:, None] * (rows.T @ (np.sqrt(curvature)[:, None] * sketch))
            basis = np.linalg.qr(spanning)[0]
            sketch = weighted(basis)
        precision, turn = np.linalg.eigh(sketch.T @ sketch + (basis.T * ridge) @ basis)
        return precision, basis @ turn

    def variances(self, rows: Any) -> Floats:
        """Return the variance that the noise gives each row's score."""
        directions = self._scale[:, None] * self._basis
        weights = np.stack([1 / self._precision, np.ones_like(self._precision)], axis=1)
        starts = range(0, rows.shape[0], _ROWS_AT_ONCE)
        sums = [(rows[at : at + _ROWS_AT_ONCE] @ directions) ** 2 @ weights for at in starts]
        variances, captured = np.concatenate(sums).T
        if not self._others:
            return variances
        # The difference loses digits, and too large a variance is safe.
        others = np.maximum(row_squares(rows, self._scale**2) - captured, 0) + 1e-12 * captured
        return variances + others / self._other_precision

    def spectrum(self, model: Floats, prior: Floats) -> Spectrum:
        """Measure weights, one column for each score that has noise of this shape."""
        both = [weights / self._scale[:, None] for weights in (model, prior)]
        along = [self._basis.T @ weights for weights in both]
        across = [(w - self._basis @ a).ravel() for w, a in zip(both, along, strict=True)]
        products = products_of(*along) * self._precision[:, None]
        return Spectrum(
            np.append(np.ones(len(products)), self._others) * model.shape[1],
            self._floor + (1 - self._floor) * np.append(self._informed, self._other_informed),
            np.vstack([products, products_of(*across) * self._other_precision]),
        )
