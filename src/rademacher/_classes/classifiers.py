"""Classes whose values are -1 and +1."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from rademacher._arguments import check_count
from rademacher._classes.base import MOST_LISTED_CELLS, Expression, Extremes
from rademacher._classes.measurement import Measurement, root_mean_spread
from rademacher._classes.rows import Rows
from rademacher._classes.signs import Signs, draws_as_floats, per_draw
from rademacher._kernels.stumps import Cuts
from rademacher.bounds._numbers import Floats
from rademacher.bounds._vc import vc_complexity


class Classifiers(Expression):
    @abstractmethod
    def _measure_sloped(self, rows: Rows, signs: Signs, slopes: Floats) -> Measurement:
        """Measure the class with each row's value multiplied by that row's slope."""

    def _measure(self, rows: Rows, signs: Signs) -> Measurement:
        return self._measure_sloped(rows, signs, np.ones(rows.n))

    def _extremes(self, rows: Rows) -> Extremes:
        return -np.ones(rows.n), np.ones(rows.n)

    def _range(self) -> tuple[float, float]:
        return -1.0, 1.0


@dataclass(frozen=True)
class Stumps(Classifiers):
    """Every ``x -> +-sign(x_j - t)``: any feature, any threshold, and the two constants.

    The supremum is exact. `X` may be sparse.
    """

    def _measure_sloped(self, rows: Rows, signs: Signs, slopes: Floats) -> Measurement:
        cuts, sizes = Cuts.of(rows.matrix), np.abs(slopes)
        if (sizes == sizes[0]).all():
            # Slopes of one size only turn signs, and signs can be summed as bits.
            turned = (packed.flipped(slopes < 0) for packed in signs.packed(rows))
            widths = sizes[0] * np.concatenate([cuts.suprema(packed) for packed in turned])
        else:
            weights, most = slopes[:, None], draws_as_floats(rows.n)
            widths = per_draw(
                signs, rows, lambda batch: cuts.weighted_suprema(batch * weights), most
            )
        spread = root_mean_spread(sizes)
        return Measurement(
            n=rows.n,
            widths=widths,
            spread=spread,
            closed_form=min(spread * math.sqrt(2 * math.log(cuts.patterns)), float(sizes.mean())),
            rules=("stumps", "massart"),
        )

    def _members(self, rows: Rows) -> Floats | None:
        X = rows.matrix
        # The count follows from the shape alone, so no value can change which rule applies.
        if 2 * rows.n**2 * X.shape[1] > MOST_LISTED_CELLS:
            return None
        X = X if isinstance(X, np.ndarray) else X.toarray()
        above = np.where(X[:, None] > X, 1.0, -1.0).reshape(rows.n, -1)
        return np.hstack([above, -above])


@dataclass(frozen=True)
class VCClass(Classifiers):
    """Any class with values -1 and +1 whose VC dimension is at most `dimension`.

    It has only a closed form, for which `X` gives nothing but the number of rows.
    """

    dimension: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "dimension", check_count("dimension", self.dimension, minimum=0))

    def _measure_sloped(self, rows: Rows, signs: Signs, slopes: Floats) -> Measurement:
        typical_slope = root_mean_spread(slopes) * math.sqrt(rows.n)
        closed_form = typical_slope * vc_complexity(self.dimension, n=rows.n)
        return Measurement.by_formula(closed_form, rows.n, signs.draws, "sauer-shelah", "massart")
