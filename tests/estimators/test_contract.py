"""What every exported estimator promises."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import steadfield as sf
from steadfield import estimators

ERROR = sf.AdditiveError(variance=0.01)
ARGUMENTS = {
    "ConditionalScore": {"error": ERROR},
    "CorrectedElasticNet": {"error": ERROR},
    "CorrectedLogisticLasso": {"error": ERROR},
    "CorrectedPoissonLasso": {"error": ERROR},
    "SparseLogisticRegression": {"error": ERROR},
    "Simex": {"estimator": sf.Lasso(0.01), "error": ERROR, "n_draws": 2},
}
ESTIMATORS = [getattr(estimators, name)(**ARGUMENTS.get(name, {})) for name in estimators.__all__]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=estimators.__all__)


@pytest.fixture
def data(estimator):
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 10, (60, 6))
    y = X @ [3, 0, -2, 0, 0, 0] + rng.integers(-9, 10, 60)
    if is_classifier(estimator):
        return X, (y + rng.integers(-20, 21, 60) > 0).astype(int)
    return X, rng.poisson(np.exp(y / 30)) if get_tags(estimator).target_tags.positive_only else y


# The checks fit noise and a handful of rows, about which an estimator may rightly warn.
@pytest.mark.filterwarnings("ignore::steadfield.exceptions.SteadfieldWarning")
@parametrize_with_checks([*ESTIMATORS, sf.Simex(LogisticRegression(), ERROR, n_draws=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_estimator
def test_the_container_does_not_matter_and_is_left_alone(estimator, data):
    X, y = data
    expected = clone(estimator).fit(X.astype(float), y.astype(float)).predict(X)
    frozen = X.astype(float)
    frozen.flags.writeable = False
    frame = pd.DataFrame(X, columns=list("abcdef"), dtype=float)
    for form in X.copy(), X.astype(np.float32), np.asfortranarray(X, float), frozen, frame:
        model = clone(estimator).fit(form, y)
        np.testing.assert_allclose(model.predict(form), expected, atol=1e-9)
        np.testing.assert_array_equal(form, X)
    assert list(model.feature_names_in_) == list("abcdef")


@each_estimator
def test_a_missing_value_is_located(estimator, data):
    frame = pd.DataFrame(data[0], columns=list("abcdef"), dtype=float)
    frame.loc[7, "c"] = np.nan
    with pytest.raises(sf.InputError, match="NaN at row 7, column 'c'"):
        clone(estimator).fit(frame, data[1])


@each_estimator
def test_a_constant_column_gets_no_coefficient(estimator, data):
    X = data[0].astype(float)
    X[:, 1] = 0.1
    assert clone(estimator).fit(X, data[1]).coef_[1] == 0
