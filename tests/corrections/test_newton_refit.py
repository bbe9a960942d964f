import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge

import steadfield as sf
from steadfield.corrections.newton_refit import NewtonRefit
from steadfield.estimators import simex

ERROR = sf.AdditiveError([0.2, 0.2, 0.0, 0.0])


def data(model):
    rng = np.random.default_rng(0)
    W = rng.normal(1, 1, (200, 4))
    eta = W @ [0.8, -0.5, 0.3, 0] - 0.5
    if isinstance(model, LogisticRegression):
        return W, np.where(eta + rng.logistic(size=200) > 0, "ill", "well")
    return W, rng.poisson(np.exp(eta))


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        Ridge(30.0, fit_intercept=False),
        LogisticRegression(C=0.1, tol=1e-8),
        PoissonRegressor(alpha=0.2, tol=1e-8),
    ],
    ids=lambda model: type(model).__name__,
)
def test_quick_refits_agree_with_the_estimators_own(model, monkeypatch):
    monkeypatch.setattr(simex, "_RESAMPLES", 5)
    quick = sf.Simex(model, ERROR, n_draws=4).fit(*data(model))
    assert isinstance(quick._quick, NewtonRefit)
    monkeypatch.setattr(simex, "newton_refit", lambda *_: None)
    slow = sf.Simex(model, ERROR, n_draws=4).fit(*data(model))
    assert_allclose(quick.coef_, slow.coef_, atol=2e-3)
    assert_allclose(quick.intercept_, slow.intercept_, atol=2e-3)
    assert_allclose(quick.stderr(), slow.stderr(), atol=2e-3)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(positive=True), LogisticRegression(class_weight="balanced")],
    ids=["positive", "balanced"],
)
def test_other_objectives_are_left_to_the_estimator(model):
    assert sf.Simex(model, ERROR, n_draws=2).fit(*data(model))._quick is None


def test_a_resample_may_lose_a_rare_column():
    W, y = data(None)
    W[:, 3] = np.arange(200) < 2
    stderr = sf.Simex(LinearRegression(), ERROR, n_draws=2).fit(W, y).stderr()
    assert (stderr < 3 * y.std()).all()
