"""The textbook bounds for two classes: by the margin, and from radii that the user declares."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.derivation import Derivation, Derived
from rademacher._certificate.premises import checked, declared
from rademacher._certificate.record import Choice, Premise
from rademacher._certificate.rules import lipschitz
from rademacher._certificate.rules.complexity import MONTE_CARLO_UPPER
from rademacher._certificate.rules.models import INTEGER, MARGIN_BOUND, UNIT_BALL
from rademacher._errors import NotCertifiableError
from rademacher._models.outcome import Measure, Outcome
from rademacher._models.sample import Sample
from rademacher._models.training.kernel import Machine
from rademacher._models.training.reading import Reading
from rademacher._models.training.stumps import Vote
from rademacher._tables.digests import row_digests
from rademacher.bounds._margin import margin_of
from rademacher.bounds._numbers import Floats, round_up

NAMED_RULES = {
    "logistic": lipschitz.LOGISTIC_REGRESSION,
    "soft-margin": lipschitz.SOFT_MARGIN_SVM,
    "hard-margin": lipschitz.HARD_MARGIN_SVM,
}
_DRAWS = 200
_SIGNS_SHARE = Fraction(1, 10)
# Norms and lengths are long sums, so they are raised well past their rounding.
_ALLOWANCE = 1 + 1e-9
_TWO_CLASSES = declared("No label but the model's two classes can ever occur.")


def margin_method(
    derivation: Derivation, reading: Reading, sample: Sample, observed: float, settings: Any
) -> Outcome:
    delta, seed = settings["delta"], settings["rng"]
    rows = _independent_rows(sample, seed)
    margins, n = _margins(reading, "margin")[rows], len(rows)
    if isinstance(reading.body, Vote):
        share, choices = 1 - _SIGNS_SHARE, [reading.body.rescaling.choice]
        complexity = _stump_complexity(derivation, reading.body, sample, rows, seed)
    else:
        norm, squared_lengths, paid = _norms(reading)
        share, choices, margins = Fraction(1), list(paid), margins / max(norm, 1e-300)
        label = "Bound the complexity of all weights of length 1"
        complexity = derivation.apply(UNIT_BALL, label, trace=squared_lengths[rows].sum(), n=n)
    choices.append(reading.kind())
    price = sum(choice.nats for choice in choices)

    def terms(index: int) -> tuple[float, float, float]:
        nats = price + INTEGER.function(index) - math.log(delta * share)
        ramp = np.clip(1 - margins / margin_of(index), 0, 1).mean()
        return round_up(ramp, 1), 2 * complexity.value / margin_of(index), math.sqrt(2 * nats / n)

    # A margin below twice the complexity is vacuous, and so is one far above every row's.
    lowest = math.floor(4 * math.log2(max(2 * complexity.value, 1e-100)))
    index = min(range(lowest, lowest + 20 + 2 * n.bit_length()), key=lambda at: sum(terms(at)))
    ramp, spread, deviation = terms(index)
    limit = derivation.apply(
        MARGIN_BOUND,
        "Bound the error at the best margin",
        share=share,
        choices=[*choices, INTEGER.choose("margin", index=index)],
        seed=seed if sample.grouped else None,
        ramp_loss=ramp,
        complexity=complexity,
        index=index,
        n=n,
    )
    costly = isinstance(reading.body, Machine) and price > 100
    advice = (
        f"The constants in the kernel and its scaler cost {price:,.0f} nats. The default method "
        "pays far less for them, and CertifiedSearch (rademacher fit) pays nothing."
    )
    return Outcome(
        limit=limit,
        parts=[
            (f"Rows within the margin of {margin_of(index):.3g}", ramp - observed),
            ("Twice the complexity, over the margin", spread),
            ("Chance in the sample, and the price of choices", deviation),
        ],
        premises=[_TWO_CLASSES],
        notes=_group_notes(sample),
        warnings=[advice] if costly else [],
    )


def named_method(
    derivation: Derivation, reading: Reading, sample: Sample, observed: float, settings: Any
) -> Outcome:
    method, seed = settings["method"], settings["rng"]
    if isinstance(reading.body, Vote):
        raise NotCertifiableError(f'A vote of stumps has no radii for "{method}". Use "auto".')
    rows, margins = _independent_rows(sample, seed), _margins(reading, method)
    norm, squared_lengths, paid = _norms(reading)
    radii = {name: settings[name] for name in ("weight_radius", "feature_radius")}
    premises = _radius_premises(norm, np.sqrt(squared_lengths), **radii)
    reach, measure, surrogate = math.prod(radii.values()), None, settings.get("loss", "ramp")
    if method == "logistic":
        losses, ends = np.logaddexp(0, -margins), np.logaddexp(0, [-reach, reach]).tolist()
        observed = float(np.clip(sample.unit_means(losses).mean(), *ends))
        measure, surrogate = Measure("mean logistic loss", observed, (0.0, ends[1])), "logistic"
    else:
        losses = np.clip(1 - margins, 0, np.inf if surrogate == "hinge" else 1)
    if method == "hard-margin":
        _check_separated(margins)
    risk = float(losses[rows].mean())
    limit = derivation.apply(
        NAMED_RULES[method],
        "Bound the risk of every model within the declared radii",
        share=1,
        choices=paid if isinstance(reading.body, Machine) else (),
        seed=seed if sample.grouped else None,
        n=len(rows),
        **radii,
        **({} if method == "hard-margin" else {"empirical_risk": risk}),
    )
    spread = 2 * reach / math.sqrt(len(rows))
    parts = [
        (f"The {surrogate} loss beyond what was observed", risk - observed),
        ("Twice the complexity of the declared class", spread),
        ("Chance in the sample", limit.value - risk - spread),
    ]
    return Outcome(
        limit=limit,
        measure=measure,
        parts=[part for part in parts if abs(part[1]) > 1e-12],
        premises=[*premises, _TWO_CLASSES],
        notes=_group_notes(sample),
    )


def _radius_premises(
    norm: float, lengths: Floats, weight_radius: float, feature_radius: float
) -> list[Premise]:
    _check_radius("weight_radius", weight_radius, norm, "The model's weights have")
    longest = f"Data row {lengths.argmax() + 1:,} has"
    _check_radius("feature_radius", feature_radius, lengths.max(), longest)
    return [
        declared(
            f"The weight radius {weight_radius:g}, the feature radius {feature_radius:g}, the kind "
            "of model and the columns that it reads were fixed before seeing these rows.",
            prominent=True,
        ),
        checked(f"With the intercept, the weights' norm is {norm:.4g}."),
        checked(f"With the intercept's constant 1, the longest row's norm is {lengths.max():.4g}."),
        declared(f"No row longer than {feature_radius:g} can ever occur."),
    ]


def _margins(reading: Reading, method: str) -> Floats:
    if reading.contest.classes > 2:
        raise NotCertifiableError(
            f'The "{method}" method is for two classes, and this model has '
            f'{reading.contest.classes}. Use the default method, "auto".'
        )
    return reading.contest.margins(reading.scores, reading.labels)[:, 0]


def _norms(reading: Reading) -> tuple[float, Floats, tuple[Choice, ...]]:
    """Return the weights' norm, the rows' squared lengths, and the price of their space."""
    body = reading.body
    if isinstance(body, Machine):
        squared = body.expansion.squared_norm(body.kernel) + body.expansion.intercept[0] ** 2
        lengths = body.kernel.diagonal(body.rescaling.rows) + 1
        return math.sqrt(squared) * _ALLOWANCE, lengths, body.exact_price()
    assert isinstance(body, list)
    return math.sqrt(body[0].squared_norm()), body[0].squared_lengths(), body[0].choices


def _independent_rows(sample: Sample, seed: int) -> NDArray[np.intp]:
    """Return all rows, or one drawn at random from each group."""
    order = np.lexsort((row_digests(sample.y), sample.digests, sample.keys))
    _, starts, sizes = np.unique(sample.keys[order], return_index=True, return_counts=True)
    draws = sample.uniforms(seed, "row of a group")[order[starts]]
    return order[starts + (draws * sizes).astype(np.intp)]


def _group_notes(sample: Sample) -> list[str]:
    return ["This method uses one row, drawn at random, from each group."] * sample.grouped


def _stump_complexity(
    derivation: Derivation, vote: Vote, sample: Sample, rows: NDArray[np.intp], seed: int
) -> Derived:
    from rademacher._kernels.stumps import stump_suprema

    features = vote.rescaling.rows[rows]
    suprema = stump_suprema(features, keys=sample.keys[rows], seed=seed, draws=_DRAWS)
    return derivation.apply(
        MONTE_CARLO_UPPER,
        "Measure the complexity of all stumps on all features",
        share=_SIGNS_SHARE,
        choices=[vote.rescaling.choice],
        seed=seed,
        mean_supremum=float(suprema.mean()),
        spread_squares=len(rows),
        n=len(rows),
        draws=_DRAWS,
    )


def _check_radius(name: str, radius: float, norm: float, what_has: str) -> None:
    if norm > radius:
        raise NotCertifiableError(
            f"{what_has} the norm {norm:.6g} on the raw columns, with the intercept counted, which "
            f"is above {name}={radius:g}. A radius must be fixed beforehand, so raising it now "
            'proves nothing. Use the method "auto" or "margin", which need no radii.'
        )


def _check_separated(margins: Floats) -> None:
    if margins.min() < 1:
        raise NotCertifiableError(
            f"A hard margin needs a margin of at least 1 on every row, but data row "
            f'{margins.argmin() + 1:,} has {margins.min():.6g}. Use the method "soft-margin".'
        )
