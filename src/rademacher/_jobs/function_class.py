"""The settings of `certify_class`."""

from typing import ClassVar

from rademacher._jobs.settings import Count, Range, Settings


class ClassSettings(Settings, frozen=True, kw_only=True):
    job: ClassVar[str] = "class"
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "unseen")
    advice: ClassVar[str] = (
        "More rows would help, as would a smaller class: a smaller radius, or fewer members."
    )

    empirical_risk: float | None
    loss_range: Range | None
    draws: Count | None
    rng: Count

    def taken_on_trust(self) -> dict[str, str]:
        stated = {"observed": "The observed loss is as the user stated it."}
        return {} if self.empirical_risk is None else stated
