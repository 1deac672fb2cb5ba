"""`rademacher check`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rademacher._cli.outputs import Common, Require, gate, refuse_idle_gate, show

_READING = Parameter(group="Reading, for a certificate made from data in memory")


def check(
    certificate: Path,
    /,
    *data: Annotated[Path, Parameter(allow_leading_hyphen=False)],
    model: Path | None = None,
    trust: tuple[str, ...] = (),
    trust_pickle: bool = False,
    require: Require = None,
    json: bool = False,
    report: Path | None = None,
    label: Annotated[str | None, _READING] = None,
    id: Annotated[str | None, _READING] = None,
    group: Annotated[str | None, _READING] = None,
    ignore: Annotated[tuple[str, ...], _READING] = (),
) -> int:
    """Verify a saved certificate, and say what is only declared.

    From the file alone, every step is replayed. Given the data, and the model where there is one,
    the job is run again. Either of the two alone has its fingerprint verified. Exit status:
    0 passed, 1 failed, 2 bad input.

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
    trust
        A further type that the skops file may hold. Repeat the option for more.
    trust_pickle
        Load a pickle or joblib model, which runs any code that it holds.
    json
        Print one JSON object and nothing else.
    report
        Also write the findings here, as an HTML page.
    label
        The column to predict.
    id
        The column that names each row.
    group
        The column that tells which rows share a source.
    ignore
        A column to leave out. Repeat the option for more.
    """
    from rademacher._check.check import check as run

    options = Common(json=json, report=report)
    options.check([certificate, *data, *filter(None, [model])])
    loaded = None
    if model is not None:
        from rademacher._models.storage import load_model

        loaded = load_model(model, trust_pickle=trust_pickle, trust=trust)
    given = {"label": label, "id": id, "group": group, "ignore": ignore}
    reading = {name: value for name, value in given.items() if value}
    result = run(certificate, *data, model=loaded, **reading)
    if result.passed:
        refuse_idle_gate(require, result.certificate.direction, result.certificate.value_range)
    show(result, options)
    if not result.passed:
        return 1
    return gate(result.certificate.bound, result.certificate.direction, require)
