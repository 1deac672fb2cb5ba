"""Rules for Lipschitz losses of predictors whose radii were fixed in advance."""

from rademacher._certificate.rule import Rule
from rademacher.bounds._lipschitz import (
    hard_margin_svm,
    logistic_regression,
    soft_margin_svm,
)

LOGISTIC_REGRESSION = Rule(
    "logistic-regression",
    "The logistic loss of every linear model within declared radii.",
    "lipschitz-and-svm.md#logistic-regression",
    logistic_regression,
)
SOFT_MARGIN_SVM = Rule(
    "soft-margin-svm",
    "The error rate of every linear classifier within declared radii, from its ramp or hinge loss.",
    "lipschitz-and-svm.md#soft-margin-svm",
    soft_margin_svm,
)
HARD_MARGIN_SVM = Rule(
    "hard-margin-svm",
    "The error rate of every linear classifier within declared radii with margin 1 on all rows.",
    "lipschitz-and-svm.md#hard-margin-svm",
    hard_margin_svm,
)
