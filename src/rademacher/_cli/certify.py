"""`rademacher certify`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rademacher._cli.inputs import NO_EXAMPLES_OPTIONS, ExamplesInput
from rademacher._cli.outputs import DEFAULTS, Common, Out, Require, deliver


def certify(
    model: Path,
    rows: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    sample: Literal["train", "holdout"] | None = None,
    source: ExamplesInput = NO_EXAMPLES_OPTIONS,
    method: Literal["auto", "margin", "logistic", "soft-margin", "hard-margin"] = "auto",
    loss: Literal[
        "error", "absolute", "squared", "capped-absolute", "capped-squared", "ramp", "hinge"
    ]
    | None = None,
    value_range: Annotated[
        tuple[float, float] | None, Parameter(name="--range", allow_leading_hyphen=True)
    ] = None,
    per_class: bool = False,
    training_rows: Path | None = None,
    weight_radius: float | None = None,
    feature_radius: float | None = None,
    trust_pickle: bool = False,
    trust: tuple[str, ...] = (),
    options: Common = DEFAULTS,
    out: Out = None,
    require: Require = None,
) -> int:
    """Bound the true error of a fitted model.

    Examples:

    ```
    rademacher certify model.skops train.csv --label label --sample train --out model.cert.json
    rademacher certify model.skops fresh.csv --label label --sample holdout --per-class
    rademacher certify age.skops new.csv --label age --sample holdout --loss absolute --range 0 99
    ```

    Parameters
    ----------
    model
        A fitted scikit-learn model, saved with skops.
    rows
        A table with the model's features and a column of labels.
    sample
        Required: train if the model was fitted or tuned on these rows, else holdout.
    method
        For training rows. The default is the tightest, and the last three need both radii.
    loss
        A regressor's loss (a capped one stops at the top of --range), or ramp or hinge for
        soft-margin.
    value_range
        The lowest and highest loss that can ever occur.
    per_class
        On a holdout, also bound each class's recall and precision.
    training_rows
        On a holdout, count the rows that repeat one in this table.
    weight_radius
        A limit, fixed beforehand, on the norm of the weights and the intercept.
    feature_radius
        A limit, fixed beforehand, on the norm of any row with a 1 added.
    trust_pickle
        Allow a pickle or joblib file. Loading one runs any code that it holds.
    trust
        A further type that the skops file may hold. Repeat it for each.
    """
    from rademacher._models.categories import expected_columns, match_categories
    from rademacher._models.certify import certify_examples
    from rademacher._models.fitted import check_model
    from rademacher._models.storage import load_model

    options.check(filter(None, (model, rows, training_rows)), out)
    fitted = load_model(model, trust_pickle=trust_pickle, trust=trust)
    check_model(fitted)
    columns = expected_columns(fitted)
    certificate = certify_examples(
        fitted,
        source.read(rows, **columns),
        training_rows=training_rows
        and match_categories(fitted, source.read(training_rows, **columns)).X,
        sample=sample,
        delta=options.delta,
        method=method,
        independent=source.independent,
        loss=loss,
        value_range=value_range,
        per_class=per_class,
        weight_radius=weight_radius,
        feature_radius=feature_radius,
        rng=options.seed,
    )
    return deliver(certificate, options, out, require)
