"""Checking the keywords that `select`, `compare` and `plan` share."""

from collections.abc import Mapping
from typing import Any

from rademacher._arguments import check_delta, check_range, is_number
from rademacher._errors import InputError
from rademacher._sample.randomness import Rng, seed_from


def shared_settings(
    *,
    value_range: Any,
    delta: Any,
    binary: Any,
    independent: Any,
    rng: Rng,
    weights: Any = None,
    anytime: Any = False,
) -> dict[str, Any]:
    """Return the fields of `ResultsSettings`, as a certificate saves them."""
    for name, flag in {"binary": binary, "anytime": anytime}.items():
        if flag not in (None, True, False):
            raise InputError(f"Got {name}={flag!r}; pass True or False.")
    return {
        "delta": check_delta(delta),
        "value_range": check_range(value_range),
        "binary": None if binary is None else bool(binary),
        "independent": bool(independent),
        "rng": seed_from(rng),
        "weights": _weights(weights),
        "anytime": bool(anytime),
    }


def _weights(weights: Any) -> str | dict[str, float] | None:
    if weights is None or (isinstance(weights, str) and weights in ("equal", "size")):
        return weights
    given = weights.to_dict() if hasattr(weights, "to_dict") else weights
    if not (isinstance(given, Mapping) and given and all(map(is_number, given.values()))):
        raise InputError(
            f'Got weights={weights!r:.60}; pass "equal", "size", or a number for each stratum, as '
            'in {"math": 2, "code": 1} or --weights math=2,code=1.'
        )
    return dict(sorted((str(name), float(weight)) for name, weight in given.items()))
