"""A named rule. Making a certificate and checking one run the same function."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rademacher._certificate.record import Choice
from rademacher._errors import NotCertifiableError
from rademacher.bounds._numbers import MARGIN

_SMALLEST_LEVEL = 1e-280


@dataclass(frozen=True)
class Rule:
    """A pure function of recorded inputs, with the page that proves it.

    A function that can fail takes its level as `delta`, or as `nats`, which is ``ln(1/delta)``
    and does not underflow. Saved certificates name rules, so neither the name of a released rule
    nor its result may ever change: add a new rule instead.
    """

    name: str
    # One plain sentence on what it does.
    statement: str
    # Under docs/rules/, with an anchor.
    page: str
    function: Callable[..., Any]

    @cached_property
    def level_parameter(self) -> str | None:
        """The parameter that takes the level, or None for a rule that cannot fail."""
        parameters = inspect.signature(self.function).parameters
        return next((name for name in ("delta", "nats") if name in parameters), None)

    def run(
        self, inputs: Mapping[str, Any], delta: float = 0.0, choices: Sequence[Choice] = ()
    ) -> float | tuple[float, ...]:
        """Apply the rule at `delta`, less what `choices` cost."""
        if {"delta", "nats"} & inputs.keys():
            raise RuntimeError(f"The level of {self.name} must come from the ledger.")
        if (self.level_parameter is not None) != (delta > 0):
            raise RuntimeError(f"{self.name} got a share of delta that does not suit it.")
        price = math.fsum(choice.nats for choice in choices) * (1 + MARGIN)
        level = {}
        if self.level_parameter == "nats":
            level["nats"] = price - math.log(delta)
        elif self.level_parameter == "delta":
            level["delta"] = delta * math.exp(-price)
            if level["delta"] < _SMALLEST_LEVEL:
                raise NotCertifiableError(
                    f"The share of delta left for {self.name} is below {_SMALLEST_LEVEL:g}, too "
                    "small to compute with. Use a larger delta, or make fewer choices."
                )
        result = np.asarray(self.function(**inputs, **level), dtype=np.float64)
        return float(result) if result.ndim == 0 else tuple(result.tolist())

    def choose(self, what: str, **inputs: Any) -> Choice:
        """Price one option of a weighting scheme, whose function returns nats."""
        nats = self.run(inputs)
        assert isinstance(nats, float)
        return Choice(what, self.name, inputs, nats)
