"""A weighted mean of the means of strata, such as a benchmark's macro average over its tasks."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from rademacher._arguments import is_number
from rademacher._certificate.derivation import Derivation
from rademacher._errors import InputError
from rademacher._metrics.hands import RANDOM_DEAL, hand_means, recorded_hands
from rademacher._metrics.means import Means
from rademacher.bounds._gaffke import Histograms
from rademacher.bounds._hands import STRATIFIED_HANDS, hand_p_values
from rademacher.bounds._numbers import Floats, round_up
from rademacher.bounds._stratified import STRATIFIED, stratified_limits, stratified_p_values


class _Tuning(Struct, frozen=True, forbid_unknown_fields=True):
    for_variance: float = 0.1
    # The rule is chosen by shape: whichever would be tighter at this variance and level.
    typical_variance: float = 0.1
    typical_level: float = 0.02


def stratum_weights(
    weights: str | Mapping[Any, float], names: Sequence[str], sizes: ArrayLike
) -> Floats:
    """Return a weight for each stratum, and make them add up to 1."""
    if isinstance(weights, str) and weights in ("equal", "size"):
        found = np.ones(len(names)) if weights == "equal" else np.asarray(sizes, dtype=np.float64)
        return found / found.sum()
    if not hasattr(weights, "items"):
        raise InputError(
            f"Got weights={weights!r:.60}; pass 'equal', 'size', or each stratum's weight by name."
        )
    given = {str(name): weight for name, weight in weights.items()}
    if unknown := sorted(given.keys() - set(names)):
        raise InputError(
            f"The weights name {unknown[0]!r:.60}, which has no rows. Correct the name."
        )
    for name in names:
        if not (is_number(given.get(name)) and given[name] >= 0):
            raise InputError(
                f"The stratum {name!r:.60} has the weight {given.get(name)!r:.30}. Give each "
                "stratum a finite weight of at least 0."
            )
    found = np.array([given[name] for name in names], dtype=np.float64)
    if not found.any():
        raise InputError("Every weight is 0. Give at least one stratum a positive weight.")
    found /= found.max()
    return found / found.sum()


def stratified_means(
    derivation: Derivation,
    losses: ArrayLike,
    strata: NDArray[np.intp],
    weights: Floats,
    uniforms: Floats,
) -> Means:
    """Each row is one independent unit, and `strata` holds its position among the `weights`."""
    tuning = derivation.tuned("strata", _Tuning())
    sizes = np.bincount(strata, minlength=len(weights))
    # In this order no sum depends on the order in which the rows came.
    parts = np.split(np.asarray(losses)[np.lexsort((uniforms, strata))], np.cumsum(sizes)[:-1])
    weighed = [(weight, part) for weight, part in zip(weights, parts, strict=True) if weight]
    mean = variance = np.zeros(parts[0].shape[1:])
    for weight, part in weighed:
        mean = mean + weight * (part.mean(axis=0, dtype=np.float64) if len(part) else 1)
        if len(part) > 1:
            variance = variance + weight**2 * part.var(axis=0, ddof=1, dtype=np.float64) / len(part)
    observed, n = np.minimum(mean, 1)[()], len(strata)
    if hands := _hands_to_deal(tuple(sizes), tuple(weights), tuning):
        values = np.sum([weight * hand_means(part, hands) for weight, part in weighed], axis=0)
        inputs = {"n": n, **recorded_hands(values)}
        return Means(STRATIFIED_HANDS, hand_p_values, inputs, observed, (RANDOM_DEAL,))
    inputs = {"mean": observed, "variance": round_up(variance), "n": n}
    inputs |= {"sizes": sizes, "weights": weights, "for_variance": tuning.for_variance}
    return Means(STRATIFIED, stratified_p_values, inputs, observed)


@lru_cache(maxsize=8)
def _hands_to_deal(sizes: tuple[int, ...], weights: tuple[float, ...], tuning: _Tuning) -> int:
    """Return the number of hands, or 0 where moments suit these sizes and weights better."""
    size, weight = np.array([pair for pair in zip(sizes, weights, strict=True) if pair[1]]).T
    hands = int(size.min())
    if hands < 2:
        return 0
    variance = tuning.typical_variance * (weight**2 / size).sum()
    spread = np.sqrt(variance * hands)
    typical = Histograms([0.5 - spread, 0.5 + spread], [hands // 2, hands - hands // 2])
    by_hands = typical.limits(tuning.typical_level) - typical.means
    by_moments = stratified_limits(
        mean=0.5,
        variance=variance,
        sizes=sizes,
        weights=weights,
        n=sum(sizes),
        for_variance=tuning.for_variance,
        delta=tuning.typical_level,
    )
    return hands if by_hands < by_moments - 0.5 else 0
