"""The macro average of a metric over the classes. Proofs: docs/rules/metrics.md#average."""

import math
from collections.abc import Sequence

import numpy as np

from rademacher._metrics.metric import Budget, Limit, Metric
from rademacher._metrics.outcomes import Outcomes
from rademacher.bounds._ratio import AVERAGE


def mean_of_limits(limits: Sequence[Limit], rows: Outcomes, budget: Budget) -> Limit:
    """Average the classes' own limits, at no further cost in delta."""
    bounds = {f"class_{position}": limit.step for position, limit in enumerate(limits)}
    step = budget.derivation.apply(AVERAGE, "Average the bounds of the classes", **bounds)
    n = len(rows) if rows.group is None else len(np.unique(rows.group))
    return Limit(step, math.fsum(limit.loss for limit in limits) / len(limits), n)


def macro_limit(metric: Metric, views: Sequence[Outcomes], budget: Budget) -> Limit:
    from dataclasses import replace

    each = replace(budget, share=budget.share / len(views), label="Bound one class")
    return mean_of_limits([metric.limit(view, each) for view in views], views[0], budget)
