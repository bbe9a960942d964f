import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadfield import InputError
from steadfield.changepoints import fused_lasso, fused_lasso_path
from steadfield.studies.signal_designs import steps


def weights(n, normalised):
    j = np.arange(1, n)
    return np.sqrt(j * (n - j) / n) if normalised else np.ones(n - 1)


def jumps(fit):
    return np.flatnonzero(np.abs(np.diff(fit.reshape(len(fit), -1), axis=0)).max(axis=1) > 1e-9) + 1


def assert_optimal(y, fit, bounds):
    y, fit = y.reshape(len(y), -1), fit.reshape(len(y), -1)
    duals = np.cumsum(fit - y, axis=0)
    np.testing.assert_allclose(duals[-1], 0, atol=1e-7)
    assert (np.linalg.norm(duals[:-1], axis=1) <= bounds * (1 + 1e-6)).all()
    at = jumps(fit) - 1
    sizes = np.diff(fit, axis=0)[at]
    along = (duals[at] * sizes).sum(axis=1) / np.linalg.norm(sizes, axis=1)
    np.testing.assert_allclose(along, bounds[at], rtol=1e-6)


@pytest.mark.parametrize("normalised", [True, False])
@pytest.mark.parametrize("channels", [1, 3])
def test_agrees_with_cvxpy(normalised, channels):
    y = steps([0, 1, 2], 60)[0][:, None] + np.random.default_rng(0).normal(0, 0.3, (60, channels))
    mu = cp.Variable(y.shape)
    variation = weights(60, normalised) @ cp.norm(mu[1:] - mu[:-1], 2, axis=1)
    cp.Problem(cp.Minimize(cp.sum_squares(y - mu) / 2 + 0.3 * variation)).solve(cp.CLARABEL)
    np.testing.assert_allclose(fused_lasso(y, 0.3, normalised=normalised), mu.value, atol=2e-4)


@given(
    st.integers(0, 9999), st.integers(2, 300), st.integers(1, 4), st.booleans(), st.floats(-3, 1)
)
def test_optimality(seed, n, channels, normalised, log_penalty):
    y = np.random.default_rng(seed).normal(size=(n, channels))
    y = y.cumsum(axis=0) if seed % 2 else y.round()
    fit = fused_lasso(y, 10**log_penalty, normalised=normalised)
    assert_optimal(y, fit, 10**log_penalty * weights(n, normalised))


@given(st.integers(0, 9999), st.sampled_from([5, 60, 260]), st.booleans(), st.booleans())
def test_path_gives_the_jumps_of_each_penalty(seed, n, normalised, tied):
    y = steps([0, 2, 4], n)[0] + np.random.default_rng(seed).normal(size=n)
    y = y.round() if tied else y
    path = fused_lasso_path(y, normalised=normalised)
    assert sorted(path.indices) == list(jumps(y))
    for penalty in path.penalties[:: n // 20 + 1]:
        for near in (0.9999 * penalty, 1.0001 * penalty):
            fit = fused_lasso(y, near, normalised=normalised)
            np.testing.assert_array_equal(path.at(near), jumps(fit))


def test_path_of_several_channels_is_group_lars():
    n, y = 40, np.random.default_rng(1).normal(size=(40, 3))
    X = np.tri(n, n - 1, -1) / weights(n, True)
    X -= X.mean(axis=0)
    path = fused_lasso_path(y, max_changes=10)
    # Up to each knot, the correlations of the jumps present shrink along fixed directions.
    residual = y - y.mean(axis=0)
    for k, penalty in enumerate(path.penalties):
        if k:
            active = X[:, path.indices[:k] - 1]
            fitted = active @ np.linalg.lstsq(active, residual)[0]
            residual = residual - (1 - penalty / path.penalties[k - 1]) * fitted
        norms = np.linalg.norm(X.T @ residual, axis=1)
        np.testing.assert_allclose([norms.max(), norms[path.indices[k] - 1]], penalty)


def test_only_the_normalised_path_finds_a_staircase():
    signal, truth = steps([0, 1, 2], 300)
    noisy = signal + np.random.default_rng(2).normal(0, 0.1, (500, 300))
    for normalised, low, high in [(True, 0.96, 1), (False, 0, 0.03)]:
        paths = [fused_lasso_path(y, normalised=normalised, max_changes=2) for y in noisy]
        assert low <= np.mean([set(path.indices) == set(truth) for path in paths]) <= high


@pytest.mark.parametrize("shape", [(50,), (50, 2)])
def test_units_and_extreme_penalties(shape):
    y = np.random.default_rng(3).normal(size=shape)
    tesla = fused_lasso(1e-13 * (y + 100), 1e-14)
    np.testing.assert_allclose(tesla / 1e-13 - 100, fused_lasso(y, 0.1), atol=1e-8)
    np.testing.assert_array_equal(fused_lasso(y, 0), y)
    np.testing.assert_allclose(fused_lasso(y, 1e300), np.broadcast_to(y.mean(axis=0), shape))
    assert not fused_lasso_path(np.ones(shape)).indices.size
    with pytest.raises(InputError, match="penalty"):
        fused_lasso(y, -1)
