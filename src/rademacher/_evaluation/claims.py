"""The one way from labels and a model's outputs to claims. Proofs: docs/rules/metrics.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._audit.audit import Audit
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.record import Claim, Premise
from rademacher._errors import InputError
from rademacher._evaluation import remarks
from rademacher._evaluation.averages import are_strata, mean_of_limits, mean_of_strata
from rademacher._evaluation.labels import Labelled, labelled
from rademacher._evaluation.request import Request
from rademacher._evaluation.subgroups import Subgroups, joined_digests
from rademacher._metrics.metric import Budget, Limit, Metric, known_metrics
from rademacher._metrics.outcomes import Outcomes
from rademacher._plurals import counted
from rademacher._sample.fingerprint import Fingerprint
from rademacher._sample.sample import MemorySample

MAX_CLAIMS = 4_000


@dataclass(frozen=True, slots=True)
class Evaluation:
    """All that the claims bring to a certificate."""

    derivation: Derivation
    headline: Claim
    claims: list[Claim]
    parts: list[tuple[str, float]]
    premises: list[Premise]
    notes: list[str]
    warnings: list[str]
    fingerprints: dict[str, str]


def derive_claims(
    sample: MemorySample,
    request: Request,
    *,
    predicted: NDArray[Any] | None,
    scores: NDArray[Any] | None = None,
    by: Mapping[str, NDArray[Any]] | None = None,
    subject: str,
    delta: float,
    audited: Audit,
    seed: int | None = None,
    remedy: str = "More rows would help.",
) -> Evaluation:
    """Bound every metric, on all rows and at each level of each column of `by`, all at once.

    `scores` have a column for each class, or are those of the positive class.
    """
    request.refuse_uncovered(grouped=sample.grouped)
    given = labelled(sample, request, predicted, scores)
    columns = _subgroups(by or {}, request, given.rows)
    stating = _Stating(request, given, subject, delta, seed)
    stating.refuse_too_many(columns)
    if audited.originals is not None:
        remarks.refuse_curves_on_duplicates(request)
        # A refusal must name its row by its place among all the rows.
        stating.overall(Derivation(delta), given.rows, Fraction(1))

    def on_originals(scratch: Derivation, kept: NDArray[np.bool_]) -> None:
        rows = given.rows.take(kept)
        if rows.group is not None:
            rows = replace(rows, sizes=np.bincount(rows.group))
        stating.all(scratch, rows, [replace(one, codes=one.codes[kept]) for one in columns])

    derivation = audited.derivation(delta, on_originals)
    (headline, slack), *others = stating.all(derivation, given.rows, columns)
    claims = remarks.with_weakest_marked([claim for claim, _ in others])
    remarks.refuse_unbounded([headline, *claims])
    notes = remarks.notes(request, given, [headline, *claims])
    if sample.grouped:
        pooled = stating.overall(Derivation(delta), replace(given.rows, group=None), Fraction(1))
        notes += remarks.on_pooling(headline, pooled[0][0])
    fingerprints = {}
    if columns:
        fingerprints["subgroups"] = str(Fingerprint.of(joined_digests(sample.digests, columns)))
    return Evaluation(
        derivation=derivation,
        headline=headline,
        claims=claims,
        parts=[(f"Chance in a sample of {counted(headline.n, sample.unit[:-1])}", slack)],
        premises=remarks.premises(request, given, columns, [headline, *claims]),
        notes=notes,
        warnings=remarks.warnings([headline, *claims], sample, remedy),
        fingerprints=fingerprints,
    )


def _subgroups(by: Mapping[str, NDArray[Any]], request: Request, rows: Outcomes) -> list[Subgroups]:
    levels = request.levels or {}
    if unknown := sorted(levels.keys() - by.keys()):
        raise InputError(f"Levels were declared for {unknown[0]!r}. Give that column in by= too.")
    columns = [Subgroups.of(name, by[name], levels.get(name)) for name in sorted(by)]
    for column in columns:
        column.refuse_undeclared(rows, anytime=request.anytime)
    return columns


# A claim, and how far chance alone puts its bound from the observed value.
Stated = tuple[Claim, float]


@dataclass(frozen=True, slots=True)
class _Stating:
    """Divides delta among the claims, and states each."""

    request: Request
    given: Labelled
    subject: str
    delta: float
    seed: int | None

    def refuse_too_many(self, columns: list[Subgroups]) -> None:
        classes = len(self.given.classes)
        each = sum(
            classes + 1 if self.given.takes_each_class(m) else 1 for m in self.request.metrics
        )
        count = each * (1 + sum(len(column.levels) for column in columns))
        if count > MAX_CLAIMS:
            raise InputError(
                f"These metrics, classes and subgroups make {count:,} claims, past the limit of "
                f"{MAX_CLAIMS:,} for one certificate. Ask for fewer."
            )

    def all(self, derivation: Derivation, rows: Outcomes, columns: list[Subgroups]) -> list[Stated]:
        share = Fraction(1, (1 + len(columns)) * (2 if self.request.per_class else 1))
        stated = self.overall(derivation, rows, share)
        if self.request.per_class:
            made = {(claim.metric, claim.label) for claim, _ in stated}
            stated += self._per_class(derivation, rows, made)
        for column in columns:
            for position, level in enumerate(column.levels):
                some = rows.take(np.flatnonzero(column.codes == position))
                each = share / len(column.levels)
                stated += self.overall(derivation, some, each, (column.column, level))
        return stated

    def overall(
        self,
        derivation: Derivation,
        rows: Outcomes,
        share: Fraction,
        subgroup: tuple[str, str] | None = None,
    ) -> list[Stated]:
        """State every metric on these rows."""
        budget = self._budget(derivation, share / len(self.request.metrics))
        stated = []
        for asked in self.request.metrics:
            metric = asked.suited_to(rows, budget)
            if self.given.takes_each_class(metric):
                stated += self._over_classes(metric, rows, budget, subgroup)
            else:
                limit = self._limit(metric, rows, budget, subgroup)
                stated.append(self._state(metric, limit, rows, budget, subgroup))
        return stated

    def _budget(self, derivation: Derivation, share: Fraction) -> Budget:
        budget = Budget(derivation, self.delta, share, "", self.seed, self.request.anytime)
        return replace(budget, quantile=self.request.quantile or budget.quantile)

    def _over_classes(
        self, metric: Metric, rows: Outcomes, budget: Budget, subgroup: tuple[str, str] | None
    ) -> list[Stated]:
        """State the macro average, and then each class if the metric is one of a class."""
        shown, positions = metric.scope == "class", list(range(len(self.given.classes)))
        if not (shown or self.request.classes_fixed):
            # As in scikit-learn, a label that is only ever predicted is no class to balance.
            positions = np.flatnonzero(np.bincount(self.given.rows.true)).tolist()
        views = [rows.for_class(position) for position in positions]
        pooled = are_strata(metric, views, budget)
        half = replace(budget, share=budget.share / 2) if pooled and shown else budget
        each = replace(half, share=half.share / len(views))
        limits = []
        if shown or not pooled:
            limits = [self._limit(metric, view, each, subgroup, named=True) for view in views]
        average = (
            mean_of_strata(metric, views, half) if pooled else mean_of_limits(limits, rows, half)
        )
        stated = [self._state(metric, average, replace(rows, positive=None), half, subgroup)]
        if shown:
            stated += [
                self._state(metric, limit, view, each, subgroup, named=True)
                for limit, view in zip(limits, views, strict=True)
            ]
        return stated

    def _per_class(
        self, derivation: Derivation, rows: Outcomes, made: set[tuple[str, str | None]]
    ) -> Iterator[Stated]:
        """State each class's recall and precision, where it has rows to measure them on."""
        count = len(self.given.classes)
        budget = self._budget(derivation, Fraction(1, 4 * count))
        for position in range(count):
            view = rows.for_class(position)
            for name in ("recall", "precision"):
                metric = replace(known_metrics()[name], within_groups=True)
                if (name, self.given.name(position)) not in made and np.any(metric.losses(view)[1]):
                    limit = self._limit(metric, view, budget, None, named=True)
                    yield self._state(metric, limit, view, budget, None, named=True)

    def _limit(
        self,
        metric: Metric,
        rows: Outcomes,
        budget: Budget,
        subgroup: tuple[str, str] | None,
        *,
        named: bool = False,
    ) -> Limit:
        label = f"Bound the {metric.words or metric.name}"
        if named and rows.positive is not None:
            label += f" of class {self.given.name(rows.positive)}"
        if subgroup:
            label += f" where {subgroup[0]} is {subgroup[1]}"
        budget = replace(budget, label=label)
        return metric.limit(rows, budget) if len(rows) else metric.limit_of_nothing(budget)

    def _state(
        self,
        metric: Metric,
        limit: Limit,
        rows: Outcomes,
        budget: Budget,
        subgroup: tuple[str, str] | None,
        *,
        named: bool = False,
    ) -> Stated:
        """`named` says that the claim is about one class among several."""
        units, details = metric.units(limit.loss), dict(limit.details)
        label = self.given.name(rows.positive) if named and rows.positive is not None else None
        subject = self.subject if label is None else f"class {label}"
        if subgroup:
            subject += f" where {subgroup[0]} is {subgroup[1]}"
        if limit.says_nothing(budget):
            details["too_few"] = True
        claim = budget.derivation.state(
            limit.step,
            **units,
            subject=subject,
            quantity=remarks.quantity(metric, rows, self.given, named=named),
            metric=metric.name,
            n=limit.n,
            subgroup=subgroup,
            label=label,
            condition=remarks.condition(metric, rows, self.given, self.request.threshold),
            details=details,
        )
        low, high = metric.value_range
        slack = (limit.step.value - limit.loss) * (high - low if units["rescaled"] else 1)
        return claim, -slack if metric.higher_is_better else slack
