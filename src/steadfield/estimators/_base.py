"""What every linear estimator shares: validation, centring and prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_finite, check_size, listed
from .._types import Floats, Ints
from ..corrections.support import as_columns
from ..exceptions import InputError
from ..solvers.design import as_targets, centre, is_ready
from ..solvers.results import Solution
from ._factors import Factors


@dataclass(frozen=True)
class TrainingData:
    """Checked data, centred if an intercept is fitted, and the means that were taken off."""

    X: Floats
    y: Floats
    X_mean: Floats
    y_mean: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, fit_intercept: bool, weights: Floats | None = None) -> Self:
        """With weights, of mean one, rows are then multiplied by their roots."""
        if weights is not None and np.ptp(weights):
            plain, root = cls.of(X, y, fit_intercept), np.sqrt(weights)
            X_shift, y_shift = (fit_intercept * weights @ v / len(X) for v in (plain.X, plain.y))
            X, y = (plain.X - X_shift) * root[:, None], ((plain.y - y_shift).T * root).T
            return cls(X, y, plain.X_mean + X_shift, plain.y_mean + y_shift)
        if not fit_intercept:
            return cls(X, y, np.zeros(X.shape[1]), np.zeros(y.shape[1:]))
        (X, X_mean), (y, y_mean) = centre(X), centre(y)
        return cls(X, y, X_mean, y_mean)

    @property
    def target_rows(self) -> int | slice:
        """The index that gives a result with a row for each target the shape that ``y`` implies."""
        return 0 if self.y.ndim == 1 else slice(None)


class LinearModel(BaseEstimator):
    """An estimator with coefficients, which takes arrays, sparse matrices and DataFrames."""

    fit_intercept: bool

    def _validate(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Return checked, uncentred arrays, and record the number and names of the features."""
        matrix = self._matrix(X, y, reset=True)
        self._check_finite(matrix)
        return matrix, as_targets(y, len(matrix))

    def _matrix(self, X: Any, y: Any = (), reset: bool = False) -> Floats:
        """``X`` as dense numbers, which may not be finite. ``reset`` starts a fit."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if reset:
            self._factors = Factors.of(X)
        else:
            check_is_fitted(self)
        if reset and is_ready(X):  # looking for a table's names takes as long as a small lasso
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        if issparse(X):
            check_size(X.shape[0], X.shape[-1])
            X = X.toarray(order="C")
        matrix = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=self._factors is not None or is_ready(X),
            dtype=np.float64,
            order="C",
            ensure_all_finite=False,  # our own check names the row and the column
        )
        if self._factors is not None:
            matrix = self._factors.encode(X)
        return np.require(matrix, requirements=["W", "A"])

    def _inputs(self, X: ArrayLike) -> Floats:
        """Checked rows to predict from."""
        self._check_finite(matrix := self._matrix(X))
        return matrix

    def _check_finite(self, X: Any) -> None:
        check_finite(X, "X", self._column_names())

    def _column_names(self) -> Any:
        """The names that go with the coefficients, if ``X`` had names."""
        if self._factors is not None:
            return self._factors.names
        return getattr(self, "feature_names_in_", None)

    @property
    def columns_(self) -> list[str]:
        """The name of each coefficient. A factor has one for each level but its commonest."""
        check_is_fitted(self, "n_features_in_")
        names = self._column_names()
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)

    def _listed(self, columns: Any) -> str:
        names = self.columns_
        return listed([repr(names[j]) for j in columns])

    def _named_columns(self, columns: Any, argument: str) -> Ints:
        """The coefficients of some columns of ``X``, given by place or name; all for None."""
        names = getattr(self, "feature_names_in_", None)
        places = as_columns(columns, self.n_features_in_, names, argument)
        if self._factors is None:
            return places
        return np.flatnonzero(np.isin(self._factors.sources, places))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    """A regressor that predicts ``X @ coef_.T + intercept_``."""

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the targets of the samples in ``X``."""
        return self._inputs(X) @ self.coef_.T + self.intercept_

    def _set_coef(self, coef: Floats, data: TrainingData) -> None:
        self.coef_ = coef
        self.intercept_ = data.y_mean - coef @ data.X_mean

    def _set_solution(self, solution: Solution, data: TrainingData) -> None:
        self._set_coef(solution.coef, data)
        self.dual_gap_ = solution.gap
        self.converged_ = solution.converged
        self.n_iter_ = max(solution.n_iter, 1)
        self.note_ = solution.note
