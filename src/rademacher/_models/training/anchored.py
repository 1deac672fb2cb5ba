"""The default method on training rows: the smoothing bound, at the best of a few splits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from rademacher._audit.repeats import originals
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked
from rademacher._errors import InputError
from rademacher._models.holdout import COPIES_NOTE, COPIES_PART, weaken_for_copies
from rademacher._models.outcome import Outcome
from rademacher._models.training.anchor import recipe_of
from rademacher._models.training.evidence import Evidence
from rademacher._models.training.kernel import Machine, kernel_evidence
from rademacher._models.training.linear import linear_evidence
from rademacher._models.training.matrices import cells
from rademacher._models.training.reading import Reading
from rademacher._models.training.smoothing import Smoothing, best_smoothing
from rademacher._models.training.split import Split, may_hold_copies, split_rows
from rademacher._models.training.stumps import Vote, stump_evidence
from rademacher._progress import track
from rademacher._sample.sample import MemorySample
from rademacher.bounds._kl import kl_upper

Route: TypeAlias = Callable[[Split], Evidence]

# From the middle outward. The far ones serve only where so few rows leave a nearer part empty.
_SPLITS = tuple(sorted(range(-8, 9), key=abs))


def anchored(
    derivation: Derivation, reading: Reading, sample: MemorySample, observed: float, settings: Any
) -> Outcome:
    found = _search(reading, sample, settings)
    best = found.point
    limit, n = best.derive(derivation, settings["rng"]), best.inputs["n"]
    top = max(min(limit.value, 1.0), observed)
    if may_hold_copies(sample, settings):
        again = _attempt(reading, sample, settings, [found.route], found.index, originals(sample))
        limit = weaken_for_copies(derivation, limit, 1.0 if again is None else again.limit)
    for_copies = max(min(limit.value, 1.0) - top, 0)
    smoothed = min(max(best.smoothed_error(), observed), top)
    # Only to show where the slack goes. This figure is no claim, so it spends no delta.
    unfitted = min(kl_upper(smoothed, n, delta=settings["delta"]), top)
    return Outcome(
        limit=limit,
        parts=[
            ("Rows near the model's boundary", smoothed - observed),
            (f"Chance in a sample of {n:,} {sample.unit}", unfitted - smoothed),
            ("Having been fitted and tuned on these rows", top - unfitted),
            *[(COPIES_PART, for_copies)] * (for_copies > 0),
        ],
        premises=[
            checked(
                "prices", "What was read from the model, tuned constants included, is paid for."
            )
        ],
        notes=[
            f"{sample.n - n:,} {sample.unit}, drawn at random, shaped the prior, and the other "
            f"{n:,} give the bound. It is about the model that was fitted on all of them.",
            *[COPIES_NOTE] * (for_copies > 0),
        ],
        warnings=reading.price_warnings(sum(choice.nats for choice in best.anchor_choices), n),
    )


@dataclass(frozen=True, slots=True)
class _Attempt:
    limit: float
    point: Smoothing
    route: Route
    index: int


def _attempt(
    reading: Reading,
    sample: MemorySample,
    settings: Any,
    routes: list[Route],
    index: int,
    among: Any = None,
) -> _Attempt | None:
    """Return the best of `routes` on one split, or None if that split has an empty part."""
    delta, classes = settings["delta"], reading.contest.classes
    split = split_rows(sample, reading.labels, classes, settings["rng"], index, among)
    if split is None:
        return None
    found = []
    for route in routes:
        evidence = route(split)
        point = best_smoothing(
            replace(evidence, choices=(reading.kind(), *evidence.choices)), delta
        )
        found.append(_Attempt(point.derive(Derivation(delta)).value, point, route, index))
    return min(found, key=lambda attempt: attempt.limit)


def _search(reading: Reading, sample: MemorySample, settings: Any) -> _Attempt:
    """Start from the middle split, and move outward for as long as that helps."""
    routes, splits, affordable = _plan(reading)
    best, tried = None, 0
    for index in track(splits, "Trying splits", affordable):
        promising = best is None or tried < 3 or abs(index - best.index) == 1
        attempt = _attempt(reading, sample, settings, routes, index) if promising else None
        if attempt is not None:
            best = attempt if best is None or attempt.limit < best.limit else best
            routes, tried = [attempt.route], tried + 1
        if tried == affordable:
            break
    if best is None:
        raise InputError(f"{sample.n} {sample.unit} are too few to split. Give more.")
    return best


def _plan(reading: Reading) -> tuple[list[Route], tuple[int, ...], int]:
    """Return the ways to weigh a split, the splits in order, and how many are worth their time."""
    body, rows = reading.body, len(reading.labels)
    if isinstance(body, Vote):
        routes = [partial(stump_evidence, body, fineness=fineness) for fineness in (-1, 0, 2)]
        return list(routes), tuple(index - 3 for index in _SPLITS), 3
    recipe = recipe_of(reading.steps)
    if isinstance(body, Machine):
        return [partial(kernel_evidence, body, recipe)], _SPLITS, 4 if rows < 8000 else 1
    size = (
        cells(body[0].numbers) + cells(body[0].tokens) + 10 * rows
    ) * reading.contest.outputs**0.5
    attempts = 5 if size < 5e5 else 3 if size < 2e6 else 1
    # Many classes mean many weights, which a larger first part pins down better.
    splits = tuple(index + (reading.contest.classes > 2) for index in _SPLITS)
    return [partial(linear_evidence, design, recipe) for design in body], splits, attempts
