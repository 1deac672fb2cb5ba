"""One model's run on one task, whichever tool logged it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rademacher._files.logs.documents import MAX_JSON_VALUES, MAX_METRICS, check_count

ItemId: TypeAlias = int | str

# The harness's own name for the absence of a filter. Inspect has no filters.
NO_FILTER = "none"
# The fingerprint of an item that was planned, but never logged.
UNKNOWN_CONTENT = 0

_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


@dataclass(frozen=True, slots=True)
class Metric:
    """One value for each sample, NaN where it was not scored."""

    values: NDArray[np.float64]
    higher_is_better: bool | None = None
    # Whether that is only the usual meaning of the values, which the user may overrule.
    presumed: bool = False
    # Whether the scorer can give partial credit, even if it never did here.
    graded: bool = False
    # The figure that the tool printed for the whole run.
    reported: float | None = None
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Samples:
    """What a run was meant to answer, one entry for each item and epoch, and how it scored."""

    ids: Sequence[ItemId]
    contents: NDArray[np.uint64]
    metrics: Mapping[str, Metric]
    # Why each of the other metrics is not one number per item.
    unusable: Mapping[str, str] = field(default_factory=dict)
    # The field that tells which items share a source, and its value for each sample that has it.
    group_field: str | None = None
    groups: Sequence[str | None] = ()
    # Why samples lack scores, where the log says.
    trouble: str | None = None
    # How many items the dataset has, where the log says.
    dataset_size: int | None = None


# Returns a run's samples under each of its filters.
Reader: TypeAlias = Callable[[], Mapping[str, Samples]]


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    path: Path
    model: str
    task: str
    # Other names that choose this task: the groups that hold it, or its name without a package.
    aliases: frozenset[str]
    # Sorts the runs of one model in order of time.
    time: str
    # What could make two runs of a model different candidates, most telling first.
    settings: Mapping[str, str]
    # Called only if the run is chosen. None where there is no samples file.
    read: Reader | None


def as_number(value: Any) -> float:
    """Return a score as a number, NaN for none. Raise ValueError, with the reason, for the rest."""
    if isinstance(value, str):
        value = _WORDS.get(value.lower(), value)
    if value is None:
        return math.nan
    if isinstance(value, list | dict):
        raise ValueError("each item holds several values")
    try:
        return float(value)
    except (ValueError, OverflowError):
        raise ValueError(f"the value {str(value)[:40]!r} is not a number") from None


def group_label(fields: Any, name: str | None) -> str | None:
    value = fields.get(name) if name and isinstance(fields, dict) else None
    return None if value is None else repr(value)


class Columns:
    """Collects the metrics of a run, which need not be the same on every sample."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns: dict[str, tuple[list[int], list[float]]] = {}
        self.unusable: dict[str, str] = {}

    def add(self, metric: str, row: int, value: Any) -> None:
        if metric not in self._columns:
            check_count(len(self._columns) + 1, MAX_METRICS, "metrics", self._path)
            self._columns[metric] = [], []
        rows, values = self._columns[metric]
        try:
            values.append(value if type(value) is float else as_number(value))
            rows.append(row)
        except ValueError as error:
            self.unusable.setdefault(metric, str(error))

    def arrays(self, n_rows: int) -> dict[str, NDArray[np.float64]]:
        """Return the metrics that are one number per item, and that scored at least one."""
        check_count(n_rows * len(self._columns), MAX_JSON_VALUES, "scores", self._path)
        arrays = {}
        for metric, (rows, values) in self._columns.items():
            if metric not in self.unusable and not all(map(math.isnan, values)):
                arrays[metric] = np.full(n_rows, np.nan)
                arrays[metric][rows] = values
        return arrays
