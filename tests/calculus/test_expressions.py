"""Random expressions against an oracle that lists members and tries every sign vector."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import all_signs

import rademacher as rd
from rademacher._kernels.signs import sign_matrix


class Box(rd.FunctionClass):
    """Linear functions with every weight from 0 to 1, which is not symmetric."""

    def suprema(self, X, signs):
        return np.maximum(signs @ X, 0).sum(axis=1) / len(X)


@dataclass
class Case:
    expression: Any
    # Rows by members: all of them for a finite class, and otherwise some.
    members: np.ndarray
    finite: bool
    # The supremum for each sign vector, where the rules give it exactly.
    support: Any


def listed(expression, members, finite=True):
    return Case(expression, members, finite, lambda signs: (signs @ members).max(1) / len(members))


def leaf(kind, X, rng):
    n, width = X.shape
    if kind == "finite":
        table = rng.normal(size=(n, rng.integers(1, 4)))
        return listed(rd.Finite(table), table)
    if kind == "l1":
        return listed(rd.L1Ball(1.5), 1.5 * np.hstack([X, -X]), finite=False)
    if kind == "box":
        corners = np.array(list(itertools.product((0, 1), repeat=width)))
        return listed(Box(), X @ corners.T, finite=False)
    if kind in ("stumps", "vc"):
        cuts = [column > t for column in X.T for t in (-np.inf, *column)]
        stumps = np.unique(2.0 * np.array([*cuts, *np.logical_not(cuts)]) - 1, axis=0).T
        if kind == "stumps":
            return listed(rd.Stumps(), stumps)
        # Stumps on two features shatter at most 4 points.
        return Case(rd.VCClass(4), stumps, False, None)
    weights = rng.normal(size=(width, 12))
    weights /= np.linalg.norm(weights, axis=0)
    if kind == "relu":
        outputs = np.maximum(X @ weights, 0)
        return Case(rd.ReLUNetwork([1, 1]), np.hstack([outputs, -outputs]), False, None)
    ball = rd.L2Ball(1) if kind == "l2" else rd.KernelBall(1, lambda A, B: A @ B.T)
    return Case(ball, X @ weights, False, lambda signs: np.linalg.norm(signs @ X, axis=1) / n)


def combine(expression, members, parts, support):
    exact = all(part.support for part in parts)
    return Case(expression, members, all(part.finite for part in parts), support if exact else None)


def build(tree, X, rng):
    if isinstance(tree, str):
        return leaf(tree, X, rng)
    operation, *branches = tree
    parts = [build(branch, X, rng) for branch in branches]
    a, b, n = parts[0], parts[-1], len(X)
    if operation == "scale":
        c = float(rng.choice([-2, -0.5, 0, 3]))
        flip = -1 if c < 0 else 1
        return combine(
            c * a.expression, c * a.members, parts, lambda s: abs(c) * a.support(flip * s)
        )
    if operation == "translate":
        v = rng.normal(size=n) * 3
        moved = a.members + v[:, None]
        return combine(a.expression.translate(v), moved, parts, lambda s: a.support(s) + s @ v / n)
    if operation == "hull":
        mixed = np.column_stack([a.members, a.members.mean(axis=1)])
        return Case(a.expression.convex_hull(), mixed, False, a.support)
    if operation == "sum":
        sums = (a.members[:, :, None] + b.members[:, None, :]).reshape(n, -1)
        return combine(
            a.expression + b.expression, sums, parts, lambda s: a.support(s) + b.support(s)
        )
    if operation == "union":
        both = np.hstack([a.members, b.members])
        either = a.expression | b.expression
        return combine(either, both, parts, lambda s: np.maximum(a.support(s), b.support(s)))
    y, weights = rng.choice([-1, 1], n), rng.uniform(0.2, 2, n)
    column = y[:, None]
    loss, values = [
        (rd.losses.ramp(y, margin=0.5), np.clip(1 - 2 * column * a.members, 0, 1)),
        (rd.losses.hinge(y), np.maximum(1 - column * a.members, 0)),
        (rd.losses.logistic(y), np.log1p(np.exp(-column * a.members))),
        (rd.losses.absolute(weights), abs(a.members - weights[:, None])),
        (rd.losses.clipped_squared(y, cap=4), np.minimum((a.members - column) ** 2, 4)),
        (
            rd.losses.custom(lambda f: np.sin(weights * f), lipschitz=weights),
            np.sin(weights[:, None] * a.members),
        ),
    ][rng.integers(6)]
    composed = a.expression.compose(loss)
    return listed(composed, values) if a.finite else Case(composed, values, False, None)


TREES = st.recursive(
    st.sampled_from(["finite", "finite", "stumps", "l1", "l2", "kernel", "box", "vc", "relu"]),
    lambda inner: (
        st.tuples(st.sampled_from(["scale", "translate", "hull", "compose"]), inner)
        | st.tuples(st.sampled_from(["sum", "union", "union"]), inner, inner)
    ),
    max_leaves=3,
)


def make(tree, n, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, size=(n, 2)) * 0.7
    return X, build(tree, X, rng)


@settings(max_examples=300)
@given(TREES, st.integers(1, 12), st.integers(0, 10**6))
def test_equalities_hold_to_rounding_and_inequalities_hold(tree, n, seed):
    X, case = make(tree, n, seed)
    signs = all_signs(n)
    measured = rd.complexity(case.expression, X)
    assert measured.draws == 0
    if case.support:
        truth = case.support(signs)
        assert measured.kind == "exact"
        assert measured.estimate == pytest.approx(truth.mean(), abs=1e-7)
        assert measured.upper == pytest.approx(truth.mean(), abs=1e-4)
        assert case.expression.suprema(X, signs) == pytest.approx(truth, abs=1e-6)
    else:
        assert (measured.kind, measured.estimate) == ("upper bound", None)
        truth = (signs @ case.members[:, :2000]).max(axis=1) / n
    assert measured.upper >= truth.mean() - 1e-12
    assert measured.closed_form is None or measured.closed_form >= measured.upper


@settings(max_examples=100)
@given(TREES, st.integers(17, 24), st.integers(0, 10**6))
def test_all_parts_are_measured_on_the_same_random_signs(tree, n, seed):
    X, case = make(tree, n, seed)
    signs = sign_matrix(np.arange(n, dtype=np.uint64), seed, 200)
    measured = rd.complexity(case.expression, X, draws=200, rng=seed)
    if case.support:
        mean = (case.support(signs) + case.support(-signs)).mean() / 2
        assert measured.estimate == pytest.approx(min(mean, measured.upper), abs=1e-4)
    else:
        products = signs @ case.members[:, :2000]
        assert measured.upper >= 0.8 * np.ptp(products, axis=1).mean() / (2 * n)


@settings(max_examples=60)
@given(TREES, st.integers(2, 9), st.integers(0, 10**6))
def test_the_limit_from_few_draws_covers_the_enumerated_value(tree, n, seed):
    X, case = make(tree, n, seed)
    exact = rd.complexity(case.expression, X).upper
    sampled = rd.complexity(case.expression, X, draws=40, delta=1e-4, rng=seed)
    assert sampled.upper >= exact - 1e-4


def test_a_result_lists_its_rules_from_the_inside_out():
    X, y = np.eye(3), [1, -1, 1]
    expression = (2 * rd.L2Ball(1) | rd.Stumps()).convex_hull().compose(rd.losses.ramp(y))
    assert rd.complexity(expression, X).rules == (
        *("norm-ball", "scaling", "stumps", "massart", "union"),
        *("convex-hull", "contraction", "enumeration"),
    )


def test_the_union_limit_is_exact_for_two_single_functions_on_one_row():
    # Constants 0 and 4: the complexity is half their distance.
    nothing = rd.ReLUNetwork([0])
    assert rd.complexity(nothing | nothing.translate(4), [[1]]).upper == pytest.approx(2)


def test_the_error_rate_of_stumps_has_exactly_half_their_complexity():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(11, 3)), rng.integers(0, 2, 11)
    errors = rd.complexity(rd.Stumps().compose(rd.losses.zero_one(y)), X)
    assert errors.estimate == pytest.approx(rd.complexity(rd.Stumps(), X).estimate / 2)


def test_numpy_operands_and_differences_work_on_either_side():
    table, signs = np.array([[0.0, 1.0], [2.0, -1.0]]), all_signs(2)
    shifted = np.array([1.0, 2.0]) - np.float64(-2) * rd.Finite(table) - rd.Finite(table)
    members = (2 * table[:, :, None] - table[:, None, :]).reshape(2, -1) + np.array([[1], [2]])
    assert shifted.suprema(None, signs) == pytest.approx((signs @ members).max(axis=1) / 2)


def test_a_large_shared_offset_does_not_blur_a_union():
    rng = np.random.default_rng(1)
    first, second = rng.normal(size=(2, 200, 5))
    offsets = 1e7 * rng.normal(size=(200, 1))
    near = rd.complexity(rd.Finite(first) | rd.Finite(second))
    far = rd.complexity(rd.Finite(first + offsets) | rd.Finite(second + offsets))
    assert far.estimate == pytest.approx(near.estimate, rel=1e-4)
    assert far.upper == pytest.approx(near.upper, rel=1e-3)
