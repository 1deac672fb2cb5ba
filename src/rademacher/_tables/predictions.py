"""Losses from predictions that stand beside the true values."""

import numpy as np

from rademacher._errors import InputError
from rademacher._metrics.loss import differ, distances
from rademacher._sample.cells import Column, comparable, distinct, is_empty, read_numbers, shown
from rademacher._tables.frame import Frame


def as_losses(source: str, loss: str | None) -> str:
    """Name a source so that a message about a value is plainly about its loss."""
    plain = loss in (None, "error")
    return source if plain else f"{source} (as {loss} losses, which the range must cover)"


class Truth:
    """The true values in a frame, ready to charge each of its columns of predictions."""

    def __init__(self, frame: Frame, column: int, loss: str) -> None:
        self._frame, self._loss = frame, loss
        self._truth = frame.labels(column) if loss == "error" else frame.numbers(column)
        # Among words, "None" or "NA" is a class like any other.
        self._of_words = bool(read_numbers(self._truth, frame.numerals.lenient())[1].any())
        if (absent := self._absent(self._truth)).any():
            place = frame.place(int(absent.argmax()), column)
            raise InputError(f"{place}: the true value is missing. Fill it in.")

    def losses(self, column: int) -> Column:
        """Return the loss of each prediction, or NaN where there is none."""
        if self._loss != "error":
            return distances(self._truth, self._frame.numbers(column), self._loss)
        predicted = self._frame.labels(column, self._truth)
        if not self._of_words:
            self._refuse_probabilities(column, predicted)
        wrong, absent = differ(*comparable(self._truth, predicted)), self._absent(predicted)
        return np.where(absent, np.nan, wrong) if absent.any() else wrong

    def _absent(self, cells: Column) -> Column:
        if self._of_words:
            return is_empty(cells)
        numbers, words = read_numbers(cells, self._frame.numerals.lenient())
        return np.isnan(numbers) & ~words

    def _refuse_probabilities(self, column: int, predicted: Column) -> None:
        numbers = read_numbers(predicted, self._frame.numerals.lenient())[0].astype(np.float64)
        classes = read_numbers(distinct(self._truth)[1], self._frame.numerals.lenient())[0]
        fractional = np.floor(numbers) < numbers
        if fractional.any() and not (np.floor(classes.astype(np.float64)) < classes).any():
            row = int(fractional.argmax())
            raise InputError(
                f"{self._frame.place(row, column)}: {shown(predicted[row])} is a fraction, but the "
                "true values are classes. Give predicted classes, or use --loss absolute or "
                "--loss squared for probabilities."
            )
