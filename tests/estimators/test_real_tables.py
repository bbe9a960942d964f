"""Weights, clusters, uneven and missing readings, factors, sparse matrices and folds."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score

import steadfield as sf


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def exposure(rng, n=600):
    z, u = rng.standard_normal((2, n))
    x = 0.5 * z + np.sqrt(0.75) * u
    return x, z, x + 0.5 * z + rng.normal(0, 0.5, n)


def test_weights_give_weighted_least_squares_whatever_their_scale(rng):
    X, weights = rng.standard_normal((300, 3)), rng.uniform(0.2, 3, 300)
    y = X @ [1, 2, 3] + rng.standard_normal(300)
    theirs = sm.WLS(y, sm.add_constant(X), weights).fit()
    root = np.sqrt(weights)
    robust = sm.OLS(y * root, sm.add_constant(X) * root[:, None]).fit(cov_type="HC3")
    for scale in 1, 1e4:
        model = sf.SparseRegression().fit(X, y, sample_weight=scale * weights)
        np.testing.assert_allclose(model.table().estimate, theirs.params)
        np.testing.assert_allclose(model.covariance(), robust.cov_params())


def test_a_weighted_lasso_is_scikit_learns(rng):
    X, weights = rng.normal(2, 1, (80, 12)), rng.uniform(0, 3, 80)
    y = X[:, 0] + rng.standard_normal(80)
    theirs = linear_model.Lasso(0.1, tol=1e-12).fit(X, y, weights)
    ours = sf.Lasso(0.1).fit(sparse.csr_array(X), y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_clusters_widen_errors_and_stop_false_effects(rng):
    clusters = np.arange(600) // 10
    X = rng.standard_normal((60, 40))[clusters] + 0.1 * rng.standard_normal((600, 40))
    y = X[:, 0] + rng.standard_normal(60)[clusters] + rng.normal(0, 0.5, 600)
    assert len(sf.SparseRegression().fit(X, y).support_) > 3
    model = sf.SparseRegression().fit(X, y, clusters=[f"site {c}" for c in clusters])
    assert list(model.support_) == [0]
    theirs = sm.OLS(y, sm.add_constant(X[:, 0])).fit(
        cov_type="cluster", cov_kwds={"groups": clusters}
    )
    np.testing.assert_allclose(model.table().stderr, theirs.bse, rtol=0.08)


def test_copied_rows_add_no_evidence_but_equal_discrete_rows_do(rng):
    X, y = rng.standard_normal((50, 100)), rng.standard_normal(50)
    model = sf.SparseRegression().fit(np.tile(X, (5, 1)), np.tile(y, 5))
    assert not model.support_.size
    assert "200 rows are exact copies" in model.summary()
    X = rng.integers(0, 2, (2000, 4))
    assert list(
        sf.SparseLogisticRegression().fit(X, X[:, 1] + rng.logistic(size=2000) > 0).support_
    ) == [1]


def test_variances_by_row_follow_their_rows_and_narrow_the_interval(rng):
    x, z, y = exposure(rng, 3000)
    variance = pd.DataFrame({"x": rng.choice([0.02, 2.0], 3000)})
    W = pd.DataFrame({"z": z, "x": x + np.sqrt(variance.x) * rng.standard_normal(3000)})
    model = sf.SparseRegression(sf.AdditiveError(variance[::-1])).fit(W, y)
    pooled = sf.SparseRegression(sf.AdditiveError({"x": variance.x.mean()})).fit(W, y)
    assert model.coef_ == pytest.approx([0.5, 1], abs=0.05)
    assert model.stderr_[1] < 0.5 * pooled.stderr_[1]
    assert cross_val_score(model, W, y, cv=2).min() > 0.7
    with pytest.raises(sf.InputError, match="3000 rows but X has 100"):
        sf.SparseRegression(sf.AdditiveError(variance.to_numpy())).fit(x[:100, None], y[:100])


def test_intervals_allow_for_long_tailed_replicates(rng):
    covered = []
    for _ in range(100):
        x, _, _ = exposure(rng, 1000)
        readings = x[:, None] + 0.55 * rng.standard_t(5, (1000, 2))
        readings[100:, 1] = np.nan
        W, error = sf.AdditiveError.average_replicates(readings)
        model = sf.SparseRegression(error, keep=[0]).fit(W, x + rng.normal(0, 0.7, 1000))
        covered.append(model.conf_int()[0, 0] < 1 < model.conf_int()[0, 1])
    assert np.mean(covered) >= 0.9


def test_missing_readings_keep_their_rows(rng):
    x, z, y = exposure(rng, 4000)
    W = pd.DataFrame({"x": x + rng.normal(0, 0.6, 4000), "z": z})
    W.loc[z + rng.standard_normal(4000) > 0, "x"] = np.nan
    model = sf.SparseRegression(sf.AdditiveError({"x": 0.36})).fit(W, y)
    assert model.coef_ == pytest.approx([1, 0.5], abs=0.06)
    assert "Missing readings of 'x'" in model.summary()
    assert np.mean((y - model.predict_noisy(W))[W.x.isna()]) == pytest.approx(0, abs=0.08)
    assert np.mean(y - model.predict(W.assign(x=x))) == pytest.approx(0, abs=0.04)
    W.loc[3, "z"] = np.nan
    with pytest.raises(sf.InputError, match="NaN at row 3, column 'z'"):
        model.fit(W, y)


def test_stated_and_estimated_errors_join(rng):
    first = pd.DataFrame({"a": rng.standard_normal(50)})
    second = (first + rng.standard_normal((50, 1)))[:20]
    mean, estimated = sf.AdditiveError.average_replicates([first, second])
    joined = (sf.AdditiveError({"b": 0.3}) + estimated).for_columns("abc")
    by_row = joined.moments(mean.assign(b=1.0, c=2.0).to_numpy()).by_row
    one = sf.AdditiveError.from_replicates([first, second]).variance[0]
    np.testing.assert_allclose(by_row[[0, -1]], [[one / 2, 0.3, 0], [one, 0.3, 0]])
    with pytest.raises(sf.InputError, match="different columns"):
        estimated + estimated


@pytest.mark.parametrize("dtype", ["category", object, "string"])
def test_a_factor_is_selected_whole(rng, dtype):
    site = rng.choice(["north", "south", "east", "west"], 300, p=[0.4, 0.2, 0.2, 0.2])
    X = pd.DataFrame(
        {"site": site, "dose": rng.standard_normal(300), "arm": rng.choice(list("ab"), 300)}
    )
    X = X.astype({"site": dtype, "arm": dtype})
    y = X.dose + 2 * (site == "east") + rng.standard_normal(300)
    model = sf.SparseRegression(sf.AdditiveError(0.01)).fit(X, y)
    assert list(model.table().index[1:]) == model.columns_[:4]
    assert set(model.columns_[:4]) == {"site=east", "site=south", "site=west", "dose"}
    assert model.table().estimate["site=east"] == pytest.approx(2, abs=0.4)
    assert list(model.get_support()) == [True, True, False]
    np.testing.assert_allclose(model.predict(X[:3].astype({"site": object})), model.predict(X)[:3])
    assert sf.SparseRegression(keep=["arm", 1]).fit(X, y).get_support().all()
    assert sf.Lasso().fit(X, y).score(X, y) > 0.5
    with pytest.raises(sf.InputError, match="'moon', which was not among"):
        model.predict(X.assign(site="moon"))


def test_a_label_is_not_searched_as_a_factor(rng):
    X = pd.DataFrame({"id": pd.Categorical(np.arange(900) // 3), "x": rng.standard_normal(900)})
    y = X.x + rng.standard_normal(300)[X.id] + rng.standard_normal(900)
    with pytest.raises(sf.InputError, match="299 columns, and at most 200"):
        sf.SparseRegression().fit(X, y)
    assert sf.SparseRegression(keep=["id"]).fit(X, y).coef_[-1] == pytest.approx(1, abs=0.15)


def test_a_vast_sparse_matrix_is_refused_at_once():
    with pytest.raises(sf.InputError, match="100,000 x 100,000"):
        sf.SparseRegression().fit(sparse.eye_array(100_000, format="csr"), np.arange(100_000))


@pytest.mark.parametrize("kind", [sf.Lasso, sf.CorrectedElasticNet, sf.CorrectedLogisticLasso])
def test_splitters_see_the_target_as_given_and_the_groups(rng, kind):
    X, groups = rng.standard_normal((90, 6)), np.arange(90) // 9
    y = (X[:, 0] + rng.standard_normal(90) > 0).astype(int)
    for cv, given in (StratifiedKFold(3), None), (GroupKFold(3), groups):
        expected = kind(cv=list(cv.split(X, y, given))).fit(X, y).tuning_.scores
        np.testing.assert_allclose(kind(cv=cv).fit(X, y, groups=given).tuning_.scores, expected)


def test_default_folds_keep_groups_whole(rng):
    groups = np.arange(120) // 4
    X, y = rng.standard_normal((30, 60))[groups], rng.standard_normal(30)[groups]
    X += 0.01 * rng.standard_normal(X.shape)
    leaky, whole = (np.count_nonzero(sf.Lasso().fit(X, y, groups=g).coef_) for g in (None, groups))
    assert whole < 10 < 20 < leaky


@pytest.mark.parametrize("model", [sf.SparseRegression(), sf.PED()], ids=repr)
def test_select_from_model_keeps_every_selected_column(rng, model):
    X = rng.standard_normal((200, 6))
    y = X[:, :4] @ [10, 8, 0.5, 0.5] + rng.normal(0, 0.3, 200)
    selector = SelectFromModel(model).fit(X, y)
    assert selector.get_support()[:4].all()
    np.testing.assert_array_equal(selector.get_support(), selector.estimator_.coef_ != 0)


def test_a_search_over_the_error_does_not_reward_the_largest(rng):
    x, _, _ = exposure(rng, 2000)
    W, y = (x + rng.normal(0, 0.45, 2000))[:, None], x + rng.normal(0, 0.1, 2000)
    grid = {"error": [sf.AdditiveError(variance) for variance in (0.0, 0.2, 0.6)]}
    with pytest.warns(sf.SteadfieldWarning) as caught:
        search = GridSearchCV(sf.SparseRegression(), grid, cv=2).fit(W, y)
    assert search.best_index_ == 1
    assert any("cannot be compared" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    "model", [sf.ElasticNet(), sf.GroupLasso(l1_ratio=0.5), sf.CorrectedElasticNet(l1_ratio=0.5)]
)
def test_a_target_that_dwarfs_the_design_gives_the_same_fit(rng, model):
    X = rng.standard_normal((60, 10))
    y = X[:, 0] + rng.standard_normal(60)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X, 1e17 * y).predict(X) / 1e17, expected, atol=1e-6)
    np.testing.assert_allclose(model.tuning_.solution.coef, model.coef_)


@pytest.mark.parametrize(
    ("options", "given", "cause"),
    [
        ({"keep": ["age"]}, {}, "keep names the column 'age'"),
        ({"keep": [3]}, {}, "keep must be column indices below 3"),
        ({"keep": [0], "criterion": "bic"}, {}, "cannot be combined with keep"),
        ({"groups": [0, 1]}, {}, "one label for each column"),
        ({}, {"sample_weight": -np.ones(20)}, "negative at row 0"),
        ({}, {"clusters": np.zeros(20)}, "one cluster"),
        ({}, {"clusters": [None] + ["a"] * 19}, "no label at row 0"),
    ],
)
def test_the_cause_is_named(rng, options, given, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.SparseRegression(**options).fit(rng.random((20, 3)), rng.random(20), **given)
