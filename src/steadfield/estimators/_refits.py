"""Fitting a user's estimator again, at the tuning that it chose on the observed data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .._types import Floats, Ints
from ..corrections.newton_refit import NewtonRefit
from ..corrections.quick_refit import ElasticNetRefit
from ..selection.pruning import independent_columns
from ..solvers.losses import Logistic, Loss, Poisson, Squares
from .lasso import ElasticNet

_SCIKIT_LEARN_NETS = ("Lasso", "ElasticNet", "LassoCV", "ElasticNetCV")
# Beyond this many columns, a step of Newton's method is no quicker than a whole fit.
_NEWTON_COLUMNS = 100


@dataclass(frozen=True)
class ClonedRefit:
    """Fits on some columns. The rest are zero, so settings for each column keep their meaning."""

    estimator: Any
    y: Floats
    columns: Ints
    p: int
    names: Any

    def parameters(self, W: Floats) -> Floats:
        parameters = parameters_of(self._fit(W), (*self.y.shape[1:], self.p))
        return parameters[..., np.append(self.columns, -1)]

    def parameters_for(self, y: Floats, W: Floats) -> Floats:
        return replace(self, y=y).parameters(W)

    def predictions(self, X: Floats, W: Floats) -> Floats:
        return responses(self._fit(W), self._widened(X[:, self.columns]))

    def _fit(self, W: Floats) -> Any:
        return clone(self.estimator).fit(self._widened(W), self.y)

    def _widened(self, W: Floats) -> Any:
        whole = np.zeros((len(W), self.p))
        whole[:, self.columns] = W[:, : len(self.columns)]
        return labelled(whole, self.names)


def responses(fitted: Any, X: Any) -> Floats:
    """A regressor's predictions, or a classifier's probability or decision for its second class."""
    if not is_classifier(fitted):
        return fitted.predict(X)
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(X)[:, 1]
    return fitted.decision_function(X)


def labelled(X: Floats, names: Any) -> Any:
    """Pipelines may pick their columns by name."""
    if names is None:
        return X
    import pandas as pd

    return pd.DataFrame(X, columns=names)


def parameters_of(fitted: Any, shape: tuple[int, ...]) -> Floats:
    """Coefficients, with the intercept last."""
    coef = np.reshape(fitted.coef_, shape)
    intercept = np.resize(getattr(fitted, "intercept_", 0.0), (*shape[:-1], 1))
    return np.concatenate([coef, intercept], axis=-1)


def with_fixed_tuning(fitted: Any) -> Any:
    """An unfitted copy, with the settings that a rule such as ``"cv"`` chose."""
    settings = fitted.get_params(deep=False)
    if type(fitted).__name__ == "LogisticRegressionCV":
        fixed = {"Cs": np.ravel(fitted.C_)[:1]}
        if np.size(settings["l1_ratios"]) > 1:
            fixed["l1_ratios"] = np.ravel(fitted.l1_ratio_)[:1]
        return clone(fitted).set_params(**fixed, cv=2)
    if not isinstance(settings.get("alpha"), str):
        return clone(fitted)
    chosen = [name for name in ("alpha", "l1_ratio", "weights", "threshold") if name in settings]
    values = {name: getattr(fitted, f"{name}_", settings[name]) for name in chosen}
    return clone(fitted).set_params(**values)


def elastic_net_refit(fitted: Any, y: Floats, columns: Ints, start: Floats) -> Any:
    """Warm-started refits with no estimator around them, if ``fitted`` is an elastic net."""
    kind = type(fitted)
    theirs = kind.__module__.startswith("sklearn.") and kind.__name__ in _SCIKIT_LEARN_NETS
    if not (theirs or isinstance(fitted, ElasticNet)) or getattr(fitted, "rescale", False):
        return None
    weights = getattr(fitted, "weights", None)
    return ElasticNetRefit(
        y,
        start,
        alpha=fitted.alpha_ if hasattr(fitted, "alpha_") else fitted.alpha,
        l1_ratio=getattr(fitted, "l1_ratio_", getattr(fitted, "l1_ratio", 1.0)),
        weights=np.ones(len(columns)) if weights is None else np.asarray(weights, float)[columns],
        positive=bool(fitted.positive),
        fit_intercept=bool(fitted.fit_intercept),
    )


def newton_refit(fitted: Any, refit: ClonedRefit, W: Floats, start: Floats) -> NewtonRefit | None:
    """The same for scikit-learn's plain and ridge models, if it agrees with their fit of ``W``."""
    kind, settings, (n, p) = type(fitted), fitted.get_params(), W.shape
    if not kind.__module__.startswith("sklearn.") or refit.y.ndim > 1:
        return None
    if settings.get("positive") or settings.get("class_weight") or p > min(n / 4, _NEWTON_COLUMNS):
        return None
    loss: Loss
    if kind.__name__ in ("LinearRegression", "Ridge"):
        loss, ridge = Squares(), np.ravel(settings.get("alpha", 0.0))[0]
    elif kind.__name__ == "PoissonRegressor":
        loss, ridge = Poisson(), n * settings["alpha"]
    elif kind.__name__ == "LogisticRegression" and settings["solver"] not in ("liblinear", "saga"):
        loss, ridge = Logistic(), (settings.get("penalty", "l2") is not None) / settings["C"]
    else:
        return None
    if len(independent_columns(W - W[0])) < p:
        return None
    event, fit_intercept = getattr(fitted, "classes_", [None])[-1], settings["fit_intercept"]
    quick = NewtonRefit(refit.y, start, loss, event, ridge, fit_intercept, refit.parameters_for)
    agrees = (W @ (quick(W) - start)[:-1]).std() <= 0.01 * (W @ start[:-1]).std()
    return quick if agrees else None
