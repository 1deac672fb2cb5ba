"""What the settings of all jobs share."""

from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

Range = tuple[float, float]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A job's keywords, other than its data. The certificate saves them, and `check` reads them.

    A certificate can come from anyone, so no field may name a file, a module or a function. The
    module of the same name in `_check.reruns` runs the job again.
    """

    job: ClassVar[str]
    # The topics of the premises that every certificate of this job has.
    premises: ClassVar[tuple[str, ...]] = ("independence", "settings")
    # What a reader is told of a vacuous bound.
    advice: ClassVar[str] = "More rows would help."
    # Whether the headline must be about the leaderboard's best observed value.
    quotes_the_best: ClassVar[bool] = True

    delta: float = 0.05
    independent: bool = False

    @property
    def varies_by_machine(self) -> bool:
        """Whether the steps' inputs rest on an iterative fit, and so come out a little apart."""
        return False

    def taken_on_trust(self) -> dict[str, str]:
        """Return by topic what even a check with the data cannot verify, beside the premises."""
        return {}

    def candidates(self, shown: int) -> int:
        """Return how many candidates a leaderboard that shows so many has to pay for."""
        return getattr(self, "tried", None) or shown

    def keywords(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)
