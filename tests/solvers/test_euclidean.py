import cvxpy as cp
import numpy as np
import pytest

from steadfield import InputError
from steadfield.solvers import ped
from steadfield.solvers.euclidean.regression import ped_alpha_max


def problem(seed, n=15, p=40, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X /= np.linalg.norm(X, axis=0)
    return X, X[:, :3] @ rng.normal(0, 2, 3) + noise * rng.normal(size=n) / n**0.5


def objective(X, y, alpha, coef):
    return np.linalg.norm(y - X @ coef) + alpha * (abs(coef).sum() * np.linalg.norm(coef)) ** 0.5


@pytest.mark.parametrize("fraction", [0.95, 0.75, 0.3])
@pytest.mark.parametrize(("seed", "noise"), [(0, 0), (1, 0.3), (2, 3)])
def test_no_worse_than_cvxpy_on_a_grid_over_t(seed, noise, fraction):
    X, y = problem(seed, noise=noise)
    alpha = fraction * ped_alpha_max(X, y)
    b, prices = cp.Variable(40), cp.Parameter(2, nonneg=True)
    convex = cp.Problem(
        cp.Minimize(cp.norm(y - X @ b) + prices[0] * cp.norm1(b) + prices[1] * cp.norm(b))
    )
    values = []
    for t in np.geomspace(40**-0.25, 1, 40):
        prices.value = alpha / 2 * np.array([t, 1 / t])
        convex.solve("CLARABEL")
        values.append(objective(X, y, alpha, b.value))
    assert objective(X, y, alpha, ped(X, y, alpha).coef) <= min(values) * (1 + 1e-7)


def test_the_scan_escapes_a_local_minimum():
    X, y = problem(9, 30, 300, 1.0)
    alpha = 0.8 * ped_alpha_max(X, y)
    local = objective(X, y, alpha, ped(X, y, alpha, scan=False).coef)
    assert objective(X, y, alpha, ped(X, y, alpha).coef) < 0.999 * local


def test_the_largest_useful_penalty_is_exact():
    X, y = problem(0)
    largest = ped_alpha_max(X, y)
    assert ped(X, y, largest).note
    below = largest * (1 - 1e-4)
    assert objective(X, y, below, ped(X, y, below).coef) < np.linalg.norm(y)


def test_equal_columns_get_equal_coefficients():
    X, y = problem(0)
    X[:, 5] = X[:, 2]
    coef = ped(X, y, 0.6).coef
    assert coef[5] == pytest.approx(coef[2])
    assert coef[5] != 0


def test_the_threshold_drops_small_coefficients_and_refits():
    X, y = problem(1)
    whole = ped(X, y, 0.4).coef
    kept = abs(whole) >= 0.5 * np.linalg.norm(whole) / 15**0.5
    thresholded = ped(X, y, 0.4, threshold=0.5).coef
    assert 0 < kept.sum() < np.count_nonzero(whole)
    assert not thresholded[~kept].any()
    np.testing.assert_allclose(thresholded[kept], ped(X[:, kept], y, 0.4).coef, atol=1e-6)


def test_units_other_targets_and_starts_do_not_matter():
    X, y = problem(1)
    units = np.geomspace(1e-5, 1e6, 40)
    Y = np.column_stack([problem(2)[1], 0 * y, y * 1e-13])
    expected = ped(X, y, 0.7).coef
    np.testing.assert_allclose(ped(X * units, Y, 0.7).coef[2] * units / 1e-13, expected, atol=1e-6)
    np.testing.assert_allclose(ped(X, y, 0.7, start=ped(X, y, 0.1).coef).coef, expected, atol=1e-6)


@pytest.mark.parametrize("arguments", [{"alpha": 0}, {"alpha": 1, "weights": np.arange(40)}])
def test_every_feature_must_be_penalised(arguments):
    with pytest.raises(InputError, match="above"):
        ped(*problem(0), **arguments)


@pytest.mark.parametrize("seed", [237, 674])
def test_descent_converges_along_a_flat_valley_that_is_not_convex(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 500))
    y = X[:, :3] @ [2, 1, 1] + 2 * rng.normal(size=100)
    assert ped(X, y, 0.85 * ped_alpha_max(X, y), scan=False).gap < 1e-8
