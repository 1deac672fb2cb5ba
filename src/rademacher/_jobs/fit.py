"""The settings of `CertifiedSearch`, as far as its certificate depends on them."""

from typing import ClassVar

from rademacher._jobs.settings import Count, Range, Settings


class FitSettings(Settings, frozen=True, kw_only=True):
    job: ClassVar[str] = "fit"
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "unseen")
    advice: ClassVar[str] = (
        "More rows would help, as would features that say more, or a narrower range."
    )

    random_state: Count
    trained: Count
    per_class: bool
    loss: str
    value_range: Range
