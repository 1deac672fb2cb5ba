"""Rules that combine and restate bounds. None of them can fail."""

import math
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rademacher._arguments import check_count, check_option, check_range
from rademacher.bounds._numbers import as_floats, round_up
from rademacher.bounds._rule import Rule


def _smallest(**bounds: ArrayLike) -> Any:
    return reduce(np.minimum, [as_floats(name, bound) for name, bound in bounds.items()])


def _weaken(bound: ArrayLike, floor: ArrayLike) -> Any:
    return np.maximum(as_floats("bound", bound), as_floats("floor", floor))


def _claim(
    limit: ArrayLike, observed: ArrayLike, value_range: Any, direction: str, rescaled: bool
) -> Any:
    low, high = check_range(value_range)
    at_most = check_option("direction", direction, ("at most", "at least")) == "at most"
    bound = as_floats("limit", limit)
    if rescaled:
        distance = round_up(bound * (high - low))
        weaker = math.inf if at_most else -math.inf
        bound = np.nextafter(low + distance if at_most else high - distance, weaker)
    seen = as_floats("observed", observed, low, high)
    return np.clip(bound, seen, high) if at_most else np.clip(bound, low, seen)


def _pick(bounds: Any, index: int) -> Any:
    values = bounds if isinstance(bounds, tuple) else np.ravel(bounds)
    index = check_count("index", index, minimum=0, maximum=len(values) - 1)
    return as_floats("bounds", values[index])


def _one_of(count: int) -> float:
    return math.log(check_count("count", count))


SMALLEST = Rule(
    "smallest",
    "Bounds that each have their own share of delta hold together, so the smallest holds.",
    "combining.md#smallest",
    _smallest,
    rests_on="all",
    exact=True,
)
WEAKEN = Rule(
    "weaken",
    "An upper bound still holds when it is raised.",
    "combining.md#weaken",
    _weaken,
    rests_on=("bound",),
    exact=True,
)
CLAIM = Rule(
    "claim",
    "States a bound in the user's units, within the range and never better than was observed.",
    "combining.md#claim",
    _claim,
    gives="claim",
    rests_on=("limit",),
    exact=True,
)
PICK = Rule(
    "pick",
    "Bounds that hold all at once hold for whichever candidate is picked.",
    "combining.md#pick",
    _pick,
    rests_on=("bounds",),
    exact=True,
)
ONE_OF = Rule(
    "union",
    "Each of a fixed number of options gets an equal part of delta (union bound, Bonferroni).",
    "combining.md#union",
    _one_of,
    gives="price",
)
