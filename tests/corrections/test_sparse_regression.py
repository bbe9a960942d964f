from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import steadfield as sf
from steadfield.exceptions import SteadfieldWarning
from steadfield.selection.pruning import refit_columns
from steadfield.studies.designs import selection_trial, thesis_trial

ERROR = sf.AdditiveError(0.2)


@pytest.mark.parametrize(
    ("error", "ceiling"), [(ERROR, 1.5), (sf.MultiplicativeError(0.16), 1.47)], ids=repr
)
@pytest.mark.parametrize(("criterion", "most"), [("ebic_r", 0.97), ("average", 0.985)])
def test_accuracy_and_coverage_on_the_thesis_study(error, ceiling, criterion, most):
    measures, covered = [], []
    for seed in range(150):
        trial = thesis_trial(seed, error)
        model = sf.SparseRegression(error, criterion).fit(trial.W, trial.y)
        measures.append(trial.measure(model.coef_))
        lower, upper = model.conf_int().T
        inside = (lower <= trial.coef) & (trial.coef <= upper)
        covered.extend(inside[np.intersect1d(model.support_, trial.support)])
    means = pd.DataFrame(measures).mean()
    assert means.l1 <= ceiling
    assert means.false_positives <= 0.15
    assert 0.92 <= np.mean(covered) <= most


@pytest.mark.parametrize(("criterion", "least"), [("ebic_r", 0.95), ("average", 0.92)])
def test_exact_recovery_from_few_rows(criterion, least):
    model = sf.SparseRegression(criterion=criterion)
    trials = [selection_trial(seed, 40) for seed in range(200)]
    exact = [t.measure(model.fit(t.W, t.y).coef_)["exact"] for t in trials]
    assert np.mean(exact) >= least


@pytest.mark.filterwarnings("ignore::steadfield.exceptions.SteadfieldWarning")
@given(st.integers(0, 1000), st.sampled_from(["ebic_r", "ebic", "efic", "bic"]))
def test_the_search_finds_the_best_subset_of_a_small_problem(seed, criterion):
    trial = thesis_trial(seed, n=40, p=8, size=3, correlation=0.5)
    subsets = [np.isin(range(8), s) for k in range(9) for s in combinations(range(8), k)]
    every = refit_columns(trial.W, trial.y, np.array(subsets), prune=False)
    best = every.support(every.best(every.scores(criterion, 40, 8)))
    model = sf.SparseRegression(criterion=criterion, fit_intercept=False).fit(trial.W, trial.y)
    assert list(model.support_) == list(best)


@given(st.integers(0, 1000), st.sampled_from([1e-13, 1e6]))
def test_units_and_column_order_do_not_matter(seed, y_scale):
    trial, rng = thesis_trial(seed, ERROR, p=150), np.random.default_rng(seed)
    scale, order = 10.0 ** rng.uniform(-6, 6, 150), rng.permutation(150)
    plain = sf.SparseRegression(ERROR).fit(trial.W, trial.y)
    moved = sf.SparseRegression(sf.AdditiveError(0.2 * scale**2))
    moved.fit((trial.W[:, order] + 50) * scale, trial.y * y_scale)
    np.testing.assert_allclose(moved.coef_ * scale / y_scale, plain.coef_[order], rtol=1e-8)
    np.testing.assert_allclose(moved.stderr_ * scale / y_scale, plain.stderr_[order], rtol=1e-8)


@pytest.mark.parametrize("error", [None, sf.AdditiveError(0), sf.MultiplicativeError(0)], ids=repr)
def test_without_error_it_is_least_squares_with_hc3_errors(error):
    trial = thesis_trial(0)
    model = sf.SparseRegression(error).fit(trial.W + 3, trial.y)
    A = np.column_stack([np.ones(100), trial.W[:, model.support_] + 3])
    solver = np.linalg.pinv(A)
    jackknifed = (trial.y - A @ solver @ trial.y) / (1 - np.diag(A @ solver))
    np.testing.assert_allclose(model.table().estimate, solver @ trial.y)
    np.testing.assert_allclose(model.table().stderr, np.linalg.norm(solver * jackknifed, axis=1))


def test_the_retest_drops_an_exact_covariate_that_only_stood_in_for_a_noisy_one():
    rng = np.random.default_rng(0)
    x, z = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 2000).T
    W = pd.DataFrame({"z": z, "x": x + rng.normal(0, 0.7, 2000)})
    y = x + rng.normal(0, 0.3, 2000)
    assert list(sf.SparseRegression().fit(W, y).support_) == [0, 1]
    model = sf.SparseRegression(sf.AdditiveError({"x": 0.49})).fit(W, y)
    assert model.coef_ == pytest.approx([0, 1], abs=0.06)
    assert list(model.table().index) == ["(intercept)", "x"]


def test_the_retest_finds_a_column_that_correlated_error_hid():
    rng = np.random.default_rng(0)
    error = sf.AdditiveError(covariance=[[1, 0.8], [0.8, 1]])
    X = rng.standard_normal((3000, 2))
    W, y = error.perturb(X, 1.0, rng), X @ [1, 0.4] + rng.normal(0, 0.3, 3000)
    assert list(sf.SparseRegression().fit(W, y).support_) == [0]
    assert sf.SparseRegression(error).fit(W, y).coef_ == pytest.approx([1, 0.4], abs=0.08)


def test_intervals_allow_for_an_error_variance_from_few_replicates():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        x = rng.standard_normal(600)
        readings = x[:, None] + rng.normal(0, 0.5, (600, 2))
        readings[40:, 1] = np.nan
        W, error = sf.AdditiveError.average_replicates(readings)
        table = sf.SparseRegression(error).fit(W, x + rng.normal(0, 0.6, 600)).table()
        covered.append(table.lower.x0 < 1 < table.upper.x0)
    assert np.mean(covered) > 0.89


def test_a_dense_truth_is_found_whole():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 40))
    y = X[:, :35].sum(axis=1) + rng.normal(0, 0.1, 100)
    assert list(sf.SparseRegression().fit(X, y).support_) == list(range(35))


def test_noise_free_data_of_wide_range():
    X = np.random.default_rng(0).standard_normal((50, 200))
    model = sf.SparseRegression().fit(X, X[:, :3] @ [1e6, 1, -2] + 7)
    assert list(model.support_) == [0, 1, 2]
    assert model.intercept_ == pytest.approx(7)


@pytest.mark.parametrize("scale", [0, 1])
def test_noise_gives_an_empty_fit_that_says_why(scale):
    rng = np.random.default_rng(0)
    y = 5 + scale * rng.standard_normal(100)
    model = sf.SparseRegression(ERROR).fit(rng.standard_normal((100, 300)), y)
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(y.mean())
    assert np.isnan(model.conf_int()).all()
    assert "than chance would" in model.summary()


def test_each_prediction_is_best_for_its_own_inputs():
    error = sf.AdditiveError(0.6)
    trial = thesis_trial(3, error, n=4000, p=8)
    model = sf.SparseRegression(error).fit(trial.W[:2000], trial.y[:2000])
    X, W, y = trial.X[2000:], trial.W[2000:], trial.y[2000:]
    assert np.var(y - model.predict(X)) < 0.3 * np.var(y - model.predict_noisy(X))
    assert np.var(y - model.predict_noisy(W)) < 0.8 * np.var(y - model.predict(W))
    true_score = model.score(X, y, noisy=False)
    assert model.score(W, y) == pytest.approx(true_score, abs=0.05)
    assert cross_val_score(model, trial.W, trial.y).mean() == pytest.approx(true_score, abs=0.05)


def test_targets_are_independent():
    trial = thesis_trial(0, ERROR)
    Y = np.column_stack([trial.y, trial.X[:, 0] - trial.y])
    both = sf.SparseRegression(ERROR).fit(trial.W, Y)
    for target, y in enumerate(Y.T):
        one = sf.SparseRegression(ERROR).fit(trial.W, y)
        np.testing.assert_allclose(both.conf_int()[target], one.conf_int())
        pd.testing.assert_frame_equal(both.table(target=target), one.table())


def test_a_criterion_reports_strong_correlation():
    trial = thesis_trial(1, ERROR, correlation=0.9)
    with pytest.warns(SteadfieldWarning, match="strongly correlated.*'x27' with 'x26'"):
        model = sf.SparseRegression(ERROR, "ebic_r").fit(trial.W, trial.y)
    assert not model.reliable_
    assert "strongly correlated" in model.summary()


def test_a_criterion_reports_a_duplicate_column():
    trial = selection_trial(0, 60)
    twins = np.column_stack([trial.W, trial.W[:, trial.support[0]]])
    with pytest.warns(SteadfieldWarning, match=r"\(1.00\)"):
        sf.SparseRegression(criterion="ebic_r").fit(twins, trial.y)


def test_an_error_model_that_the_data_contradict_is_reported():
    trial = thesis_trial(0, p=20)
    with pytest.warns(SteadfieldWarning, match="more than the residuals"):
        model = sf.SparseRegression(sf.AdditiveError(0.5)).fit(trial.W, trial.y)
    assert trial.measure(model.coef_)["l1"] < 0.5
    with pytest.raises(sf.InputError, match="'x0' is 30, but"):
        sf.SparseRegression(sf.AdditiveError(30)).fit(trial.W, trial.y)
    for error in sf.AdditiveError(0.01), sf.MultiplicativeError(0.01):
        with pytest.warns(SteadfieldWarning, match="as it was measured"):
            make_pipeline(StandardScaler(), sf.SparseRegression(error)).fit(trial.W, trial.y)


@pytest.mark.filterwarnings("ignore:Selected columns are strongly correlated")
def test_riboflavin_keeps_its_gene_names(real_data):
    with np.load(real_data / "regression" / "riboflavin.npz") as data:
        X, y = pd.DataFrame(data["X"], columns=data["genes"]), data["y"]
    model = sf.SparseRegression(criterion="ebic_r").fit(X, y)
    genes = list(model.table().index[1:])
    assert genes == list(X.columns[model.support_])
    assert 1 <= len(genes) <= 10
    assert model.score(X, y) > 0.6
