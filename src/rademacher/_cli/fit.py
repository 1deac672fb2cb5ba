"""`rademacher fit`."""

import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rademacher._cli.inputs import NO_EXAMPLES_OPTIONS, ExamplesInput
from rademacher._cli.outputs import DEFAULTS, Common, Out, Require, deliver
from rademacher._errors import InputError

_MODEL_SUFFIX, _CERTIFICATE_SUFFIX = ".skops", ".cert.json"
_OTHER_FORMATS = {".pkl", ".pickle", ".joblib", ".sav", ".gz", ".onnx", ".pmml", ".pt", ".h5"}
# Below this many cells, starting worker processes takes longer than it saves.
_PARALLEL_FROM = 50_000


def fit(
    rows: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    source: ExamplesInput = NO_EXAMPLES_OPTIONS,
    loss: Literal["error", "absolute", "squared", "capped-absolute", "capped-squared"] = "error",
    value_range: Annotated[tuple[float, float] | None, Parameter(name="--range")] = None,
    per_class: bool = False,
    jobs: int | None = None,
    out_model: Annotated[Path | None, Parameter(group="Confidence and output")] = None,
    options: Common = DEFAULTS,
    out: Out = None,
    require: Require = None,
) -> int:
    """Tune a model on a table, and certify it.

    Tries linear models, kernels, forests and boosting, and certifies the best on rows held out.
    Text columns and empty feature cells are handled inside the model. Unless you name them, the
    model and its certificate are saved here as ROWS.skops and ROWS.cert.json, under a number if
    those exist.

    Examples:

    ```
    rademacher fit rows.csv --label label
    rademacher fit rows.csv --label label --out-model model.skops --out model.cert.json
    rademacher fit visits.xlsx --label outcome --group patient --per-class
    rademacher fit wine.csv --label grade --loss absolute --range 0 10 --require 0.6
    ```

    Parameters
    ----------
    rows
        A table with one row per example.
    loss
        What to bound. Any loss but the error rate makes it a regression, and needs --range.
    value_range
        The lowest and the highest loss that can ever occur.
    per_class
        Also bound each class's recall and precision.
    jobs
        Models to fit side by side. By default one per core. It does not change the result.
    out_model
        Save the model here, as a skops file.
    """
    if out_model is not None and out_model.suffix.lower() in _OTHER_FORMATS:
        raise InputError(
            f"The model is saved as a skops file, and the name {out_model} would say otherwise. "
            f"Name it {out_model.with_suffix(_MODEL_SUFFIX)}, and load it with skops.io.load."
        )
    out_model, out = _destinations(rows, out_model, out)
    options.check([rows], out_model, out)

    from rademacher._kernels.threads import thread_count
    from rademacher._models.search import CertifiedSearch, fit_sample
    from rademacher._models.storage import save_model
    from rademacher._report.wording import plain
    from rademacher._sample.sample import MemorySample

    read = source.read(rows)
    notes = list(read.layout.notes)
    if loss == "error" and read.y.dtype.kind in "iuf" and (values := len(set(read.y))) > 2:
        notes.append(
            f"The label's {values:,} values were taken as classes. To predict a quantity, give "
            "--loss and --range."
        )
    sample = MemorySample(replace(read.layout, notes=tuple(notes)), read.block)
    if jobs is None:
        jobs = thread_count() if read.X.size >= _PARALLEL_FROM else 1
    search = CertifiedSearch(
        delta=options.delta,
        loss=loss,
        value_range=value_range,
        per_class=per_class,
        independent=source.independent,
        n_jobs=jobs,
        random_state=options.seed,
    )
    fit_sample(search, sample, {})
    save_model(search.best_estimator_, out_model)
    status = deliver(search.certificate_, options, out, require)
    saved = plain(f"Saved the model as {out_model} and its certificate as {out}.")
    print(f"\n{saved}", file=sys.stderr if options.json else sys.stdout)
    return status


def _destinations(rows: Path, model: Path | None, certificate: Path | None) -> tuple[Path, Path]:
    """Name what the user left unnamed after what they named, and never after a file that exists."""
    named = model or certificate
    stem = (named or rows).name.partition(".")[0].lstrip("-") or "model"
    folder = named.parent if named else Path()
    for number in count(1):
        base = stem if number == 1 else f"{stem}-{number}"
        pair = (
            model or folder / (base + _MODEL_SUFFIX),
            certificate or folder / (base + _CERTIFICATE_SUFFIX),
        )
        if not any(path.exists() for path in pair if path not in (model, certificate)):
            break
    return pair
