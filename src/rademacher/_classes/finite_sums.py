"""The complexity of a finite class, from the sums of its table."""

import math

import numpy as np

from rademacher._classes.measured import Complexity
from rademacher._kernels.fixed_point import FINE_ROUNDING
from rademacher._kernels.sums import Sums
from rademacher.bounds._massart import massart_from_norm
from rademacher.bounds._monte_carlo import monte_carlo_upper


def mean_supremum(sums: Sums) -> float:
    """Return the mean over the draws, on the unit scale, raised by what rounding may have lost."""
    return float(sums.suprema().mean()) + sums.rounding


def largest_centred_norm(sums: Sums) -> float:
    """Bound the longest column on the unit scale, less a constant or the rows' midpoints."""
    means, variances = sums.means(), sums.variances()
    constants = (0, 1, 0.5, means.mean(), (means.min() + means.max()) / 2)
    about_constant = min(
        float(np.max(variances + (abs(means - constant) + FINE_ROUNDING) ** 2))
        for constant in constants
    )
    return math.sqrt(min(sums.n * about_constant, sums.half_spread_squares()))


def complexity_of_sums(sums: Sums, delta: float) -> Complexity:
    """Return the complexity of the table's columns, in the table's units."""
    n, draws, width = sums.n, len(sums.signed), sums.scale.width
    closed_form = massart_from_norm(largest_centred_norm(sums), count=len(sums.levels), n=n)
    upper = monte_carlo_upper(
        mean_supremum(sums), sums.half_spread_squares(), n=n, draws=draws, delta=delta
    )
    return Complexity(
        estimate=width * float(sums.suprema().mean()),
        upper=width * min(upper, closed_form),
        closed_form=width * closed_form,
        n=n,
        draws=draws,
        delta=delta,
    )
