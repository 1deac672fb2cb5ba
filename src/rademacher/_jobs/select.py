"""The settings of `select`."""

from typing import ClassVar

from rademacher._jobs.settings import Count, Range, Settings


class SelectSettings(Settings, frozen=True, kw_only=True):
    job: ClassVar[str] = "select"
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "candidates", "range")
    advice: ClassVar[str] = (
        "More examples would help, as would fewer candidates or a narrower range."
    )

    value_range: Range
    method: str
    tried: int | None
    binary: bool | None
    contenders: bool
    draws: Count
    rng: Count
