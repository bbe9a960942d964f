import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import MultiTaskLasso

import steadfield as sf


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 90)) + 2
    coef = np.zeros((3, 90))
    coef[:, [3, 4, 5, 30, 31, 32]] = rng.choice([-1, 1], (3, 6))
    return X, X @ coef.T + 5 + 0.5 * rng.standard_normal((60, 3)), coef


def test_a_given_penalty_matches_scikit_learn(data):
    X, Y, _ = data
    ours, peer = sf.GroupLasso(0.2).fit(X, Y), MultiTaskLasso(0.2, tol=1e-12).fit(X, Y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-5)
    assert ours.dual_gap_ <= 1e-8


@pytest.mark.parametrize("targets", [0, slice(None)])
def test_a_criterion_finds_the_groups(data, targets):
    X, Y, coef = data
    model = sf.GroupLasso("ebic_r", groups=3).fit(X, Y[:, targets])
    assert_array_equal(model.coef_ != 0, coef[targets] != 0)


def test_cross_validation_recovers_the_coefficients_in_any_units(data):
    X, Y, coef = data
    model = sf.GroupLasso(groups=3, l1_ratio=0.9).fit(X, Y)
    assert np.abs(model.coef_ - coef).max() < 0.4
    scaled = sf.GroupLasso(groups=3, l1_ratio=0.9).fit(X * 1e-5, Y * 1e-13)
    assert_allclose(scaled.coef_ * 1e8, model.coef_, atol=1e-6)


def test_a_warm_start_gives_the_cold_answer(data):
    X, Y, _ = data
    warm = sf.GroupLasso(0.01, groups=3, warm_start=True).fit(X, Y).set_params(alpha=0.5).fit(X, Y)
    assert_allclose(warm.coef_, sf.GroupLasso(0.5, groups=3).fit(X, Y).coef_, atol=1e-7)
