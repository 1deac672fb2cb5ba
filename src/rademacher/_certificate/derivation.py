"""Building a certificate step by step."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np

from rademacher._certificate.digest import sealed
from rademacher._certificate.ledger import Ledger
from rademacher._certificate.record import (
    FORMAT_VERSION,
    Certificate,
    Choice,
    Direction,
    Part,
    Step,
    Value,
)
from rademacher._certificate.rule import Rule
from rademacher._certificate.rules.arithmetic import CLAIM
from rademacher._version import __version__


@dataclass(frozen=True, slots=True)
class Derived:
    """A step's result. As an input to a later step it is recorded as a link."""

    position: int
    # A float, or a tuple of floats.
    value: Any


class Derivation:
    """Applies rules and records them. A rule gets its delta from the ledger and nowhere else."""

    def __init__(self, delta: float) -> None:
        self._ledger = Ledger(delta)
        self._steps: list[Step] = []

    def apply(
        self,
        rule: Rule,
        label: str,
        /,
        *,
        share: float | Fraction = 0,
        choices: Sequence[Choice] = (),
        seed: int | None = None,
        **inputs: Any,
    ) -> Derived:
        """Run `rule`, spending `share` (a fraction of the whole delta) if it can fail."""
        linked = {name: given for name, given in inputs.items() if isinstance(given, Derived)}
        plain = {name: _recorded(given) for name, given in inputs.items() if name not in linked}
        delta = self._ledger.spend(share) if share else 0.0
        result = rule.run(
            plain | {name: step.value for name, step in linked.items()}, delta, choices
        )
        self._steps.append(
            Step(
                rule=rule.name,
                label=label,
                inputs=plain,
                links={name: step.position for name, step in linked.items()},
                seed=seed,
                delta=delta,
                choices=tuple(choices),
                result=result,
            )
        )
        return Derived(len(self._steps) - 1, result)

    def claim(
        self,
        limit: Derived,
        *,
        observed: Any,
        value_range: tuple[float, float] = (0.0, 1.0),
        direction: Direction = "at most",
        rescaled: bool = False,
    ) -> Derived:
        """State `limit` as a bound to quote.

        With `rescaled`, it is an upper limit on the loss rescaled to [0, 1], where a score is a
        loss with the sign turned. Otherwise it is already in the user's units and direction.
        """
        return self.apply(
            CLAIM,
            "State the bound",
            limit=limit,
            observed=observed,
            value_range=value_range,
            direction=direction,
            rescaled=rescaled,
        )

    def conclude(
        self, *, observed: float, parts: Sequence[tuple[str, float]], **fields: Any
    ) -> Certificate:
        """Return the certificate whose bound is the last step's result.

        `parts` are the signed terms that lead from `observed` to the bound. What they leave over,
        as when the bound stops at the end of the range, is shown as a last part. `fields` are the
        other fields of `Certificate`.
        """
        claim = next(step for step in reversed(self._steps) if step.rule == CLAIM.name)
        bound = self._steps[-1].result
        assert isinstance(bound, float)
        low, high = claim.inputs["value_range"]  # type: ignore[misc, str-unpack]
        terms = [Part("Observed", float(observed))]
        terms += [Part(label, float(amount)) for label, amount in parts]
        left_over = bound - sum(term.amount for term in terms)
        if abs(left_over) > 1e-9 * (float(high) - float(low)):
            reason = "the range" if bound in (low, high) else "the observed value"
            terms.append(Part(f"Held to {reason}", left_over))
        for name in ("premises", "claims", "notes", "warnings"):
            fields[name] = tuple(fields.get(name, ()))
        for name in ("settings", "reading"):
            # As they will be after saving and loading, so that the two compare equal.
            fields[name] = msgspec.json.decode(msgspec.json.encode(dict(fields.get(name, {}))))
        certificate = Certificate(
            format_version=FORMAT_VERSION,
            library_version=__version__,
            direction=claim.inputs["direction"],  # type: ignore[arg-type]
            value_range=(float(low), float(high)),
            bound=bound,
            observed=float(observed),
            delta=self._ledger.delta,
            parts=tuple(terms),
            steps=tuple(self._steps),
            **fields,
        )
        return sealed(certificate)


def _recorded(given: Any) -> Value:
    plain = given if isinstance(given, str | int) else np.asarray(given).tolist()
    return tuple(plain) if isinstance(plain, list) else plain
