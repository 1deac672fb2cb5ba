"""The keywords that a certificate may pass to a reader or a job, and what each may hold.

A certificate can come from anyone. None of these names a file, a module or a function.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from rademacher._check.findings import MismatchError, require

MAX_DRAWS = 100_000

_Word = Annotated[str, Meta(max_length=10_000)]
_Range = tuple[float, float]
_Columns = tuple[_Word, ...]
_Draws = Annotated[int, Meta(le=MAX_DRAWS)]

_TABLE: dict[str, Any] = {
    **dict.fromkeys(("id", "group", "separator", "decimal", "encoding", "sheet"), _Word),
    **dict.fromkeys(("ignore", "keep"), _Columns),
    "header": int,
}
RESULTS_READING = _TABLE | {
    **dict.fromkeys(("item", "candidate", "value", "repeat", "truth", "loss", "missing"), _Word),
    **dict.fromkeys(("task", "metric", "filter", "runs", "match"), _Word),
    **dict.fromkeys(("higher_is_better", "by_task"), bool),
    "value_range": _Range,
}
EXAMPLES_READING = _TABLE | {"label": _Word, "features": _Columns}

_JOB: dict[str, Any] = {
    "delta": float,
    "method": _Word,
    "value_range": _Range,
    "independent": bool,
    "draws": _Draws,
    "rng": int,
}
SELECT_SETTINGS = _JOB | {"tried": int, "binary": bool, "contenders": bool}
CERTIFY_SETTINGS = _JOB | {"sample": _Word, "loss": _Word, "per_class": bool}
CLASS_SETTINGS = _JOB


def allowed(recorded: Mapping[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    """Return `recorded` as keywords, if each is on the list and holds what it should."""
    keywords = {}
    for name, value in recorded.items():
        require(name in kinds, f"The certificate has the unknown option {name!r:.60}.")
        try:
            keywords[name] = None if value is None else msgspec.convert(value, kinds[name])
        except msgspec.ValidationError as error:
            raise MismatchError(f"The option {name!r} cannot be used: {error}.") from None
    return keywords
