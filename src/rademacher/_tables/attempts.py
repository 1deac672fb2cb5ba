"""pass@k and pass^k of each item, from its repeated attempts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._sample.cells import Column, shown

# With a fixed number of attempts, so many items would hardly all have just one pass.
_ITEMS_TO_TELL = 10


@dataclass(frozen=True, slots=True)
class Attempts:
    """Success in at least one of `k` attempts (pass@k), or in `every` one of them (pass^k)."""

    k: int
    every: bool

    def __post_init__(self) -> None:
        if self.k < 1:
            raise InputError(f"Got {self}; the number of attempts must be at least 1.")

    def __str__(self) -> str:
        return f"pass{'^' if self.every else '@'}{self.k}"

    def estimate(self, passed: NDArray[Any], made: NDArray[Any]) -> NDArray[np.float64]:
        """Return the share of the sets of `k` of the attempts made that succeed.

        Each set is `k` independent attempts, so the share is unbiased.
        """
        alike = passed if self.every else made - passed
        all_alike = np.ones(made.shape)
        for drawn in range(self.k):
            all_alike *= np.maximum(alike - drawn, 0) / (made - drawn)
        return all_alike if self.every else 1 - all_alike

    def note(self) -> str:
        which = "all" if self.every else "at least one"
        return (
            f"Each score is {self}: the chance that {which} of {self.k:,} independent attempts "
            "at the item would pass, estimated without bias from its repeats."
        )


def refuse_retries(source: str, made: NDArray[Any], totals: NDArray[Any], names: Column) -> None:
    """Refuse attempts that stop at an item's first 1, or its first 0, which biases their mean.

    `made` counts the attempts, and `totals` adds up their values, by item and candidate.
    """
    early = (made > 0) & (made < made.max(axis=0))
    for hits in (totals, made - totals):
        stops = np.where(early, hits == 1, ~(hits > 1)).all(axis=0)
        telling = np.minimum(early.sum(axis=0), (made > 1).sum(axis=0)) >= _ITEMS_TO_TELL
        if (stops & telling).any():
            raise InputError(
                f"{source}: candidate {shown(names[(stops & telling).argmax()])} seems to have "
                "been retried until it passed, or failed, so the mean of its attempts is biased. "
                "Give each item the same number of attempts, or keep only each item's first."
            )
