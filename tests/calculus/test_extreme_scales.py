"""Limits hold where floating point runs out of digits."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from support import all_signs, most_failures

import rademacher as rd

TABLE = (np.random.default_rng(0).random((8, 6)) < 0.5).astype(float)
X = np.random.default_rng(1).normal(size=(10, 3))


def enumerated(table):
    return (all_signs(len(table)) @ table).max(axis=1).mean() / len(table)


def test_one_huge_row_does_not_merge_the_columns():
    huge, plain = TABLE.copy(), TABLE.copy()
    huge[0], plain[0] = 1e18, 0
    assert rd.complexity(rd.Finite(huge)).upper == pytest.approx(enumerated(plain))


def test_a_huge_translation_does_not_empty_a_union():
    left, right = (rd.Finite(half).translate(1e17) for half in np.hsplit(TABLE, 2))
    assert rd.complexity(left | right).upper >= enumerated(TABLE)


def test_a_tiny_class_keeps_its_monte_carlo_margin():
    tiny = 1e-170 * rd.Finite(TABLE)
    limits = np.array([rd.complexity(tiny, draws=200, rng=seed).upper for seed in range(60)])
    assert (limits < 1e-170 * enumerated(TABLE)).sum() <= most_failures(60, 0.05)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_the_cosine_kernel_ignores_the_length_of_a_row(form):
    directions = X / np.linalg.norm(X, axis=1, keepdims=True)
    exact = np.linalg.norm(all_signs(10) @ directions, axis=1).mean() / 10
    measured = rd.complexity(rd.KernelBall(1, "cosine"), form(X * 1e-16))
    assert measured.estimate == pytest.approx(exact)


def test_a_kernel_lost_to_rounding_is_not_called_exact():
    ball = rd.KernelBall(1, "rbf", gamma=0.5)
    far = rd.complexity(ball, csr_array(X + 1.7e9))
    assert far.kind == "upper bound"
    assert far.upper >= rd.complexity(ball, X).estimate


def test_a_users_class_with_data_for_each_row_must_state_its_extremes():
    class Labels(rd.FunctionClass):
        def suprema(self, X, signs):
            return abs((signs * np.resize([1, -1], 10)).mean(axis=1))

    with pytest.raises(rd.InputError, match=r"Define extremes\(X\)"):
        rd.complexity(Labels() | rd.ReLUNetwork([0.01]), X)
