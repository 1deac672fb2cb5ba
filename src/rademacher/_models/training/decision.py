"""How a classifier's scores decide among its classes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rademacher.bounds._numbers import Floats


@dataclass(frozen=True, slots=True)
class DecisionRule:
    """Either the class with the highest score wins, or the classes meet one-vs-one.

    Pairs are in the order (0, 1), (0, 2), ..., and a positive score favours the first of the two.
    Two classes always make one pair. Classes are named by their positions.
    """

    classes: int
    one_vs_one: bool

    @property
    def outputs(self) -> int:
        """The number of scores for each row."""
        return self.classes * (self.classes - 1) // 2 if self.one_vs_one else self.classes

    def pairs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        first, second = np.triu_indices(self.classes, 1)
        return first, second

    def pair_table(self) -> NDArray[np.intp]:
        """Return the position of the score for each two classes."""
        table = np.zeros((self.classes, self.classes), np.intp)
        table[self.pairs()] = np.arange(self.outputs)
        return table + table.T

    def pairs_among(self, known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        first, second = self.pairs()
        return known[first] & known[second]

    def rivals(self, labels: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return, for each label, all the other classes."""
        others = np.arange(self.classes - 1)
        return others + (others >= labels[:, None])

    def margins(self, scores: Floats, labels: NDArray[np.intp]) -> Floats:
        """Return each row's lead over each rival. If all are positive, its label wins."""
        rivals, own = self.rivals(labels), labels[:, None]
        if self.one_vs_one:
            return _along(scores, self.pair_table()[own, rivals]) * np.sign(rivals - own)
        return _along(scores, own) - _along(scores, rivals)

    def deviations(self, variances: Floats, labels: NDArray[np.intp]) -> Floats:
        """Return each margin's standard deviation, given independent noise on the scores."""
        rivals, own = self.rivals(labels), labels[:, None]
        variances = np.broadcast_to(variances, (len(labels), self.outputs))
        if self.one_vs_one:
            return np.sqrt(_along(variances, self.pair_table()[own, rivals]))
        return np.sqrt(_along(variances, own) + _along(variances, rivals))

    def mismatches(self, scores: Floats, predicted: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Mark the rows where a class other than the `predicted` one clearly wins by `scores`."""
        leads = self.margins(scores, np.maximum(predicted, 0))
        # A margin this small counts as an error in every bound, so its sign does not matter.
        tie = 1e-9 * np.median(np.abs(leads))
        if self.one_vs_one:
            wins = np.zeros((len(scores), self.classes), np.intp)
            for pair, (first, second) in enumerate(zip(*self.pairs(), strict=True)):
                wins[:, first] += scores[:, pair] > tie
                wins[:, second] += scores[:, pair] < -tie
            mismatch = (wins.max(axis=1) == self.classes - 1) & (wins.argmax(axis=1) != predicted)
        else:
            mismatch = leads.min(axis=1) < -tie
        return mismatch | (predicted < 0)


def _along(values: Floats, columns: NDArray[np.intp]) -> Floats:
    return np.take_along_axis(values, columns, axis=1)
