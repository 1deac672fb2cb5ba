"""A file's cells, spelt as the categories that a fitted model knows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from rademacher._models.default_features import EMPTY_TO_PANDAS
from rademacher._models.fitted import feature_names
from rademacher._sample.cells import listed, shown, tidy
from rademacher._sample.sample import MemorySample


def expected_columns(model: Any) -> dict[str, Any]:
    """Return the reader's options that give a model its columns, with text kept as written."""
    return {"features": feature_names(model), "text": list(_text_categories(model))}


def match_categories(model: Any, examples: MemorySample) -> MemorySample:
    """Return a file's examples as `pandas.read_csv` gave them to the model, and say what changed.

    Our reader strips spaces and keeps words such as None, and pandas does neither.
    """
    X, notes = examples.X, list(examples.layout.notes)
    for name, known in _text_categories(model).items():
        if name not in X.columns:
            continue
        words = {word for word in known if isinstance(word, str)}
        spelling: dict[str, Any] = {tidy(word): word for word in sorted(words)}
        if any(map(pd.isna, known)):
            spelling = dict.fromkeys(EMPTY_TO_PANDAS, np.nan) | spelling
        strange = [cell for cell in X[name].dropna().unique() if cell not in words]
        changes = {cell: spelling[cell] for cell in strange if cell in spelling}
        if changes:
            X = X.assign(**{name: X[name].astype(object).replace(changes)})
            notes.append(
                f"In column {shown(name)}, {listed(changes)} stood for the model's "
                f"{listed(changes.values())}."
            )
        if unknown := [cell for cell in strange if cell not in spelling]:
            notes.append(f"In column {shown(name)}, the model does not know {listed(unknown)}.")
    return MemorySample(
        replace(examples.layout, notes=tuple(notes)), replace(examples.block, values=X)
    )


def _text_categories(model: Any) -> dict[str, list[Any]]:
    encoded = _encoded(model, feature_names(model))
    return {name: known for name, known in encoded if any(isinstance(c, str) for c in known)}


def _encoded(step: Any, names: list[str] | None) -> Iterator[tuple[str, list[Any]]]:
    """Yield each column that reaches an encoder, with the cells that the model knows there."""
    inner = getattr(step, "best_estimator_", getattr(step, "regressor_", None))
    if names is None:
        return
    if inner is not None:
        yield from _encoded(inner, names)
    elif isinstance(step, ColumnTransformer):
        for _, part, _ in step.transformers_:
            yield from _encoded(part, feature_names(part))
    elif isinstance(step, Pipeline):
        blanks: list[Any] = []
        for _, part in step.steps:
            if not isinstance(part, SimpleImputer):
                yield from ((name, [*known, *blanks]) for name, known in _encoded(part, names))
                break
            blanks.append(part.missing_values)
    elif len(getattr(step, "categories_", ())) == len(names):
        yield from zip(names, map(list, step.categories_), strict=True)
