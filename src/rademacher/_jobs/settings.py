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

    delta: float = 0.05
    independent: bool = False

    def keywords(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)
