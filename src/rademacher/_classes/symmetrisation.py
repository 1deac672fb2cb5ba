"""Both sides of the symmetrisation inequality, on a population that is known."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rademacher._arguments import check_count
from rademacher._certificate.display import Displayable
from rademacher._classes.base import FunctionClass, as_expression, exact_suprema
from rademacher._classes.rows import Rows
from rademacher._progress import track
from rademacher._sample.randomness import Rng, seed_from

_DRAWS = 16


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Symmetrisation(Displayable):
    """The result of `symmetrisation`. Its figures are estimates, and no guarantee.

    Attributes
    ----------
    mean_gap, twice_complexity : float
        The means of `gaps` and of `complexities`, the second doubled.
    gaps : tuple of float
        For each sample, the most by which a member's true mean exceeds its observed one.
    complexities : tuple of float
        For each sample, an estimate of the empirical Rademacher complexity.
    standard_errors : (float, float)
        Of `mean_gap`, and of `twice_complexity`.
    subject : str
    n : int

    Examples
    --------
    >>> from rademacher import Finite
    >>> symmetrisation(Finite([[0, 1], [1, 0]]), n=1).mean_gap
    0.5
    """

    presenter: ClassVar[str] = "symmetrisation"

    subject: str
    n: int
    mean_gap: float
    twice_complexity: float
    standard_errors: tuple[float, float]
    gaps: tuple[float, ...]
    complexities: tuple[float, ...]

    def __repr__(self) -> str:
        return f"<Symmetrisation: gap {self.mean_gap!r}, twice Rad {self.twice_complexity!r}>"


def symmetrisation(
    function_class: FunctionClass, X: Any = None, *, n: int, samples: int = 200, rng: Rng = 0
) -> Symmetrisation:
    """Show the mean largest generalisation gap beside twice the Rademacher complexity.

    Symmetrisation says that the first is at most the second. The rows given stand for the whole
    population, so that true means are known, and samples are drawn from them with replacement.

    Parameters
    ----------
    function_class : FunctionClass
        One with an exact supremum.
    X : array, sparse matrix or data frame
        The population. `Finite` classes need none.
    n : int
        The rows in each sample. Unless `n` divides the population's size, the population is padded
        with random rows of its own, which can only raise the mean gap.
    samples : int
    rng : seed or generator

    Returns
    -------
    Symmetrisation

    References
    ----------
    The proof: ``rademacher proof generalisation``.

    Examples
    --------
    >>> from rademacher import Finite
    >>> both = symmetrisation(Finite([[0, 1], [1, 0]]), n=2, samples=500)  # truly 0.25 and 0.5
    >>> both.mean_gap < both.twice_complexity
    True
    """
    expression, generator = as_expression(function_class), np.random.default_rng(seed_from(rng))
    n, samples = check_count("n", n), check_count("samples", samples, minimum=2)
    population = Rows.of(X, expression._operands())
    size = population.n
    copies = math.ceil(size / n)
    # Against the population with the sign +1, the sample is repeated to as many rows with -1.
    against = np.repeat([[1, -1]], copies * n, axis=1)
    gaps, complexities = np.empty((2, samples))
    for at in track(range(samples), "Drawing samples", samples):
        drawn, padding = generator.integers(size, size=n), generator.integers(size, size=-size % n)
        both = population.subset(np.r_[np.arange(size), padding, np.repeat(drawn, copies)])
        gaps[at] = 2 * exact_suprema(expression, both, against)[0]
        signs = generator.choice([-1, 1], (_DRAWS, n))
        suprema = exact_suprema(expression, population.subset(drawn), np.r_[signs, -signs])
        complexities[at] = suprema.mean()
    gap_error, error = (float(one.std(ddof=1)) / samples**0.5 for one in (gaps, complexities))
    return Symmetrisation(
        subject=repr(expression),
        n=n,
        mean_gap=float(gaps.mean()),
        twice_complexity=2 * float(complexities.mean()),
        standard_errors=(gap_error, 2 * error),
        gaps=tuple(gaps.tolist()),
        complexities=tuple(complexities.tolist()),
    )
