"""How the rows were sampled, which decides how the true mean of a series is bounded.

`select` and `compare` ask a design for `means`, and know no more of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import declared
from rademacher._certificate.record import Premise
from rademacher._errors import InputError
from rademacher._metrics.anytime import anytime_means
from rademacher._metrics.judge import judged_means, refuse_unlike_gold
from rademacher._metrics.means import Means
from rademacher._metrics.strata import stratified_means, stratum_weights
from rademacher._metrics.tally import Tally
from rademacher._sample.digests import column_order, joint_digests, number_digests
from rademacher._sample.sample import MemorySample
from rademacher._selection.series import Moments, Series
from rademacher._selection.tallies import Tallied, gaffke_means
from rademacher.bounds._numbers import Floats

# A design that keeps its rows tests no more pairs of columns than make this many values.
_CELLS_FOR_PAIRS = 1 << 23
_MOST_STRATA = 2000


@dataclass(frozen=True, eq=False)
class Design:
    """A fixed number of independent rows from one distribution."""

    # The share of delta for bounds on the whole sample. The rest is for its `parts`.
    share: ClassVar[Fraction] = Fraction(1)

    moments: Moments
    tallied: tuple[Tallied, ...] = ()

    def means(self, derivation: Derivation, series: Series) -> Means:
        return gaffke_means(self.moments, self.tallied, series)

    def parts(self, series: Series) -> Iterator[tuple[str, float, Tally]]:
        """Yield each part of the sample that gets a bound: its name, its weight, and one series."""
        return iter(())

    def affordable(self, tests: int) -> int:
        """Return how many of so many pairs of columns to test."""
        return tests

    @property
    def plain(self) -> bool:
        return type(self) is Design

    @property
    def n(self) -> int:
        return self.moments.sums.n

    @property
    def condition(self) -> str:
        """Words that a claim is false without."""
        return ""

    @property
    def premises(self) -> tuple[Premise, ...]:
        """Beside those of its rule. They replace any others on the same topics."""
        return ()

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    def _losses(self, values: NDArray[Any], series: Series) -> Floats:
        """Return some series on these rows, from above."""
        moments = self.moments
        losses = series.among(values, moments.sums.scale, from_top=moments.higher_is_better)
        return np.minimum(losses + moments.rounding, 1) if moments.rounding else losses


class Anytime(Design):
    """Rows that keep coming, and are looked at any number of times."""

    def means(self, derivation: Derivation, series: Series) -> Means:
        mean = np.minimum(self.moments.means(series) + self.moments.rounding, 1)
        return anytime_means(derivation, mean, self.moments.variances(series), self.n)

    @property
    def condition(self) -> str:
        return "however often this is checked as rows are added"

    @property
    def premises(self) -> tuple[Premise, ...]:
        fixed = "The candidates, the method and delta were fixed before the first look."
        return (declared("settings", fixed),)


@dataclass(frozen=True, eq=False, kw_only=True)
class _KeepsRows(Design):
    # In the order of `uniforms`, so that the order in which they came plays no part.
    values: NDArray[Any]
    uniforms: Floats

    def affordable(self, tests: int) -> int:
        return min(tests, _CELLS_FOR_PAIRS // len(self.values))


@dataclass(frozen=True, slots=True, eq=False)
class Strata:
    """The strata by name, with their weights, and the one in which each row lies."""

    names: list[str]
    weights: Floats
    of_rows: NDArray[np.intp]

    @classmethod
    def of(cls, table: MemorySample, weights: Any) -> "Strata":
        layout = table.layout
        assert layout.strata is not None
        assert table.block.strata is not None
        keys, at = np.unique(table.block.strata, return_inverse=True)
        if len(keys) > _MOST_STRATA:
            raise InputError(
                f"{layout.source} has {len(keys):,} strata, past the limit of {_MOST_STRATA:,}. "
                "If they are a random sample themselves, give them as groups (--group, groups=)."
            )
        if lost := layout.strata.keys() - set(keys.tolist()):
            raise InputError(
                f"No row of {layout.source} is left in the stratum {layout.strata[min(lost)]!r}. "
                "Complete its results, or use --missing worst."
            )
        named = [layout.strata[key] for key in keys.tolist()]
        names, codes = np.unique(np.array(named, dtype=object), return_inverse=True)
        chosen = weights or layout.weights or "equal"
        sizes = np.bincount(codes[at])
        return cls(names.tolist(), stratum_weights(chosen, names.tolist(), sizes), codes[at])

    @property
    def pooled(self) -> bool:
        """Whether every row weighs the same."""
        shares = np.bincount(self.of_rows) / len(self.of_rows)
        return bool(np.allclose(self.weights, shares, 1e-9, 0))


@dataclass(frozen=True, eq=False, kw_only=True)
class Stratified(_KeepsRows):
    """A fixed number of rows from each stratum. The claim is about a weighted mean of theirs."""

    share: ClassVar[Fraction] = Fraction(19, 20)

    strata: Strata

    @classmethod
    def of(cls, moments: Moments, table: MemorySample, weights: Any, seed: int) -> "Stratified":
        strata, uniforms = Strata.of(table, weights), _deal(table, table.X, seed, "strata")
        order = np.argsort(uniforms)
        strata = replace(strata, of_rows=strata.of_rows[order])
        return cls(moments, values=table.X[order], uniforms=uniforms[order], strata=strata)

    def means(self, derivation: Derivation, series: Series) -> Means:
        losses, strata = self._losses(self.values, series), self.strata
        return stratified_means(derivation, losses, strata.of_rows, strata.weights, self.uniforms)

    def parts(self, series: Series) -> Iterator[tuple[str, float, Tally]]:
        losses = self._losses(self.values, series)[:, 0]
        for stratum, name in enumerate(self.strata.names):
            weight = float(self.strata.weights[stratum])
            yield name, weight, Tally.of(losses[self.strata.of_rows == stratum])

    @property
    def condition(self) -> str:
        strata = f"{len(self.strata.names):,} strata"
        if np.ptp(self.strata.weights) < 1e-12:
            return f"as a macro average over {strata}"
        return f"over {strata} weighted {'by size' if self.strata.pooled else 'as stated'}"

    @property
    def premises(self) -> tuple[Premise, ...]:
        drawn = (
            "The examples are independent, and each is drawn from the distribution of its stratum. "
            "The claim is about these strata alone."
        )
        fixed = "The strata, their sizes and their weights were fixed before seeing any result."
        return declared("independence", drawn), declared("strata", fixed)

    @property
    def notes(self) -> tuple[str, ...]:
        named = zip(self.strata.names, self.strata.weights, strict=True)
        weights = [f"{name!r} {weight:.3g}" for name, weight in named]
        more = ", ..." if len(weights) > 10 else "."
        return (f"The weights of the strata are: {', '.join(weights[:10])}{more}",)


@dataclass(frozen=True, eq=False, kw_only=True)
class Judged(_KeepsRows):
    """A judge's scores on all rows, and gold labels on a random few. The claim is about gold."""

    gold: NDArray[Any]
    gold_rows: NDArray[np.intp]

    @classmethod
    def of(
        cls, moments: Moments, table: MemorySample, gold: NDArray[Any], rows: Any, seed: int
    ) -> "Judged":
        # Equal judged rows are told apart by their gold labels, and not by their order.
        labels = np.full(table.X.shape, np.nan)
        labels[rows] = gold
        cells = joint_digests(number_digests(table.X).ravel(), number_digests(labels).ravel())
        uniforms = _deal(table, cells.reshape(labels.shape) >> np.uint64(11), seed, "judge")
        order, first = np.argsort(uniforms), np.argsort(uniforms[rows])
        at = np.argsort(order)[rows[first]]
        design = cls(
            moments, values=table.X[order], uniforms=uniforms[order], gold=gold[first], gold_rows=at
        )
        columns = Series.of(np.arange(gold.shape[1]))
        refuse_unlike_gold(design._losses(design.values, columns), at, table.layout.names)
        return design

    def means(self, derivation: Derivation, series: Series) -> Means:
        judged, gold = self._losses(self.values, series), self._losses(self.gold, series)
        return judged_means(derivation, judged, gold, self.gold_rows, self.uniforms)

    @property
    def n(self) -> int:
        return len(self.gold)

    @property
    def condition(self) -> str:
        return "by the gold labels"

    @property
    def notes(self) -> tuple[str, ...]:
        counts = f"The judge scored {len(self.values):,} rows, and {self.n:,} have gold labels."
        if len(self.values) < 2 * self.n:
            return (f"{counts} That leaves too few others to help, so the labels are used alone.",)
        return (f"{counts} Each observed mean is that of the labels, adjusted by the other rows.",)


def _deal(table: MemorySample, cells: NDArray[Any], seed: int, purpose: str) -> Floats:
    """Return the `uniforms` of rows with these `cells`, whatever the order of the columns."""
    block = replace(table.block, values=cells[:, column_order(cells, table.block.strata)])
    return MemorySample(table.layout, block).uniforms(seed, purpose)
