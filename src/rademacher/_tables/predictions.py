"""Losses from predictions that stand beside the true values."""

import numpy as np

from rademacher._errors import InputError
from rademacher._sample.cells import Column, label_keys, read_numbers, shown
from rademacher._tables.frame import Frame


def as_losses(source: str, loss: str | None) -> str:
    """Name a source so that a message about a value is plainly about its loss."""
    return (
        f"{source} (as {loss} losses, which the range must cover)"
        if loss in ("absolute", "squared")
        else source
    )


class Truth:
    """The true values in a frame, ready to charge each of its columns of predictions."""

    def __init__(self, frame: Frame, column: int, loss: str) -> None:
        self._frame, self._loss = frame, loss
        self._keys = frame.keys(column, "true value")
        if loss == "error":
            self._numbers, self._is_text = read_numbers(frame.columns[column], frame.numerals)
        else:
            self._numbers = frame.numbers(column).astype(np.float64)
            self._is_text = np.zeros(len(frame), bool)
        # Among words, "None" or "NA" is a class like any other.
        absent = np.isnan(self._numbers) & ~self._is_text
        if absent.any() and not self._is_text.any():
            place = frame.place(int(absent.argmax()), column)
            raise InputError(f"{place}: the true value is missing. Fill it in.")

    def losses(self, column: int) -> Column:
        """Return the loss of each prediction, or NaN where there is none."""
        if self._loss == "error":
            return self._errors(column)
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = np.abs(self._frame.numbers(column) - self._numbers)
            return gaps if self._loss == "absolute" else gaps**2

    def _errors(self, column: int) -> Column:
        cells = self._frame.columns[column]
        numbers, is_text = read_numbers(cells, self._frame.numerals)
        wrong, absent = numbers != self._numbers, np.isnan(numbers) & ~is_text
        if self._is_text.any():
            keys, absent = label_keys(cells)
            wrong &= keys != self._keys
        elif numbers.dtype.kind == "f":
            self._refuse_probabilities(column, numbers)
        return np.where(absent, np.nan, wrong) if absent.any() else wrong

    def _refuse_probabilities(self, column: int, numbers: Column) -> None:
        fractional = np.floor(numbers) < numbers
        if fractional.any() and not (np.floor(self._numbers) < self._numbers).any():
            row = int(fractional.argmax())
            raise InputError(
                f"{self._frame.place(row, column)}: {shown(numbers[row])} is a fraction, but the "
                "true values are classes. Give predicted classes, or use --loss absolute or "
                "--loss squared for probabilities."
            )
