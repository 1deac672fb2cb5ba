"""The settings of `certify_class`, and of `minimise_structural_risk`."""

from typing import ClassVar

from rademacher._jobs.settings import Count, Range, Settings

_STATED = {"observed": "The observed loss is as the user stated it."}


class _OfClasses(Settings, frozen=True, kw_only=True):
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "unseen")
    advice: ClassVar[str] = (
        "More rows would help, as would a smaller class: a smaller radius, or fewer members."
    )

    loss_range: Range | None
    feature_radius: float | None = None
    draws: Count | None
    rng: Count


class ClassSettings(_OfClasses, frozen=True, kw_only=True):
    job: ClassVar[str] = "class"

    empirical_risk: float | None

    def taken_on_trust(self) -> dict[str, str]:
        return {} if self.empirical_risk is None else _STATED


class StructuralRiskSettings(_OfClasses, frozen=True, kw_only=True):
    job: ClassVar[str] = "structural-risk"

    empirical_risks: tuple[float, ...]
    weights: tuple[float, ...] | None

    def taken_on_trust(self) -> dict[str, str]:
        return _STATED
