"""What each method on training rows hands back."""

from collections.abc import Sequence
from dataclasses import dataclass

from rademacher._certificate.derivation import Derived
from rademacher._certificate.record import Premise


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """An upper limit, with the terms by which it exceeds what was observed."""

    limit: Derived
    observed: float
    parts: Sequence[tuple[str, float]]
    quantity: str = "error rate"
    highest: float = 1.0
    premises: Sequence[Premise] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
