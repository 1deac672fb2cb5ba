"""The best of many candidates, and what can be promised about it after having picked it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from rademacher._arguments import check_count, check_delta, check_option, check_range
from rademacher._audit.audit import audit
from rademacher._certificate.derivation import Derivation
from rademacher._certificate.display import Displayable
from rademacher._certificate.premises import SETTINGS_FIXED
from rademacher._certificate.record import Certificate, Leaderboard
from rademacher._classes.finite_sums import complexity_of_sums
from rademacher._classes.measured import Complexity
from rademacher._errors import NotCertifiableError
from rademacher._jobs.select import SelectSettings
from rademacher._kernels.fixed_point import Scale
from rademacher._kernels.sums import MAX_DRAWS, Summariser
from rademacher._sample.randomness import Rng, seed_from
from rademacher._sample.sample import Layout, MemorySample, Name
from rademacher._selection.contenders import contending_columns, sum_block
from rademacher._selection.losses import Losses, candidates_premise, count_tried
from rademacher._selection.methods import FEWEST_FOR_PILOT, METHODS, Problem, breaks_ties
from rademacher._selection.pilot import in_pilot, stirred_seed
from rademacher._tables.results import as_results, refuse_single_row

_FEW_CELLS = 1_000_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Selection(Displayable):
    """The result of `select`."""

    presenter: ClassVar[str] = "selection"

    best: Name
    """The candidate with the best observed mean: the first, on a tie."""
    tied: tuple[Name, ...]
    """Every candidate with that mean."""
    contenders: tuple[Name, ...] | None
    """The candidates not ruled out as best, as in `compare`, if they were looked for."""
    certificate: Certificate
    observed: Mapping[Name, float]
    bounds: Mapping[Name, float]
    """A bound for every candidate. All hold at once, and together with the certificate's."""
    complexity: Complexity
    """The table's measured Rademacher complexity, in the table's units."""

    def __repr__(self) -> str:
        return f"<Selection: best of {len(self.bounds):,}, {self.certificate!r}>"


def select(
    *,
    losses: Any = None,
    scores: Any = None,
    value_range: tuple[float, float] = (0, 1),
    delta: float = 0.05,
    method: str = "auto",
    groups: Any = None,
    tried: int | None = None,
    binary: bool | None = None,
    independent: bool = False,
    contenders: bool | None = None,
    draws: int = 1000,
    rng: Rng = 0,
) -> Selection:
    """Pick the candidate with the best mean, and bound its true mean in spite of the picking.

    Parameters
    ----------
    losses, scores : array or data frame
        One row per example and one column per candidate. Give exactly one of the two.
    value_range : (float, float)
        The lowest and highest value that can ever occur, not merely those in the table.
    delta : float
        The probability that any of the bounds fails.
    method : {"auto", "union", "rademacher", "massart"}
        Fix it beforehand. "auto" is nearly always the tightest.
    groups : labels, or a column's name
        Rows that share a source. Each group is averaged, and counts as one example.
    tried : int
        How many candidates there were, if columns were dropped. Only the union rule then applies.
    binary : bool
        Whether only the two ends of the range can occur. By default it is inferred from the
        table, and listed as a premise.
    independent : bool
        Declares that rows indexed by time are independent draws.
    contenders : bool
        Whether to find the candidates not ruled out as best too. By default they are found for a
        table in memory with up to a million values, where it costs next to nothing.
    draws : int
        Sign vectors for measuring the complexity.
    rng : seed or generator
        Seeds those signs, and the rows on which "auto" learns which candidates can win.

    Examples
    --------
    >>> picked = select(scores=[[1]] * 25)
    >>> round(picked.certificate.bound, 3)  # 0.05 ** (1 / 25)
    0.887
    """
    delta, value_range = check_delta(delta), check_range(value_range)
    method, seed = check_option("method", method, METHODS), seed_from(rng)
    draws = check_count("draws", draws, maximum=MAX_DRAWS)
    results = as_results(losses, scores, groups=groups, value_range=value_range)
    table, layout = results.table, results.table.layout
    audited = audit(table, independent=independent)
    count = count_tried(tried, layout)
    _refuse_missing_columns(count, len(layout.names), method)

    cells = table.block.values.size if isinstance(table, MemorySample) else math.inf
    with_pairs = cells <= _FEW_CELLS if contenders is None else bool(contenders)
    with_pilot = method == "auto" and count == len(layout.names) >= FEWEST_FOR_PILOT
    pilot = in_pilot if with_pilot else None
    summarise = Summariser(layout, Scale(*value_range), seed, draws, cells < math.inf, pilot)
    sums, pairs = table.reduce(partial(sum_block, summarise=summarise, pairs=with_pairs)).parts
    refuse_single_row(layout, sums.n, grouped=results.grouped)
    measured = Losses.of(sums, results, binary)
    if with_pilot and breaks_ties(measured):
        sums = table.reduce(replace(summarise, seed=stirred_seed(seed, measured.errors), draws=1))
    leaders = measured.leaders()
    complexity = complexity_of_sums(measured.sums, delta)
    tied = tuple(layout.names[column] for column in leaders)
    contending = None
    if with_pairs:
        columns = contending_columns(table, measured, pairs, delta=delta, tried=count)
        contending = tuple(layout.names[column] for column in columns)
    certificate = _certify(
        Problem(measured, sums, leaders[0], count, seed, delta),
        method,
        layout,
        contenders=contending,
        overrides=audited.overrides,
        complexity=complexity.estimate,
        notes=[*layout.notes, *_notes(measured, tied, complexity)],
        settings=SelectSettings(
            value_range=value_range,
            delta=delta,
            method=method,
            tried=None if tried is None else count,
            binary=None if binary is None else bool(binary),
            independent=bool(independent),
            contenders=with_pairs,
            draws=draws,
            rng=seed,
        ),
    )
    board = certificate.leaderboard
    assert board is not None
    return Selection(
        best=tied[0],
        tied=tied,
        contenders=contending,
        certificate=certificate,
        observed=dict(zip(board.names, board.observed, strict=True)),
        bounds=dict(zip(board.names, board.bounds, strict=True)),
        complexity=complexity,
    )


def _refuse_missing_columns(count: int, shown: int, method: str) -> None:
    if count > shown and method not in ("auto", "union"):
        raise NotCertifiableError(
            f"The {method} method needs every candidate's column, but {count - shown:,} of the "
            f"{count:,} tried are missing. Use the union method, or give all the columns."
        )


def _certify(problem: Problem, method: str, layout: Layout, **fields: Any) -> Certificate:
    losses, scale = problem.losses, problem.losses.sums.scale
    derivation = Derivation(problem.delta)
    derived = METHODS[method](derivation, problem)
    observed = losses.observed
    bounds = derivation.claim(
        derived.limits,
        observed=observed,
        value_range=(scale.low, scale.high),
        direction="at least" if losses.higher_is_better else "at most",
        rescaled=True,
    )
    to_units = -scale.width if losses.higher_is_better else scale.width
    best = layout.names[problem.best]
    headline = derivation.pick(
        bounds,
        problem.best,
        "Take the best candidate's bound",
        metric="mean",
        subject=best if isinstance(best, str) else f"candidate {best}",
        quantity="mean score" if losses.higher_is_better else "mean loss",
        n=losses.sums.n,
    )
    return derivation.conclude(
        headline,
        best=best,
        unit="groups" if losses.grouped else "rows",
        parts=[(label, amount * to_units) for label, amount in derived.terms],
        premises=[
            candidates_premise(len(layout.names), problem.tried),
            *losses.premises(),
            SETTINGS_FIXED,
        ],
        leaderboard=Leaderboard(
            names=tuple(layout.names),
            observed=tuple(observed.tolist()),
            bounds=bounds.value,
            step=bounds.position,
        ),
        fingerprints={"data": losses.sums.fingerprint(layout.names)},
        reading=layout.reading,
        **fields,
    )


def _notes(losses: Losses, tied: Sequence[Name], complexity: Complexity) -> list[str]:
    kind = "score" if losses.higher_is_better else "loss"
    better = "Higher" if losses.higher_is_better else "Lower"
    notes = [f"{better} is better: each value was read as a {kind}."]
    if len(tied) > 1:
        named = ", ".join(map(repr, tied[:5])) + (", ..." if len(tied) > 5 else "")
        notes.append(
            f"{len(tied):,} candidates tie for the best mean ({named}). The first is quoted."
        )
    notes.append(
        f"The table's Rademacher complexity is {complexity.estimate:.3g}: about this much of a "
        f"best mean {kind} can come from luck alone among these candidates."
    )
    return notes
