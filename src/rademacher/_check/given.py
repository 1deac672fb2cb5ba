"""What the person who checks a certificate supplies."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rademacher._certificate.record import Certificate

Rerun: TypeAlias = Callable[[], Certificate]


@dataclass(frozen=True, slots=True)
class Given:
    data: Sequence[Any]
    model: Any
    # The job's other inputs that no file of settings can hold, by keyword: groups, loss, gold...
    inputs: Mapping[str, Any]
    # Options for reading files.
    reading: Mapping[str, Any]

    @property
    def in_files(self) -> bool:
        return bool(self.data) and all(isinstance(item, str | os.PathLike) for item in self.data)
