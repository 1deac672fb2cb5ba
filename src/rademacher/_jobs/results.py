"""What the settings of the jobs on a table of results share."""

from typing import ClassVar

from rademacher._jobs.settings import Count, Range, Settings


class ResultsSettings(Settings, frozen=True, kw_only=True):
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "candidates", "range")
    advice: ClassVar[str] = (
        "More examples would help, as would fewer candidates or a narrower range."
    )

    value_range: Range
    tried: int | None = None
    binary: bool | None = None
    weights: str | dict[str, float] | None = None
    anytime: bool = False
    rng: Count = 0
