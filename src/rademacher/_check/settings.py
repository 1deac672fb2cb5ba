"""The keywords that a certificate may pass to its job, and what each may hold.

A certificate can come from anyone. None of these names a file, a module or a function.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from rademacher._certificate.record import Certificate
from rademacher._check.findings import MismatchError, require
from rademacher._errors import InputError

MAX_DRAWS = 100_000

_Range = tuple[float, float]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_SHARED: dict[str, Any] = {"delta": float, "independent": bool}
_RANDOM = _SHARED | {"draws": _Count, "rng": _Count}
_RADII = {"weight_radius": float, "feature_radius": float}
_MODEL = _SHARED | {"loss": str, "value_range": _Range, "per_class": bool}
_KINDS: dict[str, dict[str, Any]] = {
    "select": _RANDOM
    | {"method": str, "value_range": _Range, "tried": int, "binary": bool, "contenders": bool},
    "certify": _MODEL
    | _RADII
    | {"method": str, "sample": str, "rng": _Count, "training_digests": str},
    "fit": _MODEL | {"random_state": _Count, "trained": _Count},
    "class": _RANDOM | {"empirical_risk": float, "loss_range": _Range},
}
_ALWAYS_RECORDED = {"certify": {"sample", "delta", "method", "independent", "per_class", "rng"}}


def settings_of(certificate: Certificate) -> dict[str, Any]:
    """Return the settings as keywords, if each is on the job's list and holds what it should."""
    require(certificate.job in _KINDS, f"The job {certificate.job!r:.60} is unknown.")
    kinds, keywords = _KINDS[certificate.job], {}
    for name, value in certificate.settings.items():
        require(name in kinds, f"The certificate has the unknown setting {name!r:.60}.")
        try:
            keywords[name] = None if value is None else msgspec.convert(value, kinds[name])
        except msgspec.ValidationError as error:
            raise MismatchError(f"The setting {name!r} cannot be used: {error}.") from None
    if lacking := _ALWAYS_RECORDED.get(certificate.job, set()) - keywords.keys():
        raise MismatchError(f"The certificate lacks the setting {min(lacking)!r}.")
    if (keywords.get("draws") or 0) > MAX_DRAWS:
        raise InputError(
            f"The certificate asks for {keywords['draws']:,} draws, past the limit of "
            f"{MAX_DRAWS:,} for checking. Check it without the data, and run its job yourself."
        )
    return keywords
