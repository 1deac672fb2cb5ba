"""What every function class is: something with a supremum for each sign vector, and an algebra."""

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rademacher._arguments import is_number
from rademacher._classes.measurement import Measurement
from rademacher._classes.rows import Rows
from rademacher._classes.signs import ListedSigns, Signs
from rademacher._errors import InputError
from rademacher._sample.sample import Sample
from rademacher.bounds._numbers import Floats

if TYPE_CHECKING:
    from rademacher._classes.loss import Loss

# The lowest and the highest value of a class on each row, or limits beyond them.
Extremes: TypeAlias = tuple[Floats, Floats]

# A finite class is not listed member by member beyond this many values.
MOST_LISTED_CELLS = 1 << 24


class FunctionClass(ABC):
    """A set of real functions of one example.

    To add a class, derive from this one and define `suprema`. It may also define
    ``complexity_upper(X)``, a closed form, and ``extremes(X)``, the lowest and the highest value
    on each row. Both only make the upper limit tighter.

    ``F + G`` is every sum of a member of each, ``c * F`` is every multiple, and ``F | G`` is the
    union.

    Examples
    --------
    >>> class Constants(FunctionClass):  # every constant from -1 to 1
    ...     def suprema(self, X, signs):
    ...         return abs(signs.mean(axis=1))
    >>> (2 * Constants()).suprema([[0], [0]], [[1, 1], [1, -1]])
    array([2., 0.])
    """

    # Makes NumPy hand `number * F` and `array + F` to the methods below.
    __array_ufunc__ = None

    @abstractmethod
    def suprema(self, X: Any, signs: NDArray[np.int8]) -> Floats:
        """Return ``sup_f (1/n) sum_i signs[k, i] f(X[i])`` for each row k of `signs`.

        `X` is (n, features) and `signs` is (draws, n), all -1 or +1. The supremum must be exact:
        a search that can fall short, such as fitting a model, would give a false upper limit.
        """

    def translate(self, values: ArrayLike) -> "FunctionClass":
        """Add one fixed function to every member: a number, or its value on each row."""
        from rademacher._classes.algebra import Translated

        return Translated.of(as_expression(self), values)

    def convex_hull(self) -> "FunctionClass":
        """Return all weighted averages of members. The complexity is the same."""
        from rademacher._classes.algebra import ConvexHull

        return ConvexHull(as_expression(self))

    def compose(
        self, loss: "Loss | Callable[..., Any]", *, lipschitz: ArrayLike | None = None
    ) -> "FunctionClass":
        """Apply a loss from `rademacher.losses`, or a function with its constant, to each member.

        The result is exact for a finite class and for stumps. Otherwise it is an upper bound.
        """
        from rademacher._classes.composition import Composed

        return Composed.of(as_expression(self), loss, lipschitz)

    def __add__(self, other: Any) -> "FunctionClass":
        from rademacher._classes.algebra import Sum

        if not hasattr(other, "suprema"):
            return self.translate(other)
        return Sum(as_expression(self), as_expression(other))

    def __or__(self, other: Any) -> "FunctionClass":
        from rademacher._classes.union import Union

        return Union(as_expression(self), as_expression(other))

    def __mul__(self, factor: float) -> "FunctionClass":
        from rademacher._classes.algebra import Scaled

        if not is_number(factor):
            raise InputError(f"Got the factor {factor!r:.60}; scale a class by one finite number.")
        return Scaled(as_expression(self), float(factor))

    __radd__, __ror__, __rmul__ = __add__, __or__, __mul__

    def __neg__(self) -> "FunctionClass":
        return self * -1

    def __sub__(self, other: Any) -> "FunctionClass":
        return -(-self + other)

    def __rsub__(self, other: Any) -> "FunctionClass":
        return -self + other


class Expression(FunctionClass):
    """A class that the library knows how to measure: a built-in one, or one made of others."""

    @abstractmethod
    def _measure(self, rows: Rows, signs: Signs) -> Measurement: ...

    @abstractmethod
    def _extremes(self, rows: Rows) -> Extremes: ...

    def _members(self, rows: Rows) -> Floats | None:
        """Return rows by members, or None if the class is infinite or too large to list."""
        return None

    def _operands(self) -> tuple[Sample, ...]:
        """Return the tables, given by row, that the expression holds."""
        return ()

    def _range(self) -> tuple[float, float]:
        """Return limits on the values that hold for every possible example."""
        return -math.inf, math.inf

    def suprema(self, X: Any, signs: ArrayLike) -> Floats:
        """Return the exact supremum for each row of `signs`, which is (draws, n)."""
        rows = Rows.of(X, self._operands())
        measurement = self._measure(rows, ListedSigns.checked(signs, rows.n))
        if not measurement.exact:
            raise InputError(f"{self!r} has no exact supremum. Use complexity() for a bound.")
        return measurement.widths + measurement.shifts()

    def complexity_upper(self, X: Any = None) -> float | None:
        """Return the closed-form bound on the complexity, or None if a part has none."""
        rows = Rows.of(X, self._operands())
        any_draw = ListedSigns(np.ones((1, rows.n), np.int8))
        return self._measure(rows, any_draw).rounded_closed_form()


def as_expression(given: Any) -> Expression:
    """Return a built-in class as it is, and wrap anything else that has `suprema`."""
    from rademacher._classes.user import UserClass

    if isinstance(given, Expression):
        return given
    if isinstance(given, type) or not callable(getattr(given, "suprema", None)):
        what = given.__name__ if isinstance(given, type) else f"the type {type(given).__name__}"
        raise InputError(
            f"Got {what} where a function class is needed. Pass an instance, such as "
            "L2Ball(radius=1), Stumps() or Finite(table), or an object with suprema(X, signs). "
            "For a scikit-learn estimator use certify, or fit_noise for a lower estimate."
        )
    return UserClass(given)


def name_of(given: Any) -> str:
    """Name a user's class or function in a way that is the same in every process."""
    if is_dataclass(given):
        return textwrap.shorten(repr(given), 200)
    return str(getattr(given, "__name__", type(given).__name__))
