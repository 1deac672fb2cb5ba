"""True means from a judge's scores on all rows and gold labels on a random few."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray
from scipy.special import rel_entr

from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked, declared
from rademacher._errors import InputError
from rademacher._metrics.hands import RANDOM_DEAL, hand_means, recorded_hands
from rademacher._metrics.means import Means
from rademacher.bounds._hands import JUDGE, hand_p_values
from rademacher.bounds._numbers import Floats

# Gold rows that really are random are refused at most this often.
_FALSE_ALARMS = 0.01
_MOST_CUTS = 9

JUDGE_PREMISES = (
    declared(
        "gold",
        "The rows with gold labels were picked at random, whatever the judge said of them.",
        prominent=True,
    ),
    checked("gold-scores", "The judge's scores on the gold rows are like those on the others."),
    declared(
        "judge", "The judge scored every row alike, and was not tuned on these rows or labels."
    ),
    RANDOM_DEAL,
)


class _Weight(Struct, frozen=True, forbid_unknown_fields=True):
    """How much the judge counts. It follows from the numbers of rows, and never from scores."""

    most: float = 0.5
    per_share_unlabelled: float = 0.6


def judged_means(
    derivation: Derivation,
    judged: ArrayLike,
    gold: ArrayLike,
    gold_rows: NDArray[np.intp],
    uniforms: Floats,
) -> Means:
    """`gold` holds the true losses of the rows of `judged` that `gold_rows` points to.

    Where most rows have gold labels the judge can add little, and is not used.
    """
    judged, n = np.asarray(judged), len(gold_rows)
    order = np.argsort(uniforms[gold_rows])
    others = np.delete(np.arange(len(judged)), gold_rows)
    values = np.asarray(gold, dtype=np.float64)[order]
    observed, weight = values.mean(axis=0), 0.0
    if len(others) >= n:
        # The judge's mean over a small hand is noisy too, so it gets less weight.
        tuning = derivation.tuned("judge", _Weight())
        weight = min(tuning.most, tuning.per_share_unlabelled * len(others) / len(judged))
        on_gold, rest = judged[gold_rows[order]], judged[others[np.argsort(uniforms[others])]]
        observed += weight * (hand_means(rest, 1) - hand_means(on_gold, 1))[0]
        values = (values + weight * (1 + hand_means(rest, n) - on_gold)) / (1 + 2 * weight)
    inputs = {"n": n, "reach": weight, **recorded_hands(values)}
    return Means(JUDGE, hand_p_values, inputs, np.clip(observed, 0, 1), JUDGE_PREMISES)


def refuse_unlike_gold(
    judged: ArrayLike, gold_rows: NDArray[np.intp], names: Sequence[Any]
) -> None:
    """Refuse gold rows whose judged scores differ from those of all the rows beyond chance."""
    table = np.asarray(judged, dtype=np.float64).reshape(-1, len(names))
    columns = {f"scores for {name!r}": table[:, at] for at, name in enumerate(names)}
    if len(names) > 1:
        columns["gaps between the candidates"] = np.ptp(table, axis=1)
    for what, scores in columns.items():
        cuts = np.unique(scores)[:-1]
        if len(cuts) > _MOST_CUTS:
            levels = np.arange(1, _MOST_CUTS + 1) / (_MOST_CUTS + 1)
            cuts = np.unique(np.quantile(scores, levels, method="lower"))
        low = scores <= cuts[:, None]
        of_all, of_gold = low.mean(axis=1), low[:, gold_rows].mean(axis=1)
        nats = len(gold_rows) * (rel_entr(of_gold, of_all) + rel_entr(1 - of_gold, 1 - of_all))
        if len(cuts) and nats.max() > np.log(2 * len(cuts) * len(columns) / _FALSE_ALARMS):
            cut = nats.argmax()
            raise InputError(
                f"The gold rows are not a random sample of the rows. The judge's {what} split "
                f"them {of_gold[cut]:.0%} to {1 - of_gold[cut]:.0%}, where they split all the rows "
                f"{of_all[cut]:.0%} to {1 - of_all[cut]:.0%}. "
                "Labelling the judge's passes, failures or close calls voids the bound. Draw "
                "the rows to label at random, and label every one that is drawn."
            )
