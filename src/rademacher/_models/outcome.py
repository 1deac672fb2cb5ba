"""What each method hands back to `certify`."""

from collections.abc import Sequence
from dataclasses import dataclass

from rademacher._certificate.derivation import Derived
from rademacher._certificate.record import Claim, Premise


@dataclass(frozen=True, slots=True)
class Measure:
    """What a bound is on."""

    quantity: str
    observed: float
    value_range: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """An upper limit, with the terms by which it exceeds what was observed."""

    limit: Derived
    parts: Sequence[tuple[str, float]]
    # Set where the limit is on something other than the loss that was asked for.
    measure: Measure | None = None
    claims: Sequence[Claim] = ()
    premises: Sequence[Premise] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
