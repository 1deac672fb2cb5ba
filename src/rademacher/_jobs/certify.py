"""The settings of `certify`, and those that a search shares with it."""

from typing import ClassVar, Literal

from rademacher._jobs.settings import Count, Range, Settings


class ModelSettings(Settings, frozen=True, kw_only=True):
    """What is bounded of a model."""

    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "unseen")

    per_class: bool
    loss: str | None = None
    value_range: Range | None = None
    metrics: tuple[str, ...] | None = None
    by: tuple[str, ...] | None = None
    positive: bool | int | float | str | None = None
    threshold: float | None = None
    levels: dict[str, tuple[str, ...]] | None = None
    quantile: float | None = None

    @property
    def asks_error_alone(self) -> bool:
        more = self.per_class or self.by or self.threshold is not None
        return not more and self.metrics in (None, ("error",)) and self.loss in (None, "error")


class CertifySettings(ModelSettings, frozen=True, kw_only=True):
    job: ClassVar[str] = "certify"
    advice: ClassVar[str] = "More rows would help, as would a better model or a narrower range."

    sample: Literal["train", "holdout"]
    method: str
    rng: Count
    weight_radius: float | None = None
    feature_radius: float | None = None
    training_digests: str | None = None

    @property
    def varies_by_machine(self) -> bool:
        return (self.sample, self.method) == ("train", "auto")
