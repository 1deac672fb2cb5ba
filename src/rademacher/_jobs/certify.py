"""The settings of `certify`."""

from typing import ClassVar, Literal

from rademacher._jobs.settings import Count, Range, Settings


class CertifySettings(Settings, frozen=True, kw_only=True):
    job: ClassVar[str] = "certify"
    premises: ClassVar[tuple[str, ...]] = (*Settings.premises, "unseen")
    advice: ClassVar[str] = "More rows would help, as would a better model or a narrower range."

    sample: Literal["train", "holdout"]
    method: str
    per_class: bool
    rng: Count
    loss: str | None = None
    value_range: Range | None = None
    weight_radius: float | None = None
    feature_radius: float | None = None
    training_digests: str | None = None
