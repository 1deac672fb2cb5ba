"""What histogram boosting, LightGBM and XGBoost keep of their training rows."""

from typing import Any

import numpy as np
import pandas as pd

from rademacher._audit import overlap
from rademacher._audit.features import cells_at
from rademacher._audit.rows import Rows, has_twin
from rademacher._audit.trees import refuse_leaf_counts

_ROUNDS, _MOST_COLUMNS = 20, 32


def refuse_in_histogram_boosting(model: Any, X: Any, rows: Rows) -> None:
    """Tell the first tree's leaves apart by their values, as the model has no `apply`."""
    if not hasattr(model, "staged_decision_function"):
        return
    nodes = model._predictors[0][0].nodes
    nodes = nodes[nodes["is_leaf"] == 1]
    scores = next(model.staged_decision_function(X)).reshape(X.shape[0], -1)[:, 0]
    # Leaves of one class alone differ only by rounding, and are taken as one.
    own = (model._baseline_prediction[0, 0] + nodes["value"]).round(9)
    values, leaf = np.unique(own, return_inverse=True)
    counts = np.bincount(leaf, nodes["count"]).astype(np.int64)
    refuse_leaf_counts([(np.searchsorted((values[1:] + values[:-1]) / 2, scores), counts)], rows)


def refuse_in_lightgbm(model: Any, X: Any, rows: Rows) -> None:
    def counts(node: dict[str, Any]) -> list[tuple[int, int]]:
        if "left_child" in node:
            return counts(node["left_child"]) + counts(node["right_child"])
        return [(node.get("leaf_index", 0), node.get("leaf_count", 1))]

    booster = getattr(model, "booster_", model)
    rounds = -(-_ROUNDS // booster.num_model_per_iteration())
    leaves = booster.predict(X, pred_leaf=True, num_iteration=rounds).reshape(rows.n, -1)
    trees = booster.dump_model(num_iteration=rounds)["tree_info"]
    trained = [np.array(sorted(counts(tree["tree_structure"])))[:, 1] for tree in trees]
    refuse_leaf_counts(list(zip(leaves.T.astype(np.intp), trained, strict=True)), rows)


def refuse_in_xgboost(model: Any, X: Any, rows: Rows) -> None:
    from xgboost import DMatrix

    booster = model.get_booster() if hasattr(model, "get_booster") else model
    booster = booster[: min(_ROUNDS, booster.num_boosted_rounds())]
    nodes, matrix = booster.trees_to_dataframe(), DMatrix(X, enable_categorical=True)
    leaves = booster[:1].predict(matrix, pred_leaf=True, validate_features=False)
    # Without weights, a leaf's cover in the first tree is its count times a constant.
    first = nodes.query("Tree == 0 and Feature == 'Leaf'")
    cover = np.bincount(first["Node"], first["Cover"])
    trained = np.rint(cover / cover.sum() * rows.n).astype(np.int64)
    refuse_leaf_counts([(leaves.reshape(rows.n, -1)[:, 0].astype(np.intp), trained)], rows)
    names = booster.feature_names or [f"f{at}" for at in range(booster.num_features())]
    _refuse_own_thresholds(nodes.dropna(subset="Split"), names, X, rows)


def _refuse_own_thresholds(splits: pd.DataFrame, names: list[str], X: Any, rows: Rows) -> None:
    """XGBoost cuts at values that it was trained on. New rows have those only as often as ties."""
    hits, ties = [], []
    for name, own in list(splits.groupby("Feature")["Split"])[:_MOST_COLUMNS]:
        column = cells_at(X, slice(None), np.array([names.index(str(name))])).astype(np.float32)
        if (tied := has_twin(column.ravel().view(np.uint32).astype(np.uint64)).mean()) < 0.2:
            hits += np.isin(own.unique().astype(np.float32), column).tolist()
            ties += [tied] * own.nunique()
    if hits and not overlap.is_by_chance(sum(hits), len(hits), float(np.mean(ties)), rows.n):
        raise overlap.LeakError(
            f"{sum(hits):,} of the model's {len(hits):,} thresholds are values in these rows."
        )
