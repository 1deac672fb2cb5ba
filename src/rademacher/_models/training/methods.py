"""From a fitted model and its own training rows to a claim, by the method that was asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rademacher._audit.audit import Audit, Mask
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked, declared
from rademacher._certificate.record import Claim
from rademacher._evaluation.labels import Labelled
from rademacher._evaluation.remarks import NATURAL_SHARES, class_shares
from rademacher._jobs.certify import CertifySettings
from rademacher._metrics.outcomes import Outcomes
from rademacher._models.training.margin import margin_method
from rademacher._models.training.outcome import Outcome
from rademacher._models.training.pac_bayes import PacBayes
from rademacher._models.training.parsed import ParsedModel, parse_model
from rademacher._models.training.radii import named_method
from rademacher._sample.sample import MemorySample
from rademacher.bounds._arithmetic import WEAKEN

_PREMISES = (
    NATURAL_SHARES,
    declared(
        "unseen",
        "No feature was picked, built or scaled, and no row dropped or added, by looking at "
        "these rows, other than by steps inside the model's own pipeline.",
        prominent=True,
    ),
    declared(
        "columns", "The columns, their order and their types were fixed before seeing the rows."
    ),
)


def claim_from_training_rows(
    model: Any,
    sample: MemorySample,
    predicted: NDArray[Any],
    settings: CertifySettings,
    audited: Audit,
    *,
    subject: str,
) -> tuple[Derivation, Claim, Outcome]:
    """Return the steps, the claim, and the parts, premises, notes and warnings that go with it."""

    def state(derivation: Derivation, among: Mask | None) -> tuple[Derivation, Claim, Outcome]:
        outcome = _with_mismatches(derivation, method(derivation, among), parsed)
        claim = derivation.state(
            outcome.limit,
            subject=subject,
            metric="error" if outcome.quantity == "error rate" else "mean",
            quantity=outcome.quantity,
            observed=outcome.observed,
            condition=class_shares(rows, Labelled(rows, tuple(parsed.steps[-1].classes_.tolist()))),
            n=sample.n,
            value_range=(0.0, outcome.highest),
        )
        return derivation, claim, replace(outcome, premises=[*_PREMISES, *outcome.premises])

    # Threads would reorder the sums in the prior model's solver, and with them the last digits.
    with threadpool_limits(1):
        parsed = parse_model(model, sample, predicted)
        rows = Outcomes(sample.y, true=parsed.labels)
        method: Callable[[Derivation, Mask | None], Outcome]
        if settings.method == "auto":
            method = PacBayes(parsed, settings, audited.originals).derive
        else:
            textbook = margin_method if settings.method == "margin" else named_method
            method = partial(textbook, parsed, settings)
        return state(audited.derivation(settings.delta, state), None)


def _with_mismatches(derivation: Derivation, outcome: Outcome, parsed: ParsedModel) -> Outcome:
    arithmetic = checked(
        "arithmetic",
        "The bound is on the model's weights, in exact arithmetic. Its predictions differ from "
        f"theirs on {np.count_nonzero(parsed.mismatches):,} of these rows.",
    )
    outcome = replace(outcome, premises=[arithmetic, *outcome.premises])
    if not parsed.mismatches.any() or outcome.quantity != "error rate":
        return outcome
    share = float(parsed.sample.unit_means(parsed.mismatches).mean())
    label = "Add the rows on which rounding changes the model's prediction"
    limit = derivation.apply(WEAKEN, label, bound=outcome.limit, floor=outcome.limit.value + share)
    parts = [*outcome.parts, ("Rounding in the model's own arithmetic", share)]
    return replace(outcome, limit=limit, parts=parts)
