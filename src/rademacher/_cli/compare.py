"""`rademacher compare`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rademacher._cli.inputs import NO_INPUT_OPTIONS, ResultsInput
from rademacher._cli.outputs import DEFAULTS, Common, Require, gate, refuse_idle_gate, show
from rademacher._errors import InputError


def compare(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=False)],
    source: ResultsInput = NO_INPUT_OPTIONS,
    baseline: str | None = None,
    method: Literal["guaranteed", "bootstrap"] = "guaranteed",
    block: str | None = None,
    tried: int | None = None,
    draws: int = 1000,
    options: Common = DEFAULTS,
    require: Require = None,
    require_better: Annotated[bool, Parameter(group="Confidence and output")] = False,
) -> int:
    """Find which candidates could be best, and which beat a baseline.

    Examples:

    ```
    rademacher compare results.csv --scores
    rademacher compare results.csv --scores --baseline current --require-better
    rademacher compare returns.csv --scores --baseline buy_and_hold --method bootstrap --block 20
    rademacher compare lm_eval_output/ --task copa --metric acc --report copa.html
    ```

    Parameters
    ----------
    files
        A table with one row per example and one column per candidate, or evaluation logs.
    baseline
        The candidate to beat, chosen beforehand.
    method
        The bootstrap is approximate, needs no range, and serves time series.
    block
        For the bootstrap: how many consecutive rows belong together, or "auto". By default rows
        are independent, and those with dates get "auto".
    tried
        How many candidates there were, the baseline among them, if columns were dropped.
    draws
        Sign vectors for the bootstrap.
    require_better
        Exit with status 1 unless some candidate is shown to beat the baseline.
    """
    from rademacher._selection.compare import compare as run

    options.check(files)
    if require_better and baseline is None:
        raise InputError("--require-better needs a baseline. Name its column with --baseline.")
    ranking = run(
        **source.arguments(files),
        baseline=baseline,
        method=method,
        block=int(block) if block and block.isdecimal() else block,  # type: ignore[arg-type]
        tried=tried,
        draws=draws,
        delta=options.delta,
        rng=options.seed,
    )
    if not ranking.approximate:
        refuse_idle_gate(require, ranking.direction, source.range)
    show(ranking, options)
    if require_better and not ranking.better_than_baseline:
        print("Requirement not met: no candidate is shown to beat the baseline.", file=sys.stderr)
        return 1
    return gate(ranking.bound, ranking.direction, require)
