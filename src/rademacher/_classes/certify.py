"""From a class of losses and data to a certificate that holds for every member."""

import hashlib
import math
from fractions import Fraction
from typing import Any

import numpy as np

from rademacher._arguments import check_delta, check_range, is_number
from rademacher._certificate.derivation import Derivation, Derived
from rademacher._certificate.premises import (
    SETTINGS_FIXED,
    bounded_values,
    checked,
    declared,
)
from rademacher._certificate.record import Certificate, Premise
from rademacher._classes.base import Expression, FunctionClass, as_expression
from rademacher._classes.calculus import CALCULUS
from rademacher._classes.measure import measure, notes_of
from rademacher._classes.measurement import Measurement
from rademacher._classes.rows import Rows
from rademacher._errors import InputError, NotCertifiableError
from rademacher._jobs.function_class import ClassSettings
from rademacher._sample.randomness import Keys, Rng, mix, seed_from
from rademacher.bounds._monte_carlo import MONTE_CARLO_RADEMACHER
from rademacher.bounds._rademacher import EMPIRICAL_RADEMACHER
from rademacher.bounds._self_bounded import SELF_BOUNDED_UPPER

# The limit from the signs is near its mean at any level, so a small share of delta serves.
_SIGNS_SHARE = Fraction(1, 20)
_RANGE_ROUNDING = 1e-12
_GAP_NOTE = (
    "The generalisation gap is a member's true mean loss less its mean on these rows. Add the "
    "bound to any member's observed mean."
)


def certify_class(
    loss_class: FunctionClass,
    X: Any = None,
    *,
    empirical_risk: float | None = None,
    loss_range: tuple[float, float] | None = None,
    delta: float = 0.05,
    draws: int | None = None,
    independent: bool = False,
    rng: Rng = 0,
) -> Certificate:
    """Bound the true risk of every member of a class of losses at once.

    The bound is on the generalisation gap: by how much any member's true mean loss can exceed its
    mean on these rows. With `empirical_risk`, it is on the true mean loss of every member that
    does that well on these rows, however it was found.

    Parameters
    ----------
    loss_class : FunctionClass
        Its values are losses, as in ``L2Ball(2).compose(losses.ramp(y))`` or ``Finite(table)``.
        It must have been fixed without seeing the rows.
    X : array, sparse matrix or data frame
    empirical_risk : float
        The mean loss on these rows of the member that you care about.
    loss_range : (float, float)
        The lowest and highest loss that can ever occur. Needed unless the loss has its own.
    delta, draws, rng
        As in `complexity`, but `delta` covers the rows too.
    independent : bool
        Declares that rows with times, many repeats or a counter are independent draws.
    """
    from rademacher._classes.independence import digests_of, independence_premises

    expression, delta, seed = as_expression(loss_class), check_delta(delta), seed_from(rng)
    rows = Rows.of(X, expression._operands())
    low, high = _range_of(expression, loss_range)
    observed, claimed_range = _claim_about(empirical_risk, low, high)
    measurement, enumerated = measure(expression, rows, draws, seed, delta)
    digests = digests_of(expression, rows)
    premises = [
        declared(
            "unseen",
            "The class, with its radii, kernel and loss, was fixed without seeing these rows, and "
            "so was any scaling or choice of the features.",
            prominent=True,
        ),
        *independence_premises(expression, rows, digests, independent=independent),
        *_range_premises(expression, rows, low, high),
        *(declared("class", said) for said in dict.fromkeys(measurement.assumptions)),
        SETTINGS_FIXED,
    ]
    derivation = Derivation(delta)
    risk = {"empirical_risk": observed, "loss_range": claimed_range, "n": measurement.n}
    limit, complexity = _derive(derivation, measurement, None if enumerated else seed, risk)
    which = "" if empirical_risk is None else " that does this well on the rows"
    used = (f"{name} (docs/rules/{CALCULUS[name][1]})" for name in dict.fromkeys(measurement.rules))
    headline = derivation.state(
        limit,
        value_range=claimed_range,
        metric="gap" if empirical_risk is None else "mean",
        subject=f"every member of {expression!r}{which}",
        quantity="generalisation gap" if empirical_risk is None else "mean loss",
        observed=observed,
        n=measurement.n,
    )
    settings = ClassSettings(
        empirical_risk=None if empirical_risk is None else observed,
        loss_range=None if loss_range is None else (low, high),
        delta=delta,
        draws=None if draws is None else int(draws),
        independent=bool(independent),
        rng=seed,
    )
    return derivation.conclude(
        headline,
        settings,
        unit="rows",
        parts=[
            ("Twice the complexity", 2 * complexity),
            ("Chance in the sample", limit.value - observed - 2 * complexity),
        ],
        premises=premises,
        notes=[
            *notes_of(rows),
            *([_GAP_NOTE] if empirical_risk is None else []),
            f"The complexity rests on these rules: {', '.join(used)}.",
        ],
        fingerprints=_fingerprints(expression, rows, digests),
    )


def _derive(
    derivation: Derivation, measurement: Measurement, seed: int | None, risk: dict[str, Any]
) -> tuple[Derived, float]:
    """Return the limit on the risk, and the complexity in it. `seed` is None if all signs count."""
    label = "Bound every member by the complexity"
    if seed is None or measurement.is_constant:
        sure = measurement.sure_upper()
        step = derivation.apply(EMPIRICAL_RADEMACHER, label, share=1, complexity=sure, **risk)
        return step, sure
    if measurement.exact:
        mean, draws = measurement.mean_supremum(), len(measurement.widths)
        inputs: dict[str, Any] = {"mean_supremum": mean, "draws": draws} | risk
        return derivation.apply(MONTE_CARLO_RADEMACHER, label, share=1, seed=seed, **inputs), mean
    upper = derivation.apply(
        SELF_BOUNDED_UPPER,
        "Bound the complexity from random signs",
        share=_SIGNS_SHARE,
        seed=seed,
        **measurement.monte_carlo_inputs(),
    )
    rest = 1 - _SIGNS_SHARE
    step = derivation.apply(EMPIRICAL_RADEMACHER, label, share=rest, complexity=upper, **risk)
    return step, upper.value


def _range_of(expression: Expression, loss_range: Any) -> tuple[float, float]:
    if loss_range is not None:
        return check_range(loss_range, "loss_range")
    low, high = expression._range()
    if not 0 < high - low < math.inf:
        raise NotCertifiableError(
            f"A certificate needs a bounded loss, and {expression!r} has no range of its own. "
            "Declare the lowest and highest loss that can ever occur, as in loss_range=(0, 1), or "
            "compose the class with a bounded loss, such as losses.ramp(y)."
        )
    return low, high


def _claim_about(empirical_risk: Any, low: float, high: float) -> tuple[float, tuple[float, float]]:
    if empirical_risk is None:
        return 0.0, (0.0, high - low)
    if not (is_number(empirical_risk) and low <= empirical_risk <= high):
        raise InputError(
            f"Got empirical_risk={empirical_risk!r:.60}; pass a member's mean loss on these rows, "
            f"from {low:g} to {high:g}."
        )
    return float(empirical_risk), (low, high)


def _range_premises(expression: Expression, rows: Rows, low: float, high: float) -> list[Premise]:
    own = expression._range()
    if low <= own[0] and own[1] <= high:
        return [checked("range", f"By its definition, the loss lies from {low:g} to {high:g}.")]
    least, most = expression._extremes(rows)
    room = _RANGE_ROUNDING * (high - low)
    if (outside := (least < low - room) | (most > high + room)).any():
        row = int(outside.argmax())
        raise InputError(
            f"On data row {row + 1:,} the losses can run from {least[row]:.6g} to {most[row]:.6g}, "
            f"outside loss_range=({low:g}, {high:g}). Declare a range that holds for every member "
            "on every possible example."
        )
    return list(bounded_values(low, high))


def _fingerprints(expression: Expression, rows: Rows, digests: Keys) -> dict[str, str]:
    data = np.sort(mix(digests) + rows.keys).astype("<u8").tobytes()
    contents = {"data": data, "model": ascii(expression).encode()}
    return {role: hashlib.sha256(content).hexdigest()[:32] for role, content in contents.items()}
