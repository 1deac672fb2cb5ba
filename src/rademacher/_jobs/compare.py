"""The settings of `compare`, with a guarantee."""

from typing import ClassVar

from rademacher._jobs.results import ResultsSettings


class CompareSettings(ResultsSettings, frozen=True, kw_only=True):
    job: ClassVar[str] = "compare"

    # The column's name. A baseline that is a vector is data, and has to be given again.
    baseline: str | int | None = None
    baseline_value: float | None = None
    margin: float = 0.0

    def candidates(self, shown: int) -> int:
        """A baseline's column counts among those tried, but is no challenger."""
        return shown if self.tried is None else self.tried - (self.baseline is not None)
