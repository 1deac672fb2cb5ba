"""Rules that go from a measured complexity to a bound on every member of a class."""

from rademacher._certificate.rule import Rule
from rademacher.bounds._massart import massart_from_norm
from rademacher.bounds._monte_carlo import (
    monte_carlo_rademacher,
    monte_carlo_upper,
    small_variance_rademacher,
)
from rademacher.bounds._rademacher import empirical_rademacher
from rademacher.bounds._self_bounded import self_bounded_upper

MASSART = Rule(
    "massart",
    "A finite class's complexity grows only with the root of the log of its size.",
    "finite-classes.md#massart",
    massart_from_norm,
)
EMPIRICAL_RADEMACHER = Rule(
    "empirical-rademacher",
    "Every risk is at most its observed mean, twice the empirical complexity, and a deviation.",
    "generalisation.md#empirical-rademacher",
    empirical_rademacher,
)
MONTE_CARLO_UPPER = Rule(
    "monte-carlo-upper",
    "An upper limit on the empirical complexity, from its mean over random signs.",
    "monte-carlo.md#monte-carlo-upper",
    monte_carlo_upper,
)
MONTE_CARLO_RADEMACHER = Rule(
    "monte-carlo-rademacher",
    "Every risk is at most its observed mean, twice the measured complexity, and a deviation.",
    "monte-carlo.md#monte-carlo-rademacher",
    monte_carlo_rademacher,
)
SMALL_VARIANCE = Rule(
    "small-variance",
    "The Rademacher bound with a deviation that shrinks with the variance.",
    "monte-carlo.md#small-variance",
    small_variance_rademacher,
)
SELF_BOUNDED_UPPER = Rule(
    "self-bounded-upper",
    "An upper limit on the complexity of any class, from its mean over random signs.",
    "calculus.md#self-bounded-upper",
    self_bounded_upper,
)
