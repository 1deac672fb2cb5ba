"""Rules for a model that was fitted on the very rows that bound it."""

from rademacher._certificate.rule import Rule
from rademacher.bounds import _prices
from rademacher.bounds._margin import margin_bound, unit_ball_complexity
from rademacher.bounds._smoothing import smoothing_bound

MARGIN_BOUND = Rule(
    "margin",
    "A classifier errs at most its ramp loss, plus its complexity over its margin, plus chance.",
    "margin.md#margin",
    margin_bound,
)
UNIT_BALL = Rule(
    "unit-ball",
    "The complexity of all weights of length 1 is set by the lengths of the rows.",
    "margin.md#unit-ball",
    unit_ball_complexity,
)
SMOOTHING = Rule(
    "smoothing",
    "A model that is near an anchor, and stays right under noise, errs little more than it does.",
    "smoothing.md#smoothing",
    smoothing_bound,
)
USUAL = Rule(
    "usual",
    "The usual option gets nine tenths of delta, and the others share the rest.",
    "prices.md#usual",
    _prices.usual_price,
)
INTEGER = Rule(
    "integer",
    "Each whole number gets a part of delta that shrinks with its size.",
    "prices.md#integer",
    _prices.integer_price,
)
NEARBY = Rule(
    "nearby",
    "A guess gets half of delta, and each step away from it divides that by three.",
    "prices.md#nearby",
    _prices.nearby_price,
)
DECIMAL = Rule(
    "decimal",
    "Each constant gets a part of delta that shrinks with its number of digits.",
    "prices.md#decimal",
    _prices.decimal_price,
)
SUBSET = Rule(
    "subset",
    "Each subset gets a part of delta that shrinks with the number of subsets of its size.",
    "prices.md#subset",
    _prices.subset_price,
)
OFFSETS = Rule(
    "offsets",
    "Each vector of whole numbers gets a part of delta that is large if most of them are zero.",
    "prices.md#offsets",
    _prices.offsets_price,
)
UNORDERED = Rule(
    "unordered",
    "Each set of options gets a part of delta that shrinks with its size.",
    "prices.md#unordered",
    _prices.unordered_price,
)
