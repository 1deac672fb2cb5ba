"""A tree keeps a count of the training rows in each leaf, and cuts midway between two of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, gammainc
from scipy.stats import binom

from rademacher._audit.features import cells_at
from rademacher._audit.forests import refuse_bootstrap_rows
from rademacher._audit.overlap import SIGNIFICANCE, LeakError
from rademacher._audit.rows import Rows
from rademacher._sample.sparse import is_sparse

# For one tree: each row's leaf, and each leaf's count of training rows.
Leaves = tuple[NDArray[np.intp], NDArray[np.int64]]

_MOST_TREES, _ENOUGH_NODES, _MOST_COLUMNS = 30, 10_000, 32
# Rows times trees.
_ENOUGH_WORK = 100_000


def trees_of(model: Any) -> list[Any]:
    """Return the first few of scikit-learn's own trees, if they read the model's own columns."""
    fields = getattr(model, "__dict__", {})
    if "tree_" in fields:
        return [model.tree_]
    members = [] if "estimators_features_" in fields else fields.get("estimators_", [])
    members = members.ravel() if isinstance(members, np.ndarray) else members
    trees = [one.tree_ for one in members[:_MOST_TREES] if hasattr(one, "tree_")]
    before = np.cumsum([0] + [tree.node_count for tree in trees])
    return trees[: np.count_nonzero(before < _ENOUGH_NODES)]


def refuse_in_trees(model: Any, X: Any, rows: Rows) -> None:
    trees = trees_of(model)[: 1 + _ENOUGH_WORK // rows.n]
    with np.errstate(over="ignore"):
        X = X.astype(np.float32) if is_sparse(X) else np.asarray(X, dtype=np.float32)
    if X.ndim != 2 or X.shape[1] != trees[0].n_features:
        return
    if is_sparse(X):
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    leaves = [
        (tree.apply(X), np.where(tree.children_left < 0, tree.n_node_samples, 0)) for tree in trees
    ]
    # A tree that saw only some of the training rows gives no upper limit on a leaf's count.
    whole = not getattr(model, "bootstrap", False) and getattr(model, "subsample", 1) == 1
    refuse_leaf_counts(leaves, rows, whole=whole)
    _refuse_midpoints(trees, X, rows)
    if getattr(model, "bootstrap", False) and hasattr(model, "classes_"):
        refuse_bootstrap_rows(model, X, rows)


def refuse_leaf_counts(trees: list[Leaves], rows: Rows, *, whole: bool = False) -> None:
    """Refuse counts that are all at least, or all at most, the leaves' counts in training."""
    tables = []
    for leaf, counts in trees:
        held, trained = np.bincount(leaf, minlength=len(counts)), max(counts.sum(), 1)
        # Leaves of several trees that hold the same rows are one piece of evidence.
        marks = np.zeros(len(counts), np.uint64)
        np.add.at(marks, leaf, rows.digests)
        tables.append([part[counts > 0] for part in (marks, held, counts, counts / trained)])
    if not tables:
        return
    marks, held, counts, shares = map(np.concatenate, zip(*tables, strict=True))
    once = np.union1d(np.flatnonzero(held == 0), np.unique(marks, return_index=True)[1])
    # Leaves that are whole classes have the counts that a stratified split gives them.
    if len(once) <= len(rows.classes):
        return
    chances: Any
    if (held == counts).all():
        chances, how = binom.pmf(counts, rows.n, shares), "exactly"
    elif (held >= counts).all():
        chances, how = bdtrc(counts - 1, rows.n, shares), "at least"
    elif whole and (held <= counts).all():
        chances, how = bdtr(np.minimum(counts, rows.n), rows.n, shares), "at most"
    else:
        return
    # Squared, as the leaves of different trees are not quite independent.
    if np.log(chances[once] + 1e-300).sum() < np.log(SIGNIFICANCE) * min(len(trees), 2):
        raise LeakError(
            f"each of {len(counts):,} leaves of the model holds {how} as many of these rows as it "
            "held in training, which new rows would not do."
        )


def _refuse_midpoints(trees: list[Any], X: Any, rows: Rows) -> None:
    """Refuse rows if many thresholds lie exactly midway between the two nearest of them."""
    cuts = np.hstack([_cuts(tree, X) for tree in trees])
    feature, threshold, below, above = np.unique(cuts, axis=1)
    exact = below / 2 + above / 2 == threshold
    if np.count_nonzero(exact) < 3:
        return
    chances = np.ones(len(feature))
    used, uses = np.unique(feature, return_counts=True)
    for column in used[np.argsort(-uses, kind="stable")[:_MOST_COLUMNS]]:
        steps = np.diff(np.sort(cells_at(X, slice(None), np.array([int(column)]))[:, 0]))
        # Values on a coarse grid often lie so by chance.
        if np.mean(steps > 0) >= 0.9:
            own = (feature == column) & np.isfinite(above - below)
            chances[own] = 2 * steps[steps > 0].min() / (above - below)[own]
    telling = chances < 0.01
    hits = len(np.unique(threshold[exact & telling]))
    # Where rows repeat one another, some repeat a training row too. Then most of them must.
    share = min(rows.n / max(tree.n_node_samples[0] for tree in trees) / 2, 1)
    least = max(3, 0.5 * share**2 * len(feature) if rows.duplicates else 0)
    if hits >= least and gammainc(hits, chances[telling].sum()) < SIGNIFICANCE / 100:
        raise LeakError(
            f"{hits:,} of the model's thresholds lie exactly midway between two of these rows."
        )


def _cuts(tree: Any, X: Any) -> NDArray[np.float64]:
    """Return each split's column and threshold, and the nearest values that reach it."""
    splits = np.flatnonzero(tree.children_left >= 0)
    left, right = tree.children_left[splits], tree.children_right[splits]
    column, sign = np.zeros(tree.node_count, np.intp), np.ones(tree.node_count)
    column[left], column[right], sign[right] = tree.feature[splits], tree.feature[splits], -1
    paths = tree.decision_path(X).tocoo()
    nearest = np.full(tree.node_count, -np.inf)
    np.fmax.at(nearest, paths.col, sign[paths.col] * np.ravel(X[paths.row, column[paths.col]]))
    cuts = np.stack([column[left], tree.threshold[splits], nearest[left], -nearest[right]])
    return cuts[:, np.isfinite(cuts).all(axis=0)]
