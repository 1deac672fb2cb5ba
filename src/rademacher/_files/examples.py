"""Labelled rows from a file, for fitting and certifying models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    X: Any
    y: Any
    groups: Any
    timed: bool
    notes: tuple[str, ...]
    reading: Mapping[str, Any]


def read_examples(path: Any, *, features: Any = None, **options: Any) -> Examples:
    import pandas as pd

    X = pd.read_csv(path)
    first = X.columns[0]
    if options.get("id") or first.endswith("id") or first in ("item", "question"):
        X = X.set_index(options.get("id") or first)
    y = X.pop(options["label"]) if options.get("label") else None
    groups = X.pop(options["group"]).to_numpy() if options.get("group") else None
    X = X.drop(columns=list(options.get("ignore", ())))
    X = X if features is None else X[list(features)]
    reading = {name: value for name, value in options.items() if value}
    return Examples(X, y, groups, False, (f"Read {len(X):,} rows.",), reading)
