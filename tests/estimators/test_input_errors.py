"""Mistakes that are easy to make get the right answer, or a message that names them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import steadfield as sf

ERROR = sf.AdditiveError(0.01)
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(3, 2, (100, 3)), columns=list("abc"))
Y = X.a - X.c + RNG.standard_normal(100)


@pytest.mark.parametrize(
    "scale",
    [
        preprocessing.scale,
        preprocessing.minmax_scale,
        preprocessing.robust_scale,
        lambda X: preprocessing.scale(X, with_mean=False),
        lambda X: (X - X.mean()) / X.std(),
    ],
)
def test_any_usual_scaler_is_noticed(scale):
    with pytest.warns(sf.SteadfieldWarning, match="as it was measured"):
        sf.SparseRegression(sf.AdditiveError(1e-4)).fit(scale(X), Y)


def test_indicators_are_not_taken_for_scaled_columns():
    assert sf.SparseRegression(ERROR, "ebic_r").fit(X > 3, Y).support_.tolist() == [0, 2]


@pytest.mark.parametrize(
    "coef",
    [
        lambda support: sf.ConditionalScore(ERROR, support=support).fit(X, Y).coef_,
        lambda support: sf.Simex(sf.Lasso(0.1), ERROR, support=support, n_draws=2).fit(X, Y).coef_,
        lambda support: sf.sensitivity_curve(X, Y, ERROR, support).coef,
    ],
)
def test_a_support_may_name_its_columns(coef):
    np.testing.assert_array_equal(coef(["c", "a"]), coef([0, 2]))
    with pytest.raises(sf.InputError, match="'d', which X does not have"):
        coef(["a", "d"])


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda: sf.Lasso().fit(X.assign(sex="f"), Y), "Column 'sex'"),
        (lambda: sf.Lasso().fit(X, Y.astype("Float64").mask(Y.index == 4)), "NaN at row 4"),
        (lambda: sf.AdditiveError(np.eye(3)), "as covariance"),
        (lambda: sf.SparseRegression(0.2).fit(X, Y), r"AdditiveError\(0.2\)"),
        (lambda: sf.Simex(ERROR, sf.Lasso()).fit(X, Y), "must be a regressor"),
        (lambda: sf.SparseRegression().fit(X, Y).plot_criterion(1), "number of targets"),
        (lambda: sf.Simex(LogisticRegression(), ERROR).fit(X, Y.round()), "Only binary"),
    ],
)
def test_the_cause_is_named(slip, cause):
    with pytest.raises(sf.InputError, match=cause):
        slip()


def test_a_plot_needs_a_fit():
    with pytest.raises(NotFittedError):
        sf.SparseRegression().plot_criterion()
