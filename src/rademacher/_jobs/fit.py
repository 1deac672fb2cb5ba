"""The settings of `CertifiedSearch`, as far as its certificate depends on them."""

from typing import ClassVar

from rademacher._jobs.certify import ModelSettings
from rademacher._jobs.settings import Count


class FitSettings(ModelSettings, frozen=True, kw_only=True):
    job: ClassVar[str] = "fit"
    advice: ClassVar[str] = (
        "More rows would help, as would features that say more, or a narrower range."
    )

    random_state: Count
    trained: Count

    def taken_on_trust(self) -> dict[str, str]:
        return {
            "search": "The model was chosen and fitted without the held-out rows, or with "
            "unlabeled rows, its reference model was. The search is not run again, so this rests "
            "on its maker's word."
        }
