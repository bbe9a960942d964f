import pickle
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model

from steadfield import InputError
from steadfield.exceptions import ConvergenceWarning
from steadfield.solvers import (
    Design,
    Gram,
    alpha_max,
    elastic_net,
    elastic_net_path,
    gram_lars_path,
    lars_path,
    lasso,
)
from steadfield.solvers.l1 import engine

KINDS = ["plain", "ties", "duplicates", "smooth", "centred"]


def problem(n=30, p=60, targets=(), kind="plain", seed=0):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, p)), rng.normal(size=(n, *targets))
    if kind == "ties":
        return X.round(), y.round()
    if kind == "duplicates":
        X = X[:, rng.integers(p, size=p)] * (np.arange(p) > 0)
    if kind == "smooth":
        X = X.cumsum(axis=1)
    if kind == "centred":
        X = (X - X.mean(axis=0)) * 10 ** rng.uniform(-2, 2, p)
    return X, y


def assert_optimal(X, y, coef, alpha, l1_ratio=1.0, weights=1.0, positive=False, correction=None):
    l1 = alpha * l1_ratio * weights
    pull = (y.T - coef @ X.T) @ X / len(X) - alpha * (1 - l1_ratio) * weights * coef
    if correction is not None:
        pull += coef @ correction
    excess = (pull if positive else abs(pull)) - l1
    violation = np.where(coef != 0, abs(pull - l1 * np.sign(coef)), excess)
    assert (violation <= 1e-8 * (X**2).mean(axis=0) ** 0.5 * abs(y).max()).all()
    assert not positive or coef.min() >= 0


@st.composite
def hard_problems(draw):
    # 1100 features are too many to take whole, so they are screened.
    p, seed = draw(st.sampled_from([1, 8, 40, 200, 1100])), draw(st.integers(0, 999))
    X, Y = problem(draw(st.integers(1, 25)), p, (7,), draw(st.sampled_from(KINDS)), seed)
    weights = np.ones(p)
    if draw(st.booleans()):
        weights = np.random.default_rng(seed).uniform(0.5, 2, p) * (np.arange(p) != 2)
    return X, Y, {"weights": weights, "positive": draw(st.booleans())}


@settings(max_examples=120)
@given(hard_problems(), st.sampled_from([1, 0.3, 0.01, 1e-5]), st.sampled_from([1, 0.5, 0.01]))
def test_fits_are_optimal(case, fraction, l1_ratio):
    X, Y, options = case
    alpha = fraction * abs(X.T @ Y).max() / len(X)
    fit = elastic_net(X, Y, alpha, l1_ratio, **options)
    assert_optimal(X, Y, fit.coef, alpha, l1_ratio, **options)
    assert fit.converged.all()


@settings(max_examples=60)
@given(hard_problems(), st.sampled_from([1, 0.5]))
def test_paths_are_optimal(case, l1_ratio):
    X, Y, options = case
    path = elastic_net_path(X, Y[:, :2], 15, l1_ratio, **options)
    assert len(path) == 15
    for alpha, coef in zip(path.alphas, path.coef, strict=True):
        assert_optimal(X, Y[:, :2], coef, alpha, l1_ratio, **options)


@settings(max_examples=100)
@given(hard_problems())
def test_the_exact_path_is_optimal_at_and_between_its_knots(case):
    X, Y, options = case
    path = lars_path(X, Y[:, 0], **options)
    assert (path.alphas[-1], path.stop) == (0, "")
    assert path.converged.all()
    alphas = np.concatenate([path.alphas, (path.alphas[1:] + path.alphas[:-1]) / 2])
    coef = np.concatenate([path.coef, (path.coef[1:] + path.coef[:-1]) / 2])
    assert_optimal(X, Y[:, 0], coef, alphas[:, None], **options)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.01, 0])
def test_objective_matches_cvxpy(l1_ratio, positive):
    X, y = problem(20, 150)
    weights = np.linspace(0, 2, 150)
    b = cp.Variable(150, nonneg=positive)
    penalty = weights @ (l1_ratio * cp.abs(b) + (1 - l1_ratio) * cp.square(b) / 2)
    objective = cp.sum_squares(y - X @ b) / 40 + 0.1 * penalty
    reference = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    b.value = elastic_net(X, y, 0.1, l1_ratio, weights=weights, positive=positive).coef
    assert objective.value == pytest.approx(reference, rel=1e-6)


@pytest.mark.parametrize("shape", [(30, 60), (60, 30)])
def test_scaling_is_that_of_scikit_learn(shape):
    X, Y = problem(*shape, (3,))
    peer = linear_model.ElasticNet(0.1, l1_ratio=0.3, fit_intercept=False, tol=1e-13).fit(X, Y)
    np.testing.assert_allclose(elastic_net(X, Y, 0.1, 0.3).coef, peer.coef_, atol=1e-9)
    peer = linear_model.Ridge(0.1 * len(X), fit_intercept=False).fit(X, Y)
    np.testing.assert_allclose(elastic_net(X, Y, 0.1, 0).coef, peer.coef_, atol=1e-9)


@pytest.mark.parametrize("shape", [(30, 60), (40, 60_000)])
def test_knots_match_scikit_learn(shape):
    X, y = problem(*shape)
    alphas, _, coef = linear_model.lars_path(X, y, method="lasso", alpha_min=0.05)
    path = lars_path(X, y, alpha_min=0.05)
    np.testing.assert_allclose(path.alphas, alphas, atol=1e-10)
    np.testing.assert_allclose(path.coef, coef.T, atol=1e-9)


def test_rescaling_undoes_the_ridge_on_orthogonal_columns():
    X, y = problem(30, 10)
    X = np.linalg.qr(X)[0] * np.arange(1, 11)
    expected = lasso(X, y, 0.05).coef
    np.testing.assert_allclose(elastic_net(X, y, 0.1, 0.5, rescale=True).coef, expected)
    np.testing.assert_allclose(elastic_net_path(X, y, [0.1], 0.5, rescale=True).coef[0], expected)


@pytest.mark.parametrize("p", [60, 1100])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-5, 1e-13), (1e6, 1e6), (1e-40, 1e40)])
def test_units_do_not_matter(p, x_unit, y_unit):
    X, Y = problem(30, p, (8,))
    scaled = lasso(X * x_unit, Y * y_unit, 0.1 * x_unit * y_unit).coef
    np.testing.assert_allclose(scaled * x_unit / y_unit, lasso(X, Y, 0.1).coef, rtol=1e-8)
    scaled = lars_path(X * x_unit, Y[:, 0] * y_unit).supports
    np.testing.assert_array_equal(scaled, lars_path(X, Y[:, 0]).supports)


def test_each_target_may_have_its_own_penalty():
    X, Y = problem(20, 1100, (300,))
    alphas = np.linspace(0.05, 0.6, 300)
    assert_optimal(X, Y, lasso(X, Y, alphas).coef, alphas[:, None])


def test_the_working_set_stays_small_when_targets_need_many_features(monkeypatch):
    monkeypatch.setattr(engine, "_MOST_MEMBERS", 300)
    X, Y = problem(20, 3000, (100,))
    design = Design(X)
    fit = lasso(design, Y, 0.1)
    assert_optimal(X, Y, fit.coef, 0.1)
    with design.borrow(engine.WorkingSet) as working:
        assert len(working) < 600 < fit.support.sum()


def test_an_unpenalised_fit_of_a_wide_design_needs_few_features():
    X, Y = problem(20, 3000, (8,), "centred")
    design = Design(X)
    assert_optimal(X, Y, lasso(design, Y, 0).coef, 0)
    with design.borrow(engine.WorkingSet) as working:
        assert len(working) < 300


@pytest.mark.parametrize("p", [60, 1100])
def test_a_warm_start_changes_nothing(p):
    X, y = problem(30, p)
    for start in lasso(X, y, 1e-4).coef, np.ones(p):
        kept = start.copy()
        np.testing.assert_allclose(lasso(X, y, 0.2, start=start).coef, lasso(X, y, 0.2).coef)
        np.testing.assert_array_equal(start, kept)


def test_the_largest_useful_penalty_gives_an_empty_result_that_says_why():
    X, y = problem()
    largest = alpha_max(X, y)
    assert "penalty" in lasso(X, y, largest).note
    assert lasso(X, y, largest * (1 - 1e-9)).support.sum() == 1


@pytest.mark.parametrize("p", [60, 1100])
def test_the_step_limit_gives_one_warning_and_a_true_gap(p):
    X, Y = problem(30, p, (3,))
    with pytest.warns(ConvergenceWarning, match="3 of 3 fits") as caught:
        short = lasso(X, Y, 0.01, max_iter=3)
    assert len(caught) == 1

    def objective(coef):
        return ((Y.T - coef @ X.T) ** 2).mean(axis=1) / 2 + 0.01 * abs(coef).sum(axis=1)

    excess = (objective(short.coef) - objective(lasso(X, Y, 0.01).coef)) / objective(0 * short.coef)
    assert (short.gap >= excess).all()


def test_paths_end_at_max_active():
    X, y = problem()
    for path in lars_path(X, y, max_active=5), elastic_net_path(X, y, 500, max_active=5):
        assert path.supports.sum(axis=1).max() == 5
        assert "max_active" in path.stop


@pytest.mark.parametrize("p", [60, 1100])
@pytest.mark.parametrize("is_full", [False, True])
def test_an_indefinite_path_has_local_minima_and_ends_early(p, is_full):
    X, y = problem(30, p)
    correction = 0.3 * np.eye(p) + 0.05 * is_full
    design = Design(X, correction if is_full else 0.3)
    for path in elastic_net_path(design, y), lars_path(design, y):
        assert len(path) > 2
        assert "no minimum" in path.stop
        assert_optimal(X, y, path.coef, path.alphas[:, None], correction=correction)
        last = np.flatnonzero(path.coef[-1])
        assert np.linalg.eigvalsh(design.columns(last)[:, last])[0] > 0
    with pytest.warns(ConvergenceWarning, match="no minimum"):
        assert not lasso(design, y, 1e-4).converged


def test_a_gram_is_asked_only_for_the_columns_that_enter():
    X, y = problem()
    gram, asked = X.T @ X / 30, []

    def columns(indices):
        asked.extend(indices)
        return gram[indices]

    options = {"positive": True, "max_active": 8}
    path = gram_lars_path(Gram(gram.diagonal(), columns), y @ X / 30, y @ y / 30, **options)
    np.testing.assert_allclose(path.coef, lars_path(X, y, **options).coef, atol=1e-12)
    assert len(asked) == path.supports.any(axis=0).sum() + 1


def test_a_design_can_be_shared_by_threads_and_pickled():
    X, Y = problem(30, 1100, (16,))
    design = Design(X)
    with ThreadPoolExecutor(4) as pool:
        coef = np.array(list(pool.map(lambda y: lasso(design, y, 0.05).coef, Y.T)))
    assert_optimal(X, Y, coef, 0.05)
    np.testing.assert_allclose(lasso(pickle.loads(pickle.dumps(design)), Y, 0.05).coef, coef)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": [1, 2]}, "one a target"),
        ({"l1_ratio": 2}, "at most 1"),
        ({"weights": [1]}, "60 numbers"),
        ({"start": [1]}, "60 coefficients"),
        ({"y": np.ones(3)}, "30 rows and y has 3"),
        ({"X": np.full((30, 60), np.inf)}, "infinity at row 0, column 0"),
        ({"X": np.full((30, 60), 1e200)}, "too large"),
    ],
)
def test_bad_input_is_named(change, message):
    X, y = problem()
    with pytest.raises(InputError, match=message):
        elastic_net(**{"X": X, "y": y, "alpha": 0.1} | change)


@pytest.mark.parametrize("shape", [(80, 3000), (50_000, 5)])
def test_exact_path_with_batched_columns_has_scikit_learns_knots(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y = X[:, :3].sum(axis=1) + rng.standard_normal(len(X))
    alphas = linear_model.lars_path(X, y, method="lasso", max_iter=30)[0]
    np.testing.assert_allclose(lars_path(X, y).alphas[: len(alphas)], alphas, atol=1e-9)
