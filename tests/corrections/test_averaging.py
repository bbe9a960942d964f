"""What averaging over supports gains on designs where one support fails."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, RidgeCV

import steadfield as sf
from steadfield.corrections.mixture import Mixture
from steadfield.corrections.neighbours import ColumnModel
from steadfield.studies.designs import selection_trial, thesis_trial

ERROR = sf.AdditiveError(0.2)


def confounded(seed):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((500, 10))
    w = 0.25 * Z.sum(axis=1) + rng.normal(0, np.sqrt(0.475), 500)
    return np.column_stack([w, Z]), 0.08 * Z.sum(axis=1) + rng.standard_normal(500)


def test_a_proxy_for_weak_confounders_is_not_reported():
    error, selected, excluded = sf.AdditiveError([0.1] + [0] * 10), 0, 0
    for seed in range(60):
        selected += 0 in sf.SparseRegression(error).fit(*confounded(seed)).support_
        excluded += sf.SparseRegression(error, keep=[0]).fit(*confounded(seed)).p_values_[0] < 0.05
    assert selected <= 4
    assert excluded <= 5


def test_a_kept_column_is_estimated_beside_its_confounders():
    W, y = confounded(0)
    model = sf.SparseRegression(keep=[0]).fit(W, y)
    assert model.coef_[0] == pytest.approx(LinearRegression().fit(W, y).coef_[0])
    assert sorted([*model.support_, *model.confounders_]) == list(range(11))
    assert model.intercept_ + W.mean(axis=0) @ model.coef_ == pytest.approx(y.mean())


@pytest.mark.parametrize("noise", ["log-normal", "mostly zero", "uneven"])
def test_long_tails_and_rare_columns_give_no_false_effects(noise):
    found = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X, y = rng.binomial(2, 0.01, (300, 400)), rng.lognormal(size=300)
        if noise == "mostly zero":
            y *= rng.random(300) < 0.15
        if noise == "uneven":
            scales = rng.lognormal(0, 0.6, (300, 1))
            X, y = scales * rng.standard_normal((300, 400)), scales[:, 0] * np.log(y)
        found += sf.SparseRegression().fit(X, y).support_.size > 0
    assert found <= 2


def test_correlated_columns_get_sets_and_intervals_that_hold_the_truth():
    held, covered = [], []
    for seed in range(25):
        trial = thesis_trial(seed, ERROR, n=150, p=200, correlation=0.9)
        model = sf.SparseRegression(ERROR).fit(trial.W, trial.y)
        lower, upper = model.conf_int().T
        held += [trial.coef[members].any() for members in model.credible_sets_]
        covered += list(((lower <= trial.coef) & (trial.coef <= upper))[model.support_])
        outside = (lower > 0) | (upper < 0)
        np.testing.assert_array_equal(outside, model.p_values_ < 0.05)
    assert len(held) > 50
    assert np.mean(held) >= 0.9
    assert np.mean(covered) >= 0.9


def test_duplicates_share_one_set_and_one_coefficient():
    trial = selection_trial(0, 60)
    twin, p = trial.support[0], len(trial.coef)
    model = sf.SparseRegression().fit(np.column_stack([trial.W, trial.W[:, twin]]), trial.y)
    assert {twin, p} in [set(members) for members in model.credible_sets_]
    assert model.inclusion_[[twin, p]] == pytest.approx(0.5, abs=0.15)
    assert np.count_nonzero(model.coef_[[twin, p]]) == 1
    assert "One effect lies among" in model.summary()
    assert len(model.plot_inclusion(most=8).patches) == 8


def test_many_weak_effects_are_predicted():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1200, 500))
    signal = 0.4 * X[:, :30].sum(axis=1)
    W, y = ERROR.perturb(X[:200], 1.0, rng), signal[:200] + rng.standard_normal(200)
    model = sf.SparseRegression(ERROR).fit(W, y)
    assert model.score(X[200:], signal[200:], noisy=False) > 0.3
    np.testing.assert_allclose(
        model.predict(X), X @ model.averaged_coef_ + model.averaged_intercept_
    )


def test_noisy_inputs_are_predicted_as_well_as_by_the_uncorrected_fit():
    rng = np.random.default_rng(0)
    x, z = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 3000).T
    W, y = np.column_stack([x + rng.normal(0, 0.7, 3000), z]), 2 * x + rng.standard_normal(3000)
    model = sf.SparseRegression(sf.AdditiveError([0.49, 0])).fit(W, y)
    assert list(model.support_) == [0]
    assert np.var(y - model.predict_noisy(W)) < 1.005 * np.var(
        y - LinearRegression().fit(W, y).predict(W)
    )


@pytest.mark.parametrize("kind", [sf.SparseRegression, sf.SparseLogisticRegression])
@settings(max_examples=3)
@given(st.integers(0, 1000), st.sampled_from([40, 1100]))
def test_no_order_and_no_units_matter(kind, seed, p):
    trial, rng = (
        thesis_trial(seed, ERROR, p=p, size=3, correlation=0.9),
        np.random.default_rng(seed),
    )
    y = trial.y + rng.logistic(0, 2, 100) > 0
    scale = 10.0 ** rng.uniform(-6, 6, p) * rng.choice([-1, 1], p)
    rows, columns = rng.permutation(100), rng.permutation(p)
    plain = kind(ERROR).fit(trial.W, y)
    moved = kind(sf.AdditiveError(0.2 * scale**2))
    moved.fit((trial.W[np.ix_(rows, columns)] + 5) * scale, y[rows])
    np.testing.assert_allclose(moved.inclusion_, plain.inclusion_[columns], atol=1e-6)
    np.testing.assert_allclose(
        moved.averaged_coef_ * scale, plain.averaged_coef_[columns], atol=1e-6
    )


def test_ties_among_discrete_columns_do_not_let_their_order_matter():
    rng = np.random.default_rng(0)
    X, order = rng.binomial(1, 0.3, (120, 60)), rng.permutation(60)
    y = X[:, 0] + X[:, 1] + rng.integers(0, 3, 120)
    plain, moved = (sf.SparseRegression().fit(A, y) for A in (X, X[:, order] * 0.1))
    np.testing.assert_allclose(moved.inclusion_, plain.inclusion_[order], atol=1e-6)


@pytest.mark.parametrize("p", [12, 50])
def test_a_columns_ridge_prediction_leaves_each_row_out(p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, p)) + rng.standard_normal((30, 1))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = ColumnModel(X, np.arange(p), X, np.ones(30))
    regressions = model.regress(np.arange(p))
    j = int(regressions.is_dense.argmax())
    ridge = RidgeCV([regressions.ridge[j]], scoring="r2", store_cv_results=True)
    ridge.fit(np.delete(X, j, axis=1), X[:, j])
    np.testing.assert_allclose(regressions.fitted[:, j], ridge.cv_results_[:, 0], atol=1e-8)
    np.testing.assert_allclose(np.delete(model.coefficients(regressions, j), j), ridge.coef_)


@pytest.mark.parametrize("at_zero", [0, 0.01, 0.3])
def test_a_mixtures_interval_is_that_of_draws_from_it(at_zero):
    rng = np.random.default_rng(0)
    weights, centres, scales = np.array([[0.7, 0.3], [2, 4], [0.5, 1]]) * [[1 - at_zero], [1], [1]]
    part = rng.choice(3, 400_000, p=[*weights, at_zero])
    draws = np.append(centres, 0)[part] + np.append(scales, 0)[part] * rng.standard_t(9, len(part))
    mixture = Mixture(weights[:, None], centres[:, None], scales[:, None], np.array([9.0]))
    assert mixture.interval(0.05)[0] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.03)


def test_riboflavin_is_predicted(real_data):
    with np.load(real_data / "regression" / "riboflavin.npz") as data:
        X, y = pd.DataFrame(data["X"], columns=data["genes"]), data["y"]
    predicted, folds = np.empty(71), np.arange(71) % 5
    for test in (folds == fold for fold in range(5)):
        predicted[test] = sf.SparseRegression().fit(X[~test], y[~test]).predict(X[test])
    assert 1 - np.mean((y - predicted) ** 2) / y.var() > 0.62
