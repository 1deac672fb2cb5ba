"""Function classes, their algebra, and their complexity."""

from rademacher._classes.base import FunctionClass
from rademacher._classes.certify import certify_class
from rademacher._classes.classifiers import Stumps, VCClass
from rademacher._classes.finite import Finite
from rademacher._classes.kernel import KernelBall
from rademacher._classes.linear import L1Ball, L2Ball, LpBall, ReLUNetwork
from rademacher._classes.measure import complexity
from rademacher._classes.measured import Complexity

__all__ = [
    "Complexity",
    "Finite",
    "FunctionClass",
    "KernelBall",
    "L1Ball",
    "L2Ball",
    "LpBall",
    "ReLUNetwork",
    "Stumps",
    "VCClass",
    "certify_class",
    "complexity",
]
