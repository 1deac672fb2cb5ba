"""A measured complexity."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Complexity:
    """The empirical Rademacher complexity of a class on given rows."""

    estimate: float | None
    upper: float
    closed_form: float | None
    n: int
    draws: int
    delta: float
