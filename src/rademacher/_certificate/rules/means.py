"""Rules for the true mean of one fixed loss, or of several at once."""

from rademacher._certificate.rule import Rule
from rademacher.bounds._betting import betting_upper
from rademacher.bounds._clopper_pearson import clopper_pearson_upper
from rademacher.bounds._contenders_first import contenders_first_binary, contenders_first_bounded
from rademacher.bounds._tie_broken import tie_broken_upper

CLOPPER_PEARSON = Rule(
    "clopper-pearson",
    "The exact binomial limit on an error rate.",
    "one-candidate.md#clopper-pearson",
    clopper_pearson_upper,
)
TIE_BROKEN = Rule(
    "tie-broken-binomial",
    "The exact binomial limit, with equal counts ordered by where their errors fall.",
    "best-of-many.md#tie-broken-binomial",
    tie_broken_upper,
)
BETTING = Rule(
    "betting",
    "A limit on the mean of a bounded loss that adapts to its variance.",
    "one-candidate.md#betting",
    betting_upper,
)
CONTENDERS_FIRST_BINARY = Rule(
    "contenders-first-binary",
    "Exact binomial limits for all candidates at once, with most of delta for those that can win.",
    "best-of-many.md#contenders-first",
    contenders_first_binary,
)
CONTENDERS_FIRST_BOUNDED = Rule(
    "contenders-first-bounded",
    "Limits by betting for all candidates at once, with most of delta for those that can win.",
    "best-of-many.md#contenders-first",
    contenders_first_bounded,
)
