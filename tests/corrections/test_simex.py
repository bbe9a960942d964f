import pickle
from dataclasses import dataclass

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import steadfield as sf
from steadfield.corrections.quick_refit import ElasticNetRefit
from steadfield.corrections.simex import Extrapolation, simex
from steadfield.studies.designs import thesis_trial

ERROR = sf.AdditiveError(0.2)
LEVELS = np.linspace(0, 2, 5)


@pytest.mark.parametrize(
    ("extrapolant", "curve"),
    [
        ("linear", lambda z: 2 - z),
        ("quadratic", lambda z: 2 - z + 0.3 * z**2),
        ("rational", lambda z: 1 + 3 / (2.5 + z)),
        ("rational", lambda z: 2 - z),
        ("rational", lambda z: 0 * z),
    ],
)
def test_each_extrapolant_is_exact_on_its_own_curves(extrapolant, curve):
    assert Extrapolation(LEVELS, curve(LEVELS), extrapolant).estimate == pytest.approx(curve(-1))


def test_the_rational_extrapolant_avoids_a_near_pole():
    means = 1 / (1.01 + LEVELS)
    quadratic = np.polyval(np.polyfit(LEVELS, means, 2), -1)
    assert Extrapolation(LEVELS, means, "rational").estimate == pytest.approx(quadratic)


@pytest.mark.parametrize(
    ("error", "extrapolant"),
    [
        (sf.MultiplicativeError(0.16), "quadratic"),
        (sf.MultiplicativeError(0.04, log_mean=0), "quadratic"),
        (sf.AdditiveError(0.6), "rational"),
    ],
    ids=str,
)
def test_the_slope_is_recovered_for_large_n(error, extrapolant):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400_000, 1))
    W, y = error.perturb(x, 1.0, rng), x[:, 0]
    fit = simex(lambda W: y @ W / np.sum(W**2), W, error, n_draws=8, extrapolant=extrapolant)
    assert fit.naive < 0.95
    assert fit.estimate == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("error", [None, sf.AdditiveError(0), sf.MultiplicativeError(0)], ids=repr)
@pytest.mark.parametrize("plain", [sf.Lasso(), linear_model.Lasso(0.1), linear_model.Ridge()])
def test_zero_error_is_exactly_the_uncorrected_fit(error, plain):
    trial = thesis_trial(0, p=30)
    model, plain = sf.Simex(plain, error).fit(trial.W, trial.y), plain.fit(trial.W, trial.y)
    assert (model.coef_ == plain.coef_).all()
    assert model.intercept_ == plain.intercept_


@given(st.integers(0, 1000), st.sampled_from([0, 0.999]), st.sampled_from([0.5, 1]), st.booleans())
def test_a_polished_refit_is_optimal(seed, correlation, l1_ratio, intercept):
    trial = thesis_trial(seed, ERROR, n=40, p=60, correlation=correlation)
    W, weights = trial.X + 1, np.linspace(0, 2, 60)
    W[:, 5] = 0.1
    start = np.append(trial.coef, 0)
    found = ElasticNetRefit(trial.y, start, 0.1, l1_ratio, weights, False, intercept)(W)
    exact = sf.ElasticNet(0.1, l1_ratio=l1_ratio, weights=weights, fit_intercept=intercept)
    exact.fit(W, trial.y)

    def objective(b, level):
        penalty = 0.1 * weights @ (l1_ratio * np.abs(b) + (1 - l1_ratio) * b**2 / 2)
        return np.mean((trial.y - W @ b - level) ** 2) / 2 + penalty

    least = objective(exact.coef_, exact.intercept_)
    assert objective(found[:-1], found[-1]) == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("support", ["selected", None])
def test_quick_refits_equal_refits_of_the_estimator(support):
    class Opaque(linear_model.ElasticNet):
        pass

    trial = thesis_trial(1, ERROR, p=30)
    Y = np.column_stack([trial.y, 3 + trial.X[:, 0]])
    quick, slow = (
        sf.Simex(net, ERROR, support=support, n_draws=4).fit(trial.W + 1, Y)
        for net in (sf.ElasticNet(0.2), Opaque(0.2, tol=1e-14))
    )
    np.testing.assert_allclose(quick.predict(trial.X), slow.predict(trial.X), atol=1e-6)


@pytest.mark.parametrize("plain", [sf.Lasso("ebic_r"), sf.SqrtLasso(), sf.SparseRegression()])
def test_correction_lowers_the_error_and_keeps_the_support(plain):
    trial = thesis_trial(1, ERROR, n=400, p=50)
    model = sf.Simex(plain, ERROR, n_draws=10).fit(trial.W, trial.y)
    naive = model.estimator_.coef_
    assert ((model.coef_ != 0) == (naive != 0)).all()
    assert trial.measure(model.coef_)["l1"] < 0.8 * trial.measure(naive)["l1"]
    assert len(model.plot().get_legend().get_texts()) == np.count_nonzero(naive)
    plt.close()


def test_the_threshold_thins_a_dense_average():
    trial = thesis_trial(2, ERROR, p=100)
    dense, thin = (
        sf.Simex(sf.Lasso(0.2), ERROR, support=None, threshold=c, n_draws=10).fit(trial.W, trial.y)
        for c in (0, 1)
    )
    size = np.abs(dense.coef_) * trial.W.std(axis=0)
    assert (thin.coef_ == dense.coef_ * (size >= np.linalg.norm(size) / 10)).all()
    assert np.count_nonzero(thin.coef_) < np.count_nonzero(dense.coef_) / 3


def test_an_empty_fit_stays_empty():
    trial = thesis_trial(2, ERROR, p=20)
    model = sf.Simex(sf.Lasso(1e3), ERROR).fit(trial.W, trial.y)
    assert model.predict(trial.X) == pytest.approx(trial.y.mean())


def test_a_regressor_without_coefficients_has_its_predictions_corrected():
    rng = np.random.default_rng(0)
    x, error = rng.standard_normal((3000, 1)), sf.AdditiveError(0.1)
    curve = make_pipeline(PolynomialFeatures(2), linear_model.LinearRegression())
    model = sf.Simex(curve, error, n_draws=10).fit(error.perturb(x, 1.0, rng), x[:, 0] ** 2)
    assert model.estimator_.predict([[2.0]]) < 3.6
    assert model.predict([[2.0]]) == pytest.approx(4, abs=0.15)


def test_a_pipeline_can_pick_columns_by_name():
    trial = thesis_trial(0, ERROR, p=5)
    W = pd.DataFrame(trial.W, columns=list("abcde"))
    picker = make_column_transformer(("passthrough", ["b", "d"]))
    piped = sf.Simex(make_pipeline(picker, linear_model.Ridge()), ERROR, support=[1, 3], n_draws=2)
    plain = sf.Simex(linear_model.Ridge(), ERROR, support=[1, 3], n_draws=2).fit(W, trial.y)
    np.testing.assert_allclose(piped.fit(W, trial.y).predict(W), plain.predict(W))


@dataclass
class GainError:
    """One unknown gain for each row."""

    def perturb(self, X, strength, rng):
        return X * (1 + np.sqrt(strength) * rng.normal(0, 0.3, (len(X), 1)))


def test_any_perturbation_serves():
    trial = thesis_trial(3, GainError(), n=3000, p=10)
    model = sf.Simex(sf.Lasso(0.01), GainError(), n_draws=20).fit(trial.W, trial.y)
    assert trial.measure(model.estimator_.coef_)["share"] < 0.93
    assert trial.measure(model.coef_)["share"] == pytest.approx(1, abs=0.03)


def test_the_seed_alone_decides_the_result():
    trial = thesis_trial(4, ERROR, p=30)
    model = pickle.loads(pickle.dumps(sf.Simex(sf.Lasso(0.1), ERROR, n_draws=10)))
    serial = model.fit(trial.W, trial.y).coef_
    assert (model.set_params(n_jobs=3).fit(trial.W, trial.y).coef_ == serial).all()
    assert (model.set_params(random_state=1).fit(trial.W, trial.y).coef_ != serial).any()


def test_the_dask_backend_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    trial = thesis_trial(4, ERROR, p=30)
    model = sf.Simex(sf.Lasso(0.1), ERROR, n_draws=10, n_jobs=2)
    local = model.fit(trial.W, trial.y).coef_
    cluster = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with (
        distributed.Client(**cluster, host="127.0.0.1", protocol="tcp"),
        joblib.parallel_config("dask"),
    ):
        assert (model.fit(trial.W, trial.y).coef_ == local).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"levels": [1]}, "2 or more"),
        ({"levels": [-1, 1, 2]}, "positive"),
        ({"extrapolant": "cubic"}, "one of"),
        ({"error": 0.2}, "error model"),
        ({"estimator": sf.SparseRegression(ERROR)}, "already"),
    ],
)
def test_refusals(settings, cause):
    trial = thesis_trial(0, p=10)
    with pytest.raises(sf.InputError, match=cause):
        sf.Simex(sf.Lasso(0.1), ERROR).set_params(**settings).fit(trial.W, trial.y)


def test_an_absurd_number_of_draws_is_refused_before_any_fit():
    W, error = np.eye(3), sf.AdditiveError(0.1)
    with pytest.raises(sf.InputError, match="n_draws is 1,000,000,000"):
        simex(None, W, error, n_draws=10**9)
    with pytest.raises(sf.InputError, match="n_draws is 1,000,000,000"):
        sf.Simex(sf.Lasso("no such rule"), error, n_draws=10**9).fit(W, W[0])


def test_bootstrap_errors_are_those_of_repeated_studies():
    error, models = sf.AdditiveError(0.2), []
    for rng in np.random.default_rng(0).spawn(60):
        X = rng.standard_normal((200, 2))
        y = X @ [1, 2] + rng.standard_normal(200)
        models.append(sf.Simex(sf.Lasso(0.001), error, n_draws=10).fit(error.perturb(X, 1, rng), y))
    spread = np.std([model.coef_ for model in models], axis=0)
    assert np.mean([model.stderr() for model in models[:5]], 0) == pytest.approx(spread, rel=0.25)
    assert np.diff(models[0].conf_int())[:, 0] == pytest.approx(3.92 * models[0].stderr(), 1e-3)
