"""The margin bound for a fitted classifier of two classes."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.derivation import Derivation, Derived
from rademacher._models.outcome import Outcome
from rademacher._models.training import binary
from rademacher._models.training.anchor import recipe_of
from rademacher._models.training.kernel import Machine
from rademacher._models.training.linear import Frame
from rademacher._models.training.matrices import row_squares
from rademacher._models.training.reading import Reading
from rademacher._models.training.split import split_rows
from rademacher._models.training.stumps import Vote
from rademacher._sample.sample import MemorySample
from rademacher.bounds._margin import MARGIN_BOUND, UNIT_BALL, margin_of
from rademacher.bounds._monte_carlo import MONTE_CARLO_UPPER
from rademacher.bounds._numbers import Floats, round_up
from rademacher.bounds._prices import INTEGER, USUAL
from rademacher.bounds._rule import Choice

_DRAWS = 200
_SIGNS_SHARE = Fraction(1, 10)
# About a seventh of the rows fit the scaler that stands in for the user's.
_SCALER_SPLIT = -2


def margin_method(
    derivation: Derivation, reading: Reading, sample: MemorySample, observed: float, settings: Any
) -> Outcome:
    seed, body = settings["rng"], reading.body
    rows, margins = binary.independent_rows(sample, seed), binary.margins_of(reading, "margin")
    if isinstance(body, Vote):
        share, choices = 1 - _SIGNS_SHARE, [reading.kind(), body.rescaling.choice]
        complexity = _stump_complexity(derivation, body, choices, sample.keys, rows, seed)
    else:
        norms, rows, row_scales = _space(reading, sample, rows, seed)
        share, choices = Fraction(1), [reading.kind(), *norms.choices]
        margins = margins / row_scales / max(norms.weights, 1e-300)
        label = "Bound the complexity of all weights of length 1"
        trace = norms.squared_rows[rows].sum()
        complexity = derivation.apply(UNIT_BALL, label, trace=trace, n=len(rows))
    price = sum(choice.nats for choice in choices)
    nats = price - math.log(settings["delta"]) - math.log(share)
    index, (ramp, spread, deviation) = _best_margin(margins[rows], complexity.value, nats)
    limit = derivation.apply(
        MARGIN_BOUND,
        "Bound the error at the best margin",
        share=share,
        choices=[*choices, INTEGER.choose("margin", index=index)],
        seed=seed,
        ramp_loss=ramp,
        complexity=complexity,
        index=index,
        n=len(rows),
    )
    aside = sample.n - len(rows)
    scales = (
        f"{aside:,} {sample.unit}, drawn at random, set the columns' scales and are not counted."
    )
    return Outcome(
        limit=limit,
        parts=[
            (f"Rows within the margin of {margin_of(index):.3g}", ramp - observed),
            ("Twice the complexity, over the margin", spread),
            ("Chance in the sample, and the price of choices", deviation),
        ],
        premises=[binary.TWO_CLASSES],
        notes=binary.group_notes(sample) + [scales] * bool(aside),
        warnings=reading.price_warnings(price, len(rows)),
    )


def _best_margin(margins: Floats, complexity: float, nats: float) -> tuple[int, list[float]]:
    """Return the index of the margin that gives the least bound, and that bound's three terms."""

    def terms(index: int) -> list[float]:
        ramp = round_up(np.clip(1 - margins / margin_of(index), 0, 1).mean(), 1)
        deviation = math.sqrt(2 * (nats + INTEGER.function(index)) / len(margins))
        return [ramp, 2 * complexity / margin_of(index), deviation]

    # A margin below twice the complexity is vacuous, and so is one far above every row's.
    lowest = math.floor(4 * math.log2(max(2 * complexity, 1e-100)))
    indices = range(lowest, lowest + 20 + 2 * len(margins).bit_length())
    best = min(indices, key=lambda index: sum(terms(index)))
    return best, terms(best)


def _space(
    reading: Reading, sample: MemorySample, rows: NDArray[np.intp], seed: int
) -> tuple[binary.Norms, NDArray[np.intp], Floats | float]:
    """Return the norms, the rows that did not shape their space, and what divides each row."""
    if isinstance(reading.body, Machine):
        return binary.norms_of(reading.body), rows, 1.0
    assert isinstance(reading.body, list)
    design, scaling = reading.body[0], recipe_of(reading.steps).scaling
    split = (
        None if scaling == "none" else split_rows(sample, reading.labels, 2, seed, _SCALER_SPLIT)
    )
    choices = (*design.choices, USUAL.choose("scaling of the columns", usual=not split, others=2))
    if split is None:
        raw = binary.norms_of(design)
        return binary.Norms(raw.weights, raw.squared_rows, choices), rows, 1.0
    frame, every = Frame(design, split, scaling), np.arange(len(sample.y))
    norm = math.hypot(*(np.linalg.norm(weights) for weights in frame.model()))
    lengths = row_squares(frame.rows(every)) + row_squares(frame.unseen(every)) + 1
    # Scales from other rows leave outliers, which would swamp the trace. Cutting every row to
    # length 1 changes no prediction.
    unit_rows = binary.Norms(norm, np.ones(len(lengths)), choices)
    return unit_rows, rows[np.isin(rows, split.second)], np.sqrt(lengths)


def _stump_complexity(
    derivation: Derivation,
    vote: Vote,
    choices: list[Choice],
    keys: Any,
    rows: NDArray[np.intp],
    seed: int,
) -> Derived:
    from rademacher._kernels.stumps import stump_suprema

    suprema = stump_suprema(vote.rescaling.rows[rows], keys=keys[rows], seed=seed, draws=_DRAWS)
    return derivation.apply(
        MONTE_CARLO_UPPER,
        "Measure the complexity of all stumps on all features",
        share=_SIGNS_SHARE,
        choices=choices,
        seed=seed,
        mean_supremum=float(suprema.mean()),
        spread_squares=len(rows),
        n=len(rows),
        draws=_DRAWS,
    )
