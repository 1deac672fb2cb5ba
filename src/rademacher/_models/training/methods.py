"""From a fitted model and its own training rows to a limit, by the method that was asked for."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rademacher._audit.repeats import originals
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked, declared
from rademacher._models.holdout import COPIES_NOTE, COPIES_PART, weaken_for_copies
from rademacher._models.outcome import Outcome
from rademacher._models.training.anchored import anchored
from rademacher._models.training.margin import margin_method
from rademacher._models.training.radii import named_method
from rademacher._models.training.reading import read_model
from rademacher._models.training.split import may_hold_copies
from rademacher._sample.sample import MemorySample
from rademacher.bounds._arithmetic import WEAKEN


def on_training_rows(
    derivation: Derivation,
    model: Any,
    sample: MemorySample,
    predicted: NDArray[Any],
    observed: float,
    settings: dict[str, Any],
) -> Outcome:
    methods = {"auto": anchored, "margin": margin_method}
    run = methods.get(settings["method"], named_method)
    # Threads would reorder the sums in the anchor's solver, and with them the last digits.
    with threadpool_limits(1):
        reading = read_model(model, sample, predicted)
        outcome = run(derivation, reading, sample, observed, settings)
        # The default method does the same itself, on just the split that it chose.
        if run is not anchored and may_hold_copies(sample, settings):
            kept = originals(sample)
            distinct, scratch = sample.take(kept), Derivation(settings["delta"])
            reread = read_model(model, distinct, predicted[kept])
            again = run(scratch, reread, distinct, observed, settings)
            outcome = _weakened(derivation, outcome, again.limit.value)
    if reading.upsets.any() and outcome.measure is None:
        share = float(sample.unit_means(reading.upsets).mean())
        label = "Add the rows on which rounding changes the model's prediction"
        limit = derivation.apply(
            WEAKEN, label, bound=outcome.limit, floor=outcome.limit.value + share
        )
        parts = [*outcome.parts, ("Rounding in the model's own arithmetic", share)]
        outcome = replace(outcome, limit=limit, parts=parts)
    premises = [
        declared(
            "unseen",
            "No feature was picked, built or scaled, and no row dropped or added, by looking at "
            "these rows, other than by steps inside the model's own pipeline.",
            prominent=True,
        ),
        declared(
            "columns", "The columns, their order and their types were fixed before seeing the rows."
        ),
        checked(
            "arithmetic",
            "The bound is on the model's weights, in exact arithmetic. Its predictions differ from "
            f"theirs on {reading.upsets.sum():,} of these rows.",
        ),
    ]
    return replace(outcome, premises=[*premises, *outcome.premises])


def _weakened(derivation: Derivation, outcome: Outcome, floor: float) -> Outcome:
    """Quote no less than `floor`, the limit from each distinct row counted once."""
    limit = weaken_for_copies(derivation, outcome.limit, floor)
    added = limit.value - outcome.limit.value
    return replace(
        outcome,
        limit=limit,
        parts=[*outcome.parts, *[(COPIES_PART, added)] * (added > 0)],
        notes=[*outcome.notes, *[COPIES_NOTE] * (added > 0)],
    )
