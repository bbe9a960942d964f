import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import enet_path

from steadfield.solvers import alpha_max, elastic_net, elastic_net_path, lasso
from steadfield.solvers.l1.separated import SeparatedNet


def problem(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * rng.uniform(0.5, 2, p)
    return X, X[:, :60] @ rng.normal(size=60) + rng.normal(size=n)


@pytest.fixture
def outcomes(monkeypatch):
    """Whether each attempt at coordinate descent succeeded."""
    seen, solve = [], SeparatedNet.solve

    def recorded(net):
        seen.append((solution := solve(net)) is not None)
        return solution

    monkeypatch.setattr(SeparatedNet, "solve", recorded)
    return seen


@pytest.mark.parametrize("shape", [(1001, 301), (502, 1500)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("positive", [False, True])
def test_sweeps_agree_with_scikit_learn(shape, l1_ratio, positive, outcomes):
    X, y = problem(*shape)
    alpha, options = 0.08 * alpha_max(X, y, l1_ratio), {"l1_ratio": l1_ratio, "positive": positive}
    expected = enet_path(X, y, alphas=[alpha], tol=1e-14, max_iter=10**4, **options)[1][:, 0]
    solution = elastic_net(X, y, alpha, **options)
    assert outcomes == [True]
    assert solution.converged
    assert_allclose(solution.coef, expected, atol=1e-8)
    assert_array_equal(solution.support, expected != 0)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-50, 1e50), (1e50, 1e-50)])
def test_sweeps_agree_with_active_sets_under_weights_and_units(x_unit, y_unit, outcomes):
    X, y = problem(1000, 300)
    X[:, 5], weights = 0, np.r_[np.linspace(0.5, 2, 298), 0, 0]
    coef = lasso(X * x_unit, y * y_unit, 0.1 * x_unit * y_unit, weights=weights).coef
    exact = lasso(X, y, 0.1, weights=weights, start=np.zeros(300)).coef
    assert outcomes == [True]
    assert_allclose(coef * x_unit / y_unit, exact, atol=1e-8)


@pytest.mark.parametrize("fault", ["shared", "repeated"])
def test_correlated_or_repeated_columns_go_to_the_active_sets(fault, outcomes):
    X, y = problem(1000, 300)
    if fault == "shared":
        X += X[:, :1]
    else:
        X[:, 200:230] = X[:, :30]
    solution = lasso(X, y, 0.05)
    assert outcomes == [False]
    assert solution.converged
    assert np.linalg.matrix_rank(X[:, solution.support]) == solution.support.sum()


@pytest.mark.parametrize("shape", [(1000, 300), (150, 1500)])
def test_a_net_path_with_many_active_columns_agrees_with_scikit_learn(shape):
    X, y = problem(*shape)
    path = elastic_net_path(X, y, 50, 0.5, eps=0.02)
    expected = enet_path(X, y, l1_ratio=0.5, alphas=path.alphas, tol=1e-14, max_iter=10**5)[1].T
    assert path.supports[-1].sum() > 50
    assert_allclose(path.coef, expected, atol=1e-7)
