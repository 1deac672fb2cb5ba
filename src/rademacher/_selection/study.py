"""From a table of results to what is kept of it, for `select`, `compare` and `plan` alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from rademacher._audit.audit import audit
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import SETTINGS_FIXED, bounded_values
from rademacher._certificate.record import Premise
from rademacher._errors import NotCertifiableError
from rademacher._jobs.results import ResultsSettings
from rademacher._kernels.fixed_point import Scale
from rademacher._kernels.sums import sum_table
from rademacher._sample.groups import GROUP_ROUNDING
from rademacher._sample.sample import Layout, Sample
from rademacher._selection.contenders import pairs_to_test
from rademacher._selection.designs import Anytime, Design, Judged, Stratified
from rademacher._selection.gold import Gold
from rademacher._selection.premises import group_remarks, refuse_fractions
from rademacher._selection.series import (
    LEADING_RIVALS,
    Moments,
    Series,
    against_rivals,
    all_pairs,
)
from rademacher._selection.tallies import Budget, tally
from rademacher._tables.results import Results, refuse_single_row
from rademacher.bounds._numbers import Floats

# The most by which rescaling and summing move a fraction, as a share of the range.
_ROUNDING = 1e-14


class Budgets(Struct, frozen=True):
    columns: Budget = Budget(fewest=2, most=64, cells=1 << 18, values=1 << 12)
    challengers: Budget = Budget(fewest=64, most=256, cells=1 << 18, values=1 << 15)
    pairs: Budget = Budget(fewest=4, most=1024, cells=1 << 18, values=1 << 14)


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """All that statements about the candidates need. It does not hold the table."""

    layout: Layout
    design: Design
    budgets: Budgets
    # The first so many columns are the candidates. A baseline given as a vector comes after them.
    shown: int
    tried: int
    seed: int
    unit: Literal["rows", "groups"]
    # Each column's estimated mean, as a loss in [0, 1] and in the user's units.
    losses: Floats
    observed: Floats
    premises: Sequence[Premise]
    overrides: Sequence[str]
    fingerprints: Mapping[str, object]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def scale(self) -> Scale:
        return self.design.moments.sums.scale

    @property
    def higher_is_better(self) -> bool:
        return self.design.moments.higher_is_better

    @property
    def leaders(self) -> list[int]:
        """The candidates that tie for the best mean, up to rounding."""
        losses, tie = self.losses[: self.shown], max(self.design.moments.rounding, _ROUNDING)
        return np.flatnonzero(losses <= losses.min() + tie).tolist()


def measure(
    derivation: Derivation,
    table: Sample,
    settings: ResultsSettings,
    *,
    higher_is_better: bool,
    shown: int,
    tried: int,
    gold: Gold | None = None,
    draws: int = 0,
    pairs: bool = True,
    reference: int | None = None,
    against: Literal["a column", "a value"] | None = None,
) -> Study:
    """Audit a table and reduce it.

    `pairs` prepares tests between columns. `against` prepares bounds on the differences from a
    constant, or from the column `reference`, which by default is the best.
    """
    layout, scale = table.layout, Scale(*settings.value_range)
    audited = audit(table, independent=settings.independent)
    _refuse_combinations(layout, settings, with_gold=gold is not None)
    results = Results.of(table, settings.value_range, higher_is_better=higher_is_better)
    stratified = len(layout.strata or ()) > 1
    units = results.table.load() if stratified or gold else results.table
    also = partial(all_pairs, scale=scale) if pairs else None
    sums, squares = sum_table(units, scale, seed=settings.rng, draws=draws, also=also)
    refuse_single_row(layout, sums.n, grouped=results.grouped)
    if settings.binary and (results.grouped or not sums.two_valued):
        refuse_fractions(table, scale)
    rounding = GROUP_ROUNDING if results.grouped else 0.0 if sums.two_valued else _ROUNDING
    rivals = np.arange(len(layout.names) if squares else 0)
    moments = Moments(sums, higher_is_better, rounding, rivals, squares and squares.total())

    design: Design
    if stratified:
        design = Stratified.of(moments, units.load(), settings.weights, settings.rng)
    elif gold:
        design = Judged.of(moments, units.load(), gold.values, gold.rows, settings.rng)
    else:
        design = Anytime(moments) if settings.anytime else Design(moments)
    columns = Series.of(np.arange(len(layout.names)))
    means = design.means(derivation, columns.turned() if higher_is_better else columns)
    upright = means.observed
    losses = 1 - upright if higher_is_better else upright
    if pairs and not squares:
        leading = np.argsort(losses[:shown], kind="stable")[:LEADING_RIVALS]
        rivals = np.union1d(leading, leading[:1] if reference is None else [reference])
        moments = replace(moments, rivals=rivals, squares=against_rivals(units, scale, rivals))
        design = replace(design, moments=moments)

    premises = (*audited.premises, *bounded_values(scale.low, scale.high), SETTINGS_FIXED)
    study = Study(
        layout=layout,
        design=design,
        budgets=derivation.tuned("histograms", Budgets()),
        shown=shown,
        tried=tried,
        seed=settings.rng,
        unit=table.unit,
        losses=losses,
        observed=np.clip(scale.low + scale.width * upright, scale.low, scale.high),
        premises=list(
            {one.topic: one for one in (*premises, *design.premises, *means.premises)}.values()
        ),
        overrides=audited.overrides,
        fingerprints={"data": sums.fingerprint} | ({"gold": gold.fingerprint} if gold else {}),
    )
    if type(design) is Design and not sums.two_valued:
        wanted = _worth_tallying(study, settings.delta, reference, against, pairs=pairs)
        study = replace(study, design=Design(moments, tally(units, moments, wanted)))
    notes, warnings = group_remarks(results, study.leaders[0])
    return replace(study, notes=(*layout.notes, *design.notes, *notes), warnings=warnings)


def _worth_tallying(
    study: Study, delta: float, reference: int | None, against: str | None, *, pairs: bool
) -> list[tuple[Series, Budget]]:
    """Pick the means with the best prospects, and the paired tests that are closest to call."""
    moments, budgets, n = study.design.moments, study.budgets, study.design.n
    critical = math.sqrt(2 * math.log(study.tried / delta))

    def errors(series: Series) -> Floats:
        return np.sqrt(moments.variances(series) / n)

    def promising(series: Series, budget: Budget, first: Any) -> tuple[Series, Budget]:
        priority = moments.means(series) + critical * errors(series)
        priority[first] = -np.inf
        return budget.pick(series, priority, n), budget

    columns = np.arange(study.shown)
    budget = budgets.challengers if against == "a value" else budgets.columns
    wanted = [promising(Series.of(columns), budget, study.leaders)]
    if against == "a column":
        budget = budgets.columns if reference is None else budgets.challengers
        other = study.leaders[0] if reference is None else reference
        wanted.append(promising(Series.of(columns[columns != other], other), budget, []))
    if pairs:
        tests = pairs_to_test(study.design, study.losses[: study.shown])
        scores = (0.5 - moments.means(tests)) / np.maximum(errors(tests), 1 / n)
        wanted.append((budgets.pairs.pick(tests, np.abs(scores - critical), n), budgets.pairs))
    return wanted


def _refuse_combinations(layout: Layout, settings: ResultsSettings, *, with_gold: bool) -> None:
    stratified, grouped = len(layout.strata or ()) > 1, layout.group_column is not None
    if settings.weights is not None and layout.strata is None:
        raise NotCertifiableError(
            "Weights are for strata. Name each row's stratum too (--strata, or strata=)."
        )
    if settings.anytime and (stratified or with_gold):
        raise NotCertifiableError(
            f"No bound that holds at any time covers {'gold labels' if with_gold else 'strata'}, "
            "since earlier rows are weighed anew as rows are added. Fix the number of rows "
            "beforehand, and leave out --anytime, or anytime=True."
        )
    if settings.anytime and grouped:
        raise NotCertifiableError(
            "A bound that holds at any time needs earlier values never to change, and a group's "
            "mean does if the group grows. Give one row for each finished group, with its mean."
        )
    if with_gold and (stratified or grouped):
        remedy = "Run each stratum by itself" if stratified else "Give one row for each group"
        raise NotCertifiableError(
            f"Gold labels must be a random few of independent, like rows, and {layout.source} has "
            f"{'strata' if stratified else 'groups'}. {remedy}, in both tables."
        )
