"""`rademacher select`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rademacher._cli.inputs import NO_INPUT_OPTIONS, ResultsInput
from rademacher._cli.outputs import DEFAULTS, Common, Out, Require, deliver


def select(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=False)],
    source: ResultsInput = NO_INPUT_OPTIONS,
    method: Literal["auto", "union", "rademacher", "massart"] = "auto",
    tried: int | None = None,
    draws: int = 1000,
    options: Common = DEFAULTS,
    out: Out = None,
    require: Require = None,
) -> int:
    """Pick the best of many candidates, and bound its true score.

    Examples:

    ```
    rademacher select results.csv --scores --out best.cert.json
    rademacher select grades.xlsx --scores --range 0 100 --group passage
    rademacher select errors.parquet --losses --require 0.1
    rademacher select long.jsonl --scores --item example_id --candidate model --value pass1
    rademacher select lm_eval_output/ --task copa --metric acc
    ```

    Parameters
    ----------
    files
        A table with one row per example and one column per candidate, or evaluation logs.
    method
        How to bound all candidates at once. Fix it beforehand.
    tried
        How many candidates there were, if columns were dropped.
    draws
        Sign vectors for measuring the complexity.
    """
    from rademacher._selection.select import select as run

    options.check(files, out)
    picked = run(
        **source.arguments(files),
        method=method,
        tried=tried,
        contenders=True,
        draws=draws,
        delta=options.delta,
        rng=options.seed,
    )
    return deliver(picked.certificate, options, out, require, picked)
