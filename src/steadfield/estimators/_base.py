"""What every linear estimator shares: validation, centring and prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_finite
from .._types import Floats
from ..exceptions import InputError
from ..solvers.design import as_targets, centre, is_ready
from ..solvers.results import Solution


@dataclass(frozen=True)
class TrainingData:
    """Checked data, centred if an intercept is fitted, and the means that were taken off."""

    X: Floats
    y: Floats
    X_mean: Floats
    y_mean: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, fit_intercept: bool) -> Self:
        if not fit_intercept:
            return cls(X, y, np.zeros(X.shape[1]), np.zeros(y.shape[1:]))
        (X, X_mean), (y, y_mean) = centre(X), centre(y)
        return cls(X, y, X_mean, y_mean)

    @property
    def target_rows(self) -> int | slice:
        """The index that gives a result with a row for each target the shape that ``y`` implies."""
        return 0 if self.y.ndim == 1 else slice(None)


class LinearRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A regressor that predicts ``X @ coef_.T + intercept_``."""

    fit_intercept: bool

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the targets of the samples in ``X``."""
        check_is_fitted(self)
        matrix = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        self._check_finite(matrix)
        return matrix @ self.coef_.T + self.intercept_

    def _validate(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Return checked, uncentred arrays, and record the number and names of the features."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        _check_numeric(X)
        # Our own check of finiteness names the row and the column.
        matrix = validate_data(
            self,
            X,
            skip_check_array=is_ready(X),
            dtype=np.float64,
            order="C",
            ensure_all_finite=False,
        )
        self._check_finite(matrix)
        return np.require(matrix, requirements=["W", "A"]), as_targets(y, len(matrix))

    def _check_finite(self, X: Any) -> None:
        check_finite(X, "X", getattr(self, "feature_names_in_", None))

    def _prepare(self, X: ArrayLike, y: ArrayLike) -> TrainingData:
        """Validate, and centre if an intercept is fitted."""
        return TrainingData.of(*self._validate(X, y), self.fit_intercept)

    def _set_coef(self, coef: Floats, data: TrainingData) -> None:
        self.coef_ = coef
        self.intercept_ = data.y_mean - coef @ data.X_mean

    def _set_solution(self, solution: Solution, data: TrainingData) -> None:
        self._set_coef(solution.coef, data)
        self.dual_gap_ = solution.gap
        self.converged_ = solution.converged
        self.n_iter_ = max(solution.n_iter, 1)
        self.note_ = solution.note


def _check_numeric(X: Any) -> None:
    """Name a DataFrame's column of text, where scikit-learn would quote only a cell."""
    if not hasattr(X, "select_dtypes"):
        return
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        try:
            column.astype(float)
        except (TypeError, ValueError):
            raise InputError(
                f"Column {name!r} of X does not hold numbers; leave it out, or make indicators "
                "of it with pandas.get_dummies."
            ) from None
