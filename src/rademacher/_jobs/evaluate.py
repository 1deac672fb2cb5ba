"""The settings of `evaluate`."""

from typing import ClassVar

from rademacher._jobs.settings import Range, Settings

Label = bool | int | float | str


class EvaluateSettings(Settings, frozen=True, kw_only=True):
    job: ClassVar[str] = "evaluate"
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "unseen")

    metrics: tuple[str, ...] | None = None
    threshold: float | None = None
    positive: Label | None = None
    classes: tuple[Label, ...] | None = None
    levels: dict[str, tuple[str, ...]] | None = None
    quantile: float | None = None
    loss: str | None = None
    value_range: Range | None = None
    anytime: bool = False
