"""The settings of `choose_threshold`, and of the estimator that calls it."""

from typing import ClassVar

from rademacher._jobs.evaluate import Label
from rademacher._jobs.settings import Count, Settings

TARGETS = ("recall", "specificity", "precision")


class ThresholdSettings(Settings, frozen=True, kw_only=True):
    job: ClassVar[str] = "threshold"
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "unseen")

    recall: float | None = None
    specificity: float | None = None
    precision: float | None = None
    positive: Label | None = None
    rng: Count = 0

    @property
    def targets(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in TARGETS if getattr(self, name) is not None}
