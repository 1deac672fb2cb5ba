"""Per-example results of candidates: the input that `select`, `compare` and `plan` share."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._sample.groups import average_groups
from rademacher._sample.sample import Layout, Sample
from rademacher._tables.convert import as_table


@dataclass(frozen=True, slots=True, eq=False)
class Results:
    """A table whose rows are the units of a claim, with the direction in which values are good."""

    table: Sample
    higher_is_better: bool
    # How many rows were averaged into each row, where each is the mean of a group.
    group_sizes: NDArray[np.int64] | None = None

    @classmethod
    def of(
        cls, table: Sample, value_range: tuple[float, float] | None, *, higher_is_better: bool
    ) -> Self:
        """Average the table's groups, if it has any."""
        units, sizes = average_groups(table, value_range) if table.grouped else (table, None)
        return cls(units, higher_is_better, sizes)

    @property
    def grouped(self) -> bool:
        return self.group_sizes is not None


def directed_table(
    losses: Any, scores: Any, *, groups: Any, strata: Any = None
) -> tuple[Sample, bool]:
    """Return the table that was given, and whether its higher values are the better ones."""
    if (losses is None) == (scores is None):
        raise InputError(
            "Say which way is better, by passing the table as exactly one of scores= (higher is "
            "better) and losses= (lower is better). A guess could crown the worst candidate."
        )
    higher_is_better = losses is None
    data, source = (scores, "scores") if higher_is_better else (losses, "losses")
    table = as_table(data, source, groups=groups, strata=strata)
    if table.layout.higher_is_better not in (None, higher_is_better):
        right = "losses" if higher_is_better else "scores"
        raise InputError(
            f"{table.layout.source} holds {right}, but they were given as {source}, which would "
            f"crown the worst candidate. Use --{right}, or {right}=."
        )
    return table, higher_is_better


def refuse_single_row(layout: Layout, n: int, *, grouped: bool) -> None:
    """Refuse one row, which is nearly always a row of averages."""
    if n == 1 and grouped:
        raise InputError(f"All rows of {layout.source} are in one group. Give at least two groups.")
    if n == 1:
        raise InputError(
            f"{layout.source} has a single row, which looks like averages. This needs one row per "
            "example: give each candidate's result on each example."
        )
