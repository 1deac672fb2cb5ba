"""From a fitted model and its own training rows to a limit, by the method that was asked for."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked, declared
from rademacher._models.fitted import class_positions
from rademacher._models.outcome import Outcome
from rademacher._models.sample import Sample
from rademacher._models.training.anchored import anchored
from rademacher._models.training.classical import margin_method, named_method
from rademacher._models.training.reading import read_model


def on_training_rows(
    derivation: Derivation,
    model: Any,
    sample: Sample,
    predicted: NDArray[Any],
    settings: dict[str, Any],
) -> Outcome:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
        reading = read_model(model, sample, predicted)
    wrong = class_positions(predicted, model.classes_) != reading.labels
    observed = float(np.mean(sample.unit_means(wrong)))
    methods = {"auto": anchored, "margin": margin_method}
    run = methods.get(settings["method"], named_method)
    outcome = run(derivation, reading, sample, observed, settings)
    premises = [
        declared(
            "No feature was picked, built or scaled, and no row dropped or added, by looking at "
            "these rows, other than by steps inside the model's own pipeline.",
            prominent=True,
        ),
        checked("The model's predictions on these rows are those of the weights that are bounded."),
    ]
    return replace(outcome, premises=[*premises, *outcome.premises])
