"""Rules for the true mean of one fixed loss."""

from rademacher._certificate.rule import Rule
from rademacher.bounds._betting import betting_upper
from rademacher.bounds._clopper_pearson import clopper_pearson_upper

CLOPPER_PEARSON = Rule(
    "clopper-pearson",
    "The exact binomial limit on an error rate.",
    "one-candidate.md#clopper-pearson",
    clopper_pearson_upper,
)
BETTING = Rule(
    "betting",
    "A limit on the mean of a bounded loss that adapts to its variance.",
    "one-candidate.md#betting",
    betting_upper,
)
