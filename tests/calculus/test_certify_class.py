"""A certificate for every member of a class of losses."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import all_signs, most_failures

import rademacher as rd

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 30))
X /= np.linalg.norm(X, axis=1, keepdims=True)
Y = np.sign(X[:, 0])
RAMP = rd.L2Ball(2).compose(rd.losses.ramp(Y))
TABLE = RNG.integers(0, 2, (400, 20))
NATS = math.log(20)


class Features:
    """The features themselves, as losses."""

    def suprema(self, X, signs):
        return (signs @ X).max(axis=1) / len(X)


def test_an_enumerated_class_takes_the_empirical_bound():
    table = 3 * TABLE[:12, :2] - 1
    exact = (all_signs(12) @ table).max(axis=1).mean() / 12
    certificate = rd.certify_class(rd.Finite(table), loss_range=(-1, 2), delta=0.5)
    assert certificate.bound == pytest.approx(2 * exact + 3 * math.sqrt(2 * math.log(2) / 12))
    assert (certificate.observed, certificate.value_range) == (0, (0, 3))


def test_an_exact_supremum_takes_the_monte_carlo_bound():
    mean = rd.complexity(rd.Finite(TABLE)).estimate
    certificate = rd.certify_class(rd.Finite(TABLE), loss_range=(0, 1), empirical_risk=0.25)
    assert certificate.bound == pytest.approx(0.25 + 2 * mean + math.sqrt(2.002 * NATS / 400))


def test_a_contracted_class_shares_delta_between_signs_and_rows():
    certificate = rd.certify_class(RAMP, X)
    assert certificate.bound == pytest.approx(4 / 20 + math.sqrt(2 * math.log(20 / 0.95) / 400))
    assert [step.delta for step in certificate.steps] == pytest.approx([0.0025, 0.0475, 0])


def test_a_closed_form_alone_spends_nothing_on_signs():
    certificate = rd.certify_class(rd.VCClass(1).compose(rd.losses.zero_one(Y)), X)
    assert certificate.bound == pytest.approx(
        math.sqrt(math.log(401) / 200) + math.sqrt(NATS / 200)
    )


def test_the_largest_gap_of_stumps_on_coin_flips_is_covered():
    failures = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        features, labels = rng.normal(size=(60, 30)), rng.choice([-1, 1], 60)
        gap = rd.Stumps().suprema(features, labels)[0] / 2
        errors = rd.Stumps().compose(rd.losses.zero_one(labels))
        failures += rd.certify_class(errors, features, delta=0.2, draws=20, rng=seed).bound < gap
    assert failures <= most_failures(40, 0.2)


@pytest.mark.parametrize(
    ("loss_class", "data", "options"),
    [
        (RAMP, [X], {"empirical_risk": 0.3, "draws": 50, "rng": 7}),
        (RAMP, [sparse.csr_array(X)], {}),
        (rd.Finite(TABLE), [], {"loss_range": (0, 1)}),
        (Features(), [X], {"loss_range": (-1, 1)}),
        (rd.L1Ball(1).compose(rd.losses.hinge(Y)), [X], {"loss_range": (0, 2)}),
    ],
)
def test_a_saved_certificate_is_checked_against_its_class_and_data(
    loss_class, data, options, tmp_path
):
    rd.certify_class(loss_class, *data, **options).save(tmp_path / "class.json")
    assert rd.check(tmp_path / "class.json", *data, model=loss_class).passed


@pytest.mark.parametrize(
    ("loss_class", "data"),
    [
        (RAMP, X[::-1]),
        (rd.L2Ball(2).compose(rd.losses.ramp(-Y)), X),
        (rd.L2Ball(1).compose(rd.losses.ramp(Y, margin=0.5)), X),
    ],
)
def test_other_rows_labels_or_radii_fail_the_check(loss_class, data):
    assert not rd.check(rd.certify_class(RAMP, X), data, model=loss_class).passed


def test_what_is_trusted_of_a_users_function_is_a_declared_premise():
    loss = rd.losses.custom(np.tanh, lipschitz=1, value_range=(-1, 1))
    premises = rd.certify_class(rd.L2Ball(1).compose(loss), X).premises
    trusted = [premise.statement for premise in premises if premise.status == "declared"]
    assert sum("tanh" in statement for statement in trusted) == 2


TIMED = pd.DataFrame(X, index=pd.date_range("2020", periods=400))
NUMBERED = np.c_[X, np.arange(400)], rd.Stumps().compose(rd.losses.zero_one(np.sort(Y)))
TWICE = np.repeat(X[:200], 2, axis=0), rd.L2Ball(2).compose(rd.losses.ramp(np.repeat(Y[:200], 2)))


@pytest.mark.parametrize(("data", "loss_class"), [(TIMED, RAMP), TWICE, NUMBERED])
def test_timed_copied_or_numbered_rows_are_refused_unless_declared_independent(data, loss_class):
    with pytest.raises(rd.NotCertifiableError, match="independent=True"):
        rd.certify_class(loss_class, data)
    assert rd.certify_class(loss_class, data, independent=True).bound < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a bounded loss"),
        ({"loss_range": (0, 2.9)}, "data row 1 the losses can run from 0 to 3"),
        ({"loss_range": (0, 3), "empirical_risk": 4}, "empirical_risk=4"),
    ],
)
def test_a_range_that_is_absent_or_broken_is_refused(options, message):
    with pytest.raises(rd.InputError, match=message):
        rd.certify_class(rd.L2Ball(2).compose(rd.losses.hinge(Y)), X, **options)
