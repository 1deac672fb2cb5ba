"""LightGBM's estimators, boosters and model files."""

import re
from pathlib import Path
from typing import Any

from rademacher._models.kinds import Booster

SIGNATURE = re.compile(rb"tree\r?\nversion=")
TYPES = {
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
}


def load(path: Path) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=path.read_text(encoding="utf-8"))


def adapt(model: Any) -> Any:
    if hasattr(model, "fit"):
        return model
    binary = "\nobjective=binary" in model.model_to_string(num_iteration=1)
    per_round, names = model.num_model_per_iteration(), model.feature_name()
    return Booster(
        model,
        "LightGBM booster",
        model.predict,
        classes=2 if binary else per_round if per_round > 1 else 0,
        width=len(names),
        features=None if names[0] == "Column_0" else names,
    )


def learnt(model: Any) -> Any:
    booster = getattr(model, "booster_", model)
    # The settings follow the trees. A bare booster's classes are their numbers.
    trees = booster.model_to_string().partition("\nend of trees")[0]
    labels = list(getattr(model, "classes_", ()))
    renamed = labels if labels != list(range(len(labels))) else None
    return [trees, booster.pandas_categorical or None, renamed]


def categories(model: Any) -> dict[str, list[Any]]:
    booster = getattr(model, "booster_", model)
    text, known = booster.model_to_string(num_iteration=1), booster.pandas_categorical or []
    listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", text, re.MULTILINE)
    names = [booster.feature_name()[int(at)] for at in listed[1].split(",")] if listed else []
    # LightGBM does not record which columns held ordered categories.
    return dict(zip(names, known, strict=True)) if len(names) == len(known) else {}
