import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.signal import lfilter

from steadfield import InputError, com_lasso
from steadfield.covariance_matching.between import Neighbourhoods, along_a_curve, unit_columns
from steadfield.covariance_matching.likelihood import Likelihood
from steadfield.covariance_matching.noise import as_noise
from steadfield.studies.signal_designs import array_snapshots, gaussian, snapshot_trial, steering

GRID = np.arange(-89.0, 90)
A = steering(GRID)
TRUTH = np.array([-19.6, 10.45])


@pytest.mark.parametrize("decibels", [[30, 0], [20, 0], [80, 0], [20, 20], [-10, -10]])
@pytest.mark.parametrize("noise", ["white", "diagonal"])
def test_both_sources_and_no_other(decibels, noise):
    for seed in range(8):
        fit = com_lasso(A, array_snapshots(seed, TRUTH, decibels), noise)
        np.testing.assert_allclose(fit.locate(GRID), TRUTH, atol=0.7 if decibels[1] < 0 else 0.2)
        np.testing.assert_allclose(10 * np.log10(fit.power), decibels, atol=2)
        assert fit.noise_covariance.diagonal().real.mean() == pytest.approx(1, abs=0.06)
        assert fit.misfit < 1.4


def test_the_places_maximise_the_exact_likelihood():
    Y = array_snapshots(0, [8.3, 12.1], [10, 0])
    S, fit = Y @ Y.conj().T / Y.shape[1], com_lasso(A, Y)

    def deviance(x):
        R = steering(x[:2]) * np.exp(x[2:4]) @ steering(x[:2]).conj().T + np.exp(x[4]) * np.eye(16)
        return np.linalg.slogdet(R)[1] + np.trace(np.linalg.solve(R, S)).real

    best = minimize(deviance, [8.3, 12.1, 2.3, 0, 0]).x
    np.testing.assert_allclose(fit.locate(GRID), best[:2], atol=0.01)
    np.testing.assert_allclose(fit.power, np.exp(best[2:4]), rtol=0.01)


@pytest.mark.parametrize("noise", ["white", "diagonal"])
def test_score_and_information_match_finite_differences(noise):
    neighbourhoods, structure = Neighbourhoods(unit_columns(A)[0]), as_noise(noise, 16)
    weights = np.ones(len(structure.gram()))
    likelihood = Likelihood(neighbourhoods, np.eye(16), 400.0, structure, 0 * weights)
    sources = likelihood.at(
        [neighbourhoods.at_column(c) for c in (70, 75)], np.array([9.0, 3]), weights
    )
    direction = np.random.default_rng(0).normal(size=len(likelihood.scoring(sources)[1])) * 1e-4
    model = np.linalg.inv(sources.whitener.conj().T @ sources.whitener)
    for covariance in (np.eye(16) * 2, model):
        likelihood = Likelihood(neighbourhoods, covariance, 400.0, structure, 0 * weights)
        low, mid, high = (likelihood._stepped(sources, s * direction).deviance for s in (-1, 0, 1))
        information, slope = likelihood.scoring(sources)
        assert (low - high) / 4 == pytest.approx(slope @ direction, rel=1e-4, abs=1e-7)
    assert (low - 2 * mid + high) / 2 == pytest.approx(
        direction @ information @ direction, rel=1e-3
    )


@given(st.integers(0, 999))
def test_units_phases_and_order_of_the_columns(seed):
    rng, truth = np.random.default_rng(seed), [-19.8, 10.1]
    Y, order = array_snapshots(seed, truth, [30, 0]), rng.permutation(len(GRID))
    scales = gaussian(rng, GRID.shape, True) * 1e-9
    plain, scaled = com_lasso(A, Y), com_lasso(A * scales, Y * 1e-13)
    np.testing.assert_allclose(scaled.position, plain.position, atol=0.02)
    np.testing.assert_allclose(
        scaled.power * abs(scales[plain.support] * 1e13) ** 2, plain.power, 0.01
    )
    shuffled = com_lasso(A[:, order], Y)
    assert shuffled.position is None
    assert sorted(order[shuffled.support]) == plain.support.tolist()


def test_a_grid_in_two_dimensions():
    rng, sensors = np.random.default_rng(0), np.mgrid[:5, :5].reshape(2, -1).T
    grid, truth = (
        np.mgrid[-0.7:0.7:0.05, -0.7:0.7:0.05].reshape(2, -1),
        [[-0.28, 0.32], [0.22, -0.08]],
    )
    Y = np.exp(1j * np.pi * sensors @ truth) * [30, 1] @ gaussian(rng, (2, 200), True)
    fit = com_lasso(np.exp(1j * np.pi * sensors @ grid), Y + gaussian(rng, Y.shape, True))
    np.testing.assert_allclose(fit.locate(grid.T).T, truth, atol=0.025)
    with pytest.raises(InputError, match="one for each column"):
        fit.locate([1, 2])


def test_more_sources_than_sensors_between_the_columns():
    truth, nested = np.linspace(-55, 55, 8) + 0.4, [0, 1, 2, 3, 7, 11]
    for seed in range(5):
        fit = com_lasso(A[nested], array_snapshots(seed, truth, [10] * 8, 2000)[nested])
        np.testing.assert_allclose(fit.locate(GRID), truth, atol=0.5)


def test_no_source_no_noise_and_a_limit():
    assert not any(len(com_lasso(A, array_snapshots(s, [], [])).support) for s in range(20))
    Y = steering(TRUTH) @ gaussian(np.random.default_rng(0), (2, 200), True)
    np.testing.assert_allclose(com_lasso(A, Y).locate(GRID), TRUTH, atol=1e-3)
    fit = com_lasso(A, array_snapshots(0, TRUTH, [0, 30]), max_sources=1)
    assert GRID[fit.support].tolist() == [10]


def test_rough_columns_are_not_a_curve():
    rough = lfilter([1], [1, -0.98], np.random.default_rng(0).normal(size=(20, 400)))[:, 200:]
    for columns in (rough, snapshot_trial(0, 15)[0], A[:, np.r_[:60, 63:179]]):
        assert along_a_curve(unit_columns(columns)[0]) is None


def test_the_noise_never_collapses_even_where_sources_are_not_moved():
    groups = np.stack([A, 0 * A], axis=2).reshape(16, -1)
    for seed in range(10):
        fit = com_lasso(groups, array_snapshots(seed, TRUTH, [30, 30]), group_size=2)
        assert fit.noise_covariance[0, 0].real > 0.8
        assert fit.misfit < 300
