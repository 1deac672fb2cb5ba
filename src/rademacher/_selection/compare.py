"""Which candidates really differ."""

from typing import Any, Literal

from rademacher._arguments import check_count, check_delta, check_option, check_range
from rademacher._audit.audit import audit
from rademacher._certificate.premises import SETTINGS_FIXED, declared
from rademacher._errors import InputError, NotCertifiableError
from rademacher._kernels.fixed_point import Scale
from rademacher._sample.groups import average_groups
from rademacher._sample.randomness import Rng, seed_from
from rademacher._selection.baseline import with_baseline
from rademacher._selection.bootstrap.evidence import by_bootstrap
from rademacher._selection.comparison import Comparison
from rademacher._selection.evidence import Findings, Question
from rademacher._selection.guaranteed import with_guarantee
from rademacher._selection.losses import candidates_premise, count_tried
from rademacher._tables.results import Results, directed_table

__all__ = ["Comparison", "compare"]

_MOST_DRAWS = 100_000
_BASELINE_FIXED = declared("baseline", "The baseline was chosen before seeing these rows.")


def compare(
    *,
    losses: Any = None,
    scores: Any = None,
    baseline: Any = None,
    value_range: tuple[float, float] = (0, 1),
    delta: float = 0.05,
    method: Literal["guaranteed", "bootstrap"] = "guaranteed",
    groups: Any = None,
    tried: int | None = None,
    binary: bool | None = None,
    independent: bool = False,
    block: int | Literal["auto"] | None = None,
    draws: int = 1000,
    rng: Rng = 0,
) -> Comparison:
    """Find the candidates that could be best, and those that beat a baseline, by paired tests.

    Parameters
    ----------
    losses, scores : array or data frame
        One row per example and one column per candidate. Give exactly one of the two.
    baseline : a column's name, or a vector
        Chosen beforehand. A column is a candidate too, and a vector is not. A pandas series is
        matched to the table by its index.
    value_range : (float, float)
        The lowest and highest value that can ever occur. The bootstrap ignores it.
    delta : float
        The probability that a statement fails. Each of those in `Comparison` has its own.
    method : {"guaranteed", "bootstrap"}
        "guaranteed" holds for any number of independent rows. "bootstrap" is approximate, and
        serves unbounded values and time series. It refuses rare events and too few blocks.
    groups : labels, or a column's name
        Rows that share a source. Each group is averaged, and counts as one example.
    tried : int
        How many columns there were, a baseline's among them, if some were dropped. Only the
        guaranteed method can allow for those.
    binary : bool
        Whether only the two ends of the range can occur. By default it is inferred from the
        table, and listed as a premise. The bootstrap ignores it.
    independent : bool
        Declares that rows indexed by time are independent draws.
    block : int or "auto"
        How many consecutive rows share a sign in the bootstrap. By default rows are independent,
        and those indexed by time get "auto".
    draws : int
        Sign vectors for the bootstrap. No p-value is below ``1 / (1 + draws)``.
    rng : seed or generator
        Seeds those signs. The guaranteed method uses no randomness.

    Examples
    --------
    >>> ranking = compare(scores=[[1, 0]] * 8 + [[1, 1]] * 192, baseline=1)
    >>> ranking.better_than_baseline, round(ranking.p_value, 4)  # 2 ** -8
    ((0,), 0.0039)
    """
    delta, seed = check_delta(delta), seed_from(rng)
    approximate = check_option("method", method, ("guaranteed", "bootstrap")) == "bootstrap"
    draws = check_count("draws", draws, maximum=_MOST_DRAWS)
    length = _check_block(block, approximate=approximate)
    declared_range = None if approximate else check_range(value_range)
    question = _ask(losses, scores, baseline, groups, declared_range, tried, delta)
    layout = question.results.table.layout
    if declared_range is None:
        by_default = "auto" if layout.timed and not independent else 1
        findings = by_bootstrap(question, length or by_default, draws, seed)
    else:
        audit(question.results.table, independent=independent)
        findings = with_guarantee(question, Scale(*declared_range), binary)
    return _conclude(question, findings, method)


def _check_block(block: Any, *, approximate: bool) -> int | str | None:
    if block is None:
        return None
    length = block if isinstance(block, str) else check_count("block", block)
    if isinstance(length, str) and length != "auto":
        raise InputError(f'Got block={block!r}; pass a number of rows, or "auto".')
    if not approximate and length != 1:
        raise NotCertifiableError(
            "Blocks are for rows that depend on each other, and a guarantee needs independent "
            'rows. Add --method bootstrap, or method="bootstrap", which is approximate.'
        )
    return length


def _ask(
    losses: Any,
    scores: Any,
    baseline: Any,
    groups: Any,
    value_range: tuple[float, float] | None,
    tried: int | None,
    delta: float,
) -> Question:
    table, higher_is_better = directed_table(losses, scores, groups=groups)
    shown, count = len(table.layout.names), count_tried(tried, table.layout)
    table, column = with_baseline(table, scores if higher_is_better else losses, baseline)
    if column is not None and len(table.layout.names) == 1:
        raise InputError(
            f"The baseline is the only column of {table.layout.source}. Add a candidate."
        )
    grouped = table.layout.group_column is not None
    results = Results(average_groups(table, value_range), higher_is_better, grouped)
    return Question(results, shown, count, column, delta)


def _conclude(question: Question, findings: Findings, method: Any) -> Comparison:
    results, layout, baseline = question.results, question.results.table.layout, question.baseline
    names, observed = layout.names[: question.shown], findings.observed.tolist()
    tied = tuple(names[column] for column in findings.leaders)
    p_values = findings.baseline_p_values
    return Comparison(
        method=method,
        delta=question.delta,
        n=findings.n,
        unit="groups" if results.grouped else "rows",
        direction="at least" if results.higher_is_better else "at most",
        tried=question.tried,
        observed=dict(zip(names, observed, strict=False)),
        best=tied[0],
        tied=tied,
        baseline=None if baseline is None else layout.names[baseline],
        baseline_observed=None if baseline is None else observed[baseline],
        p_values={}
        if p_values is None
        else {names[column]: float(p_values[column]) for column in question.challengers.tolist()},
        reality_check=findings.reality_check,
        block=findings.block,
        premises=(
            candidates_premise(question.shown, question.tried),
            *findings.premises,
            *(() if baseline is None else (_BASELINE_FIXED,)),
            SETTINGS_FIXED,
        ),
        notes=layout.notes,
        warnings=tuple(findings.warnings),
        _evidence=findings.evidence,
        _reference=question.reference(findings.leaders[0]),
    )
