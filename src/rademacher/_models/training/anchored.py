"""The default method on training rows: the smoothing bound, at the best of a few splits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked
from rademacher._errors import InputError
from rademacher._models.outcome import Outcome
from rademacher._models.sample import Sample
from rademacher._models.training.anchor import recipe_of
from rademacher._models.training.evidence import Evidence
from rademacher._models.training.kernel import Machine, kernel_evidence
from rademacher._models.training.linear import linear_evidence
from rademacher._models.training.matrices import cells
from rademacher._models.training.reading import Reading
from rademacher._models.training.smoothing import Smoothing, best_smoothing
from rademacher._models.training.split import Split, split_rows
from rademacher._models.training.stumps import Vote, stump_evidence
from rademacher._progress import track
from rademacher.bounds._kl import kl_upper

# From the middle outward. The far ones serve only where so few rows leave a nearer part empty.
_SPLITS = tuple(sorted(range(-8, 9), key=abs))


def anchored(
    derivation: Derivation, reading: Reading, sample: Sample, observed: float, settings: Any
) -> Outcome:
    delta, seed = settings["delta"], settings["rng"]
    best = _search(reading, sample, delta, seed)
    limit, n = best.derive(derivation, seed), best.inputs["n"]
    top = max(min(limit.value, 1.0), observed)
    smoothed = min(max(best.smoothed_error(), observed), top)
    # Only to show where the slack goes. This figure is no claim, so it spends no delta.
    unfitted = min(kl_upper(smoothed, n, delta=delta), top)
    return Outcome(
        limit=limit,
        parts=[
            ("Rows near the model's boundary", smoothed - observed),
            (f"Chance in a sample of {n:,} {sample.unit}", unfitted - smoothed),
            ("Having been fitted and tuned on these rows", top - unfitted),
        ],
        premises=[checked("What was read from the model, tuned constants included, is paid for.")],
        notes=[
            f"{sample.n - n:,} {sample.unit}, drawn at random, shaped the prior, and the other "
            f"{n:,} give the bound. It is about the model that was fitted on all of them."
        ],
        warnings=reading.price_warnings(sum(choice.nats for choice in best.anchor_choices), n),
    )


def _search(reading: Reading, sample: Sample, delta: float, seed: int) -> Smoothing:
    """Start from the middle split, and move outward for as long as that helps."""
    routes, splits, attempts = _plan(reading)
    limits: dict[int, float] = {}
    best = None
    for index in track(splits, "Trying splits", attempts):
        neighbour = index - 1 if index > splits[0] else index + 1
        promising = len(limits) < 3 or limits.get(neighbour) == min(limits.values())
        if len(limits) == attempts or not promising:
            continue
        split = split_rows(sample, reading.labels, reading.contest.classes, seed, index)
        if split is None:
            continue
        found = []
        for route in routes:
            evidence = route(split)
            evidence = replace(evidence, choices=(reading.kind(), *evidence.choices))
            point = best_smoothing(evidence, delta)
            found.append((point.derive(Derivation(delta)).value, point, route))
        limit, point, route = min(found, key=lambda entry: entry[0])
        best = point if not limits or limit < min(limits.values()) else best
        limits[index], routes = limit, [route]
    if best is None:
        raise InputError(f"{sample.n} {sample.unit} are too few to split. Give more.")
    return best


def _plan(reading: Reading) -> tuple[list[Callable[[Split], Evidence]], tuple[int, ...], int]:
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
