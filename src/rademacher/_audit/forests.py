"""A grown tree is right on its bootstrap sample, which leaves a pattern in a forest's votes."""

from typing import Any

import numpy as np

from rademacher._audit import overlap
from rademacher._audit.features import some_distinct
from rademacher._audit.rows import Rows

_EXAMINED, _MOST_TELLING, _MOST_TREES, _MOST_TRAINED = 1024, 64, 100, 200_000


def refuse_bootstrap_rows(forest: Any, X: Any, rows: Rows) -> None:
    """Refuse if, row after row, there is a training row that no dissenting tree was fitted on.

    `X` is in single precision. Unlike the thresholds, this tells on rounded features too.
    """
    trees = [estimator.tree_ for estimator in forest.estimators_[:_MOST_TREES]]
    # A bootstrap sample holds 63% of the rows.
    trained = round(trees[0].n_node_samples[0] / 0.63)
    chance = overlap.chance_from_own_twins(rows.digests, trained)
    if trained > _MOST_TRAINED or chance > 0.6:
        return
    picked = some_distinct(rows.digests, _EXAMINED)
    part, labels = X[picked], rows.sample.block.labels
    votes = np.array([tree.value[:, 0].take(tree.apply(part), 0).argmax(axis=1) for tree in trees])
    winners = np.array([np.bincount(column).argmax() for column in votes.T])
    # A forest is right on its own rows, so most honest holdouts are spared the rest.
    if labels is not None and np.mean(forest.classes_[winners] == labels[picked]) < 0.95:
        return
    samples = forest.estimators_samples_[:_MOST_TREES]
    in_bag = np.zeros((len(trees), max(sample.max() for sample in samples) + 1), dtype=bool)
    for marks, sample in zip(in_bag, samples, strict=True):
        marks[sample] = True
    dissent, (bags, counts) = votes != winners, np.unique(in_bag.mean(axis=0), return_counts=True)
    # With enough dissent, no training row would fit the pattern by chance.
    by_chance = (1 - bags) ** dissent.sum(axis=0)[:, None] @ counts
    telling = np.flatnonzero(by_chance < 0.01)[:_MOST_TELLING]
    seen = np.array([not in_bag[dissent[:, row]].any(axis=0).all() for row in telling], dtype=bool)
    what = "a training row, to judge by the forest's votes on them"
    overlap.judge(rows.digests[picked[telling]], seen, what, max(chance, 0.05), trained)
