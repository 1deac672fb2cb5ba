"""What the textbook bounds for two classes share: margins, norms and independent rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.premises import declared
from rademacher._errors import NotCertifiableError
from rademacher._models.training.design import Design
from rademacher._models.training.kernel import Machine
from rademacher._models.training.reading import Reading
from rademacher._sample.sample import MemorySample
from rademacher.bounds._numbers import Floats
from rademacher.bounds._rule import Choice

TWO_CLASSES = declared("classes", "No label but the model's two classes can ever occur.")


@dataclass(frozen=True, slots=True, eq=False)
class Norms:
    """In one space, where the intercept is the weight of a feature that is always 1."""

    weights: float
    squared_rows: Floats
    # The price of that space.
    choices: tuple[Choice, ...]


def norms_of(body: Design | Machine) -> Norms:
    if isinstance(body, Design):
        return Norms(math.sqrt(body.squared_norm()), body.squared_lengths(), body.choices)
    squared = body.expansion.squared_norm(body.kernel) + body.expansion.intercept[0] ** 2
    lengths = body.kernel.diagonal(body.rescaling.rows) + 1
    return Norms(math.sqrt(squared), lengths, body.exact_price())


def margins_of(reading: Reading, method: str) -> Floats:
    if reading.contest.classes > 2:
        raise NotCertifiableError(
            f'The "{method}" method is for two classes, and this model has '
            f'{reading.contest.classes}. Use the default method, "auto".'
        )
    return reading.contest.margins(reading.scores, reading.labels)[:, 0]


def independent_rows(sample: MemorySample, seed: int) -> NDArray[np.intp]:
    """Return all rows, or one drawn at random from each group."""
    order = np.lexsort((sample.digests, sample.keys))
    sizes = sample.units[1]
    starts = np.cumsum(sizes) - sizes
    draws = sample.uniforms(seed, "row of a group")[order[starts]]
    return order[starts + (draws * sizes).astype(np.intp)]


def group_notes(sample: MemorySample) -> list[str]:
    return ["This method uses one row, drawn at random, from each group."] * sample.grouped
