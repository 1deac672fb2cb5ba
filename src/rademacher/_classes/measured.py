"""A measured complexity."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from rademacher._certificate.display import Displayable


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Complexity(Displayable):
    """The empirical Rademacher complexity of a class on given rows.

    That is the mean over random signs of ``sup_f (1/n) sum_i sign_i f(z_i)``, with no absolute
    value and no factor 2.
    """

    presenter: ClassVar[str] = "complexity"

    subject: str
    """The class, in words."""
    kind: Literal["exact", "estimate", "upper bound"]
    """Whether all signs were tried, random ones were, or the class has no exact supremum."""
    estimate: float | None
    """The exact value or the mean of the draws, at most `upper`. None for an upper bound."""
    standard_error: float | None
    """Of `estimate`: 0 where it is exact."""
    upper: float
    """Holds with probability ``1 - delta`` over the signs, and surely where `draws` is 0."""
    closed_form: float | None
    """A sure bound by formula, never below `upper`. None where no formula is known."""
    n: int
    draws: int
    """Random sign vectors used, each together with its negative."""
    delta: float
    rules: tuple[str, ...]
    """The rules of the calculus that were used, from the innermost class outward."""
    assumptions: tuple[str, ...] = ()
    """What is taken on trust about a class, a kernel or a loss of the user's own."""
    curve: tuple["Complexity", ...] = ()
    """With ``curve=True``, the same on ever larger random subsets of the rows, up to all."""
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        value = "" if self.estimate is None else f"{self.kind} {self.estimate!r}, "
        return f"<Complexity of {self.subject}: {value}at most {self.upper!r}, n={self.n}>"
