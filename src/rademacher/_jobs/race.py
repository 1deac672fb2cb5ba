"""The settings of `race`."""

from typing import ClassVar

from rademacher._jobs.settings import Count, Range, Settings


class RaceSettings(Settings, frozen=True, kw_only=True):
    job: ClassVar[str] = "race"
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "candidates", "range")
    advice: ClassVar[str] = "More items would help, as would fewer candidates or a narrower range."

    higher_is_better: bool
    value_range: Range
    # The leaderboard shows only those that ran to the end.
    tried: Count
    rng: Count

    def taken_on_trust(self) -> dict[str, str]:
        return {"scores": "The stored scores and order of items are those of the race as it ran."}
