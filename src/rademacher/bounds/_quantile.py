"""An upper limit on a quantile, from an order statistic. Proof: docs/rules/thresholds.md."""

from rademacher._arguments import check_count, check_delta, check_non_negative
from rademacher.bounds._numbers import as_floats
from rademacher.bounds._rule import Rule
from rademacher.bounds._threshold import reaches

# Stands for infinity, which JSON cannot hold.
UNBOUNDED = 1e199


def _quantile_upper(value: float, above: int, n: int, quantile: float, *, delta: float) -> float:
    check_count("above", above, minimum=0, maximum=check_count("n", n, minimum=0))
    as_floats("quantile", quantile, 0, 1)
    holds = reaches(above, n, quantile, check_delta(delta))
    return check_non_negative("value", value) if holds else UNBOUNDED


QUANTILE = Rule(
    "quantile",
    "A value with so few of the sample above it is at least the true quantile.",
    "thresholds.md#quantile",
    _quantile_upper,
)
