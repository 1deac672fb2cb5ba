"""`rademacher check`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from rademacher._cli.gate import Require, report_unmet, unmet_requirements
from rademacher._cli.outputs import Common, show

_READING = Parameter(group="Reading, for a certificate made from data in memory")


def check(
    certificate: Path,
    /,
    *data: Annotated[Path, Parameter(allow_leading_hyphen=False)],
    model: Path | None = None,
    training_rows: Path | None = None,
    unlabeled: Path | None = None,
    gold: Path | None = None,
    trust: tuple[str, ...] = (),
    trust_pickle: bool = False,
    require: Require = None,
    json: bool = False,
    report: Path | None = None,
    label: Annotated[str | None, _READING] = None,
    prediction: Annotated[str | None, _READING] = None,
    score_column: Annotated[tuple[str, ...], _READING] = (),
    by: Annotated[tuple[str, ...], _READING] = (),
    strata: Annotated[str | None, _READING] = None,
    id: Annotated[str | None, _READING] = None,
    group: Annotated[str | None, _READING] = None,
    ignore: Annotated[tuple[str, ...], _READING] = (),
    only: Annotated[tuple[str, ...], _READING] = (),
) -> int:
    """Verify a saved certificate, and say what is only declared.

    From the file alone, every step is replayed. Given the data, and the model where there is one,
    the job is run again. Either of the two alone has its fingerprint verified. Exit status:
    0 passed, 1 failed, 2 bad input or not verified.

    Examples:

    ```
    rademacher check best.cert.json
    rademacher check best.cert.json results.csv --require 0.8
    rademacher check model.cert.json rows.csv --model model.skops
    ```

    Parameters
    ----------
    certificate
        A file written by --out.
    data
        The files that it was made from. They are read with the options that it records.
    model
        The model that was certified, as a skops file.
    training_rows
        The rows that the model was fitted on, if the job was given them.
    unlabeled
        The unlabeled rows, if the job was given them.
    gold
        The gold labels, if the job was given them.
    trust
        A further type that the skops file may hold. Repeat the option for more.
    trust_pickle
        Load a pickle or joblib model, which runs any code that it holds.
    json
        Print one JSON object and nothing else.
    report
        Also write the findings here, as Markdown (.md) or an HTML page.
    label
        The column to predict.
    prediction
        The column of predicted classes.
    score_column
        A column of scores. Repeat the option for one to each class.
    by
        A column whose levels are the subgroups. Repeat the option for more.
    strata
        The column that names each row's task.
    id
        The column that names each row.
    group
        The column that tells which rows share a source.
    ignore
        A column to leave out. Repeat the option for more.
    only
        A column that is a candidate, where not all are. Repeat the option for more.
    """
    from rademacher._check.check import check as run

    options = Common(json=json, report=report)
    files = {"training_rows": training_rows, "unlabeled": unlabeled, "gold": gold}
    options.check([certificate, *data, *filter(None, [model, *files.values()])])
    loaded = None
    if model is not None:
        from rademacher._models.storage import load_model

        loaded = load_model(model, trust_pickle=trust_pickle, trust=trust)
    given = {"label": label, "id": id, "group": group, "ignore": ignore, "only": only} | files
    given |= {"prediction": prediction, "score_columns": score_column, "by": by, "strata": strata}
    keywords: dict[str, Any] = {name: value for name, value in given.items() if value}
    result = run(certificate, *data, model=loaded, **keywords)
    unmet = unmet_requirements(result.confirmed, require) if result.passed else []
    show(result, options)
    return {"passed": report_unmet(unmet), "failed": 1, "not verified": 2}[result.status]
