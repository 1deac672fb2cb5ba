"""A digest of a set of rows. It adds up over blocks, in any order."""

from dataclasses import dataclass
from typing import Self

from rademacher._sample.randomness import GOLDEN, Keys, mix


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """It tells data apart that differ by accident. It is no defence against a forger."""

    rows: int
    total: int

    @classmethod
    def of(cls, digests: Keys) -> Self:
        return cls(len(digests), int(mix(digests + GOLDEN).sum()))

    def __add__(self, other: Self) -> "Fingerprint":
        return Fingerprint(self.rows + other.rows, (self.total + other.total) % 2**64)

    def __str__(self) -> str:
        return f"rows:{self.rows}:{self.total:016x}"
