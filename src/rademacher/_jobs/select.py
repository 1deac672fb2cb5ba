"""The settings of `select`."""

from typing import ClassVar

from rademacher._jobs.results import ResultsSettings
from rademacher._jobs.settings import Count


class SelectSettings(ResultsSettings, frozen=True, kw_only=True):
    job: ClassVar[str] = "select"

    method: str
    contenders: bool
    draws: Count
