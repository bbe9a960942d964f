import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import MultiTaskElasticNet

from steadfield.exceptions import ConvergenceWarning, InputError
from steadfield.solvers import group_elastic_net, group_lasso, group_path
from steadfield.solvers.group import scales
from steadfield.solvers.group.descent import GroupDescent
from steadfield.solvers.group.net import GroupRegression


def problem(n=30, p=60, targets=4, seed=0, rho=0.9):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    Y = X[:, :: max(p // 3, 1)].sum(axis=1, keepdims=True) * rng.standard_normal(targets)
    return X, Y + 0.3 * rng.standard_normal((n, targets))


def assert_optimal(X, Y, coef, alpha, labels, l1_ratio=1.0, weights=None):
    B = np.atleast_2d(coef).T
    pull = X.T @ (Y.reshape(len(X), -1) - X @ B) / len(X) - alpha * (1 - l1_ratio) * B
    for number, label in enumerate(np.unique(labels)):
        threshold = alpha * l1_ratio * (1 if weights is None else weights[number])
        block, force = B[labels == label], pull[labels == label]
        if block.any():
            assert_allclose(force, threshold * block / np.linalg.norm(block), atol=1e-5 * alpha)
        else:
            assert np.linalg.norm(force) <= threshold * (1 + 1e-6)


@given(
    n=st.integers(2, 30),
    p=st.integers(1, 60),
    targets=st.sampled_from([1, 3, 50]),
    fraction=st.sampled_from([0.9, 0.3, 0.02, 1e-3]),
    l1_ratio=st.sampled_from([1.0, 0.5, 0.01]),
    seed=st.integers(0, 1000),
)
def test_optimality_conditions_hold(n, p, targets, fraction, l1_ratio, seed):
    X, Y = problem(n, p, targets, seed)
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, p // 2 + 1, p)
    weights = rng.uniform(0.5, 2, len(np.unique(labels)))
    alpha = fraction * GroupRegression(X, Y, labels, weights, l1_ratio).alpha_max
    solution = group_elastic_net(X, Y, alpha, l1_ratio, groups=labels, weights=weights)
    assert solution.converged
    assert solution.gap <= 1e-8
    assert_optimal(X, Y, solution.coef, alpha, labels, l1_ratio, weights)


def test_without_groups_it_is_the_multi_task_net():
    X, Y = problem(rho=0.3)
    peer = MultiTaskElasticNet(alpha=0.1, l1_ratio=0.7, fit_intercept=False, tol=1e-12).fit(X, Y)
    assert_allclose(group_elastic_net(X, Y, 0.1, 0.7).coef, peer.coef_, atol=1e-6)


def test_every_way_of_giving_groups_agrees():
    X, Y = problem(p=6)
    expected = group_lasso(X, Y, 0.1, groups=2).coef
    for groups in ([2, 2, 2], list("aabbcc"), [[0, 1], [5, 4], [2, 3]], np.arange(6).reshape(3, 2)):
        assert_allclose(group_lasso(X, Y, 0.1, groups=groups).coef, expected, atol=1e-8)


@pytest.mark.parametrize("groups", [4, 0, 1.5, [], [2, 2], [[0, 1], [1, 2, 3, 4]], [6, 0], "abc"])
def test_groups_that_are_no_partition_are_refused(groups):
    with pytest.raises(InputError, match="groups"):
        group_lasso(*problem(p=6), 0.1, groups=groups)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-5, 1e-13), (1e6, 1e6)])
def test_units_do_not_matter(x_unit, y_unit):
    X, Y = problem(targets=40)
    scaled = group_lasso(X * x_unit, Y * y_unit, 0.2 * x_unit * y_unit, groups=3)
    plain = group_lasso(X, Y, 0.2, groups=3)
    assert_array_equal(scaled.support, plain.support)
    assert_allclose(scaled.coef * x_unit / y_unit, plain.coef, atol=1e-8)


def test_zero_and_repeated_groups():
    X, Y = problem()
    X[:, 3:6], X[:, 6:9], X[:, 1] = 0, X[:, 18:21], 0
    coef = group_lasso(X, Y, 0.01, groups=3).coef
    assert not coef[:, [1, 3, 4, 5]].any()
    assert_optimal(X, Y, coef, 0.01, np.arange(60) // 3)


def test_a_group_of_zero_weight_is_not_penalised():
    X, Y = problem()
    weights = np.r_[1, 0, np.ones(18)]
    coef = group_lasso(X, Y, 0.2, groups=3, weights=weights).coef
    assert_optimal(X, Y, coef, 0.2, np.arange(60) // 3, weights=weights)


def test_a_large_penalty_or_no_signal_gives_an_empty_solution():
    X, Y = problem(targets=40)
    largest = np.linalg.norm((X.T @ Y).reshape(20, -1), axis=1).max() / len(X)
    for data, alpha in ((Y, largest), (Y, 9 * largest), (0 * Y, 1.0)):
        solution = group_lasso(X, data, alpha, groups=3, start=np.ones((40, 60)))
        assert not solution.coef.any()
        assert "penalty" in solution.note
    assert group_lasso(X, Y, 0.999 * largest, groups=3).support.sum() == 3


def test_a_warm_start_from_a_larger_solution_changes_nothing():
    X, Y = problem()
    larger = group_lasso(X, Y, 0.001, groups=3).coef
    warm = group_lasso(X, Y, 0.5, groups=3, start=larger)
    assert_allclose(warm.coef, group_lasso(X, Y, 0.5, groups=3).coef, atol=1e-7)


def test_input_of_any_layout_is_left_unchanged():
    X, Y = problem()
    X = np.asfortranarray(X, np.float32)
    X.flags.writeable = False
    before = Y.copy()
    assert_allclose(group_lasso(X, Y, 0.1).coef, group_lasso(X.tolist(), Y, 0.1).coef)
    assert_array_equal(Y, before)


def test_the_iteration_limit_gives_one_truthful_warning():
    with pytest.warns(ConvergenceWarning) as caught:
        solution = group_lasso(*problem(), 1e-3, max_iter=1)
    assert len(caught) == 1
    assert not solution.converged
    assert solution.gap > 1e-8


def test_more_active_columns_than_one_newton_step_takes(monkeypatch):
    monkeypatch.setattr(scales, "_NEWTON_COLUMNS", 20)
    X, Y = problem(targets=40)
    solution = group_elastic_net(X, Y, 0.05, groups=2)
    assert solution.support.sum() > 40
    assert_optimal(X, Y, solution.coef, 0.05, np.arange(60) // 2, 0.5)


@pytest.mark.parametrize("noise", [1.0, 1e-5])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.9])
def test_few_groups_among_many_columns_and_targets(noise, l1_ratio):
    X, _ = problem(n=80, p=600)
    rng = np.random.default_rng(1)
    Y = X[:, [7, 300]] @ rng.standard_normal((2, 70)) + noise * rng.standard_normal((80, 70))
    alpha = (0.2 if noise == 1 else 1e-4) * GroupRegression(X, Y, 2).alpha_max
    coef = group_elastic_net(X, Y, alpha, l1_ratio, groups=2).coef
    assert_optimal(X, Y, coef, alpha, np.arange(600) // 2, l1_ratio)


def test_the_path_starts_empty_is_optimal_and_ends_at_max_active():
    X, Y = problem()
    path = group_path(X, Y[:, 0], 30, groups=3, eps=1e-3, max_active=6)
    active = path.supports.sum(axis=1) // 3
    assert active[0] == 0
    assert active[:-1].max() < 6 <= active[-1]
    assert "6 groups" in path.stop
    for alpha, coef in zip(path.alphas, path.coef, strict=True):
        assert_optimal(X, Y[:, 0], coef, alpha, np.arange(60) // 3)


def one_target(kind, n, p):
    rng = np.random.default_rng(3)
    X = problem(n, p, rho=0.5)[0]
    if kind == "shared":
        X += 2 * rng.standard_normal((n, 2)) @ rng.standard_normal((2, p))
    if kind == "uneven":
        X *= 10 ** rng.uniform(-1, 1, p)
    return X, X[:, :10] @ rng.standard_normal(10) + rng.standard_normal(n)


@pytest.mark.parametrize("kind", ["plain", "shared", "uneven"])
@pytest.mark.parametrize(("n", "p"), [(60, 600), (300, 100)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_block_descent_alone_solves_a_path_of_one_target(kind, n, p, l1_ratio):
    X, y = one_target(kind, n, p)
    regression = GroupRegression(X, y, 5, l1_ratio=l1_ratio)
    for alpha in regression.alpha_max * np.geomspace(1, 0.01, 20):
        assert_optimal(X, y, regression.solution(alpha).coef, alpha, np.arange(p) // 5, l1_ratio)
    assert isinstance(regression.search, GroupDescent)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-45, 1e45), (1e45, 1e-45)])
def test_one_target_agrees_with_newton_in_units_beyond_single_precision(x_unit, y_unit):
    X, y = one_target("shared", 60, 600)
    path = group_path(X * x_unit, y * y_unit, 20, groups=5)
    newton = group_path(X, np.c_[y, 0 * y], 20, groups=5)
    assert_allclose(path.coef * x_unit / y_unit, newton.coef[:, 0], atol=1e-6)


def test_newton_takes_over_where_block_descent_crawls():
    X, Y = problem(n=80, p=60, rho=0.9999)
    regression = GroupRegression(X, Y[:, 0], 2)
    alpha = 1e-5 * regression.alpha_max
    assert_optimal(X, Y[:, 0], regression.solution(alpha).coef, alpha, np.arange(60) // 2)
    assert not isinstance(regression.search, GroupDescent)


def test_one_target_with_a_start_a_free_group_and_empty_columns():
    X, y = one_target("plain", 40, 100)
    X[:, 20:27], weights = 0, np.r_[1, 0, np.ones(18)]
    for start in None, np.ones(100):
        coef = group_lasso(X, y, 0.05, groups=5, weights=weights, start=start).coef
        assert not coef[20:27].any()
        assert_optimal(X, y, coef, 0.05, np.arange(100) // 5, weights=weights)


def test_the_gap_of_an_unfinished_target_bounds_its_excess():
    X, y = one_target("plain", 60, 600)

    def objective(coef):
        norms = np.linalg.norm(coef.reshape(-1, 5), axis=1)
        return np.mean((y - X @ coef) ** 2) / 2 + 0.02 * norms.sum()

    with pytest.warns(ConvergenceWarning):
        rough = group_lasso(X, y, 0.02, groups=5, max_iter=1)
    best = objective(group_lasso(X, y, 0.02, groups=5).coef)
    assert 1e-3 < 1 - best / objective(rough.coef) <= rough.gap
