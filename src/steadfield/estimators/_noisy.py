"""What estimators that are given an error model share."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtr
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from .._checks import as_count
from .._types import Floats
from ..error_models import AdditiveError, MeasurementError
from ..error_models.base import error_moments
from ..exceptions import InputError, SteadfieldWarning
from ._base import LinearRegressor


class NoisyRegressor(LinearRegressor):
    """Learns from noisy inputs the coefficients of the *true* inputs, which `predict` expects."""

    error: Any

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, noisy: bool = True
    ) -> float:
        """Estimate the R^2 on true inputs from an ``X`` with error like that of the training data.

        The ordinary R^2 on noisy inputs favours attenuated coefficients, so cross-validation with
        it would undo the correction. This estimate is unbiased, and can exceed 1 by chance.
        Pass ``noisy=False`` if ``X`` has no error.
        """
        predicted = self.predict(X)
        if not (noisy and isinstance(self.error_, MeasurementError)):
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        moments = self.error_.moments(np.asarray(X, dtype=float))
        predicted = moments.design @ self.coef_.T + self.intercept_
        plain = r2_score(y, predicted, sample_weight=sample_weight, multioutput="raw_values")
        targets = np.asarray(y, dtype=float).reshape(len(predicted), -1)
        weights = np.ones(len(targets)) if sample_weight is None else np.asarray(sample_weight)
        weights = weights / weights.sum()
        spread = weights @ (targets - weights @ targets) ** 2
        error = [
            self._error_factor(target) * np.sum(weights * (moments.row_products(coef) @ coef))
            for target, coef in enumerate(np.atleast_2d(self.coef_))
        ]
        return float(np.mean(plain + error / np.where(spread > 0, spread, np.inf)))

    def _error_factor(self, target: int) -> float:
        """The error covariance over what the model states."""
        return 1.0

    def _target(self, target: int) -> int:
        """Check the index of a target of the fitted model."""
        check_is_fitted(self, "coef_")
        count = len(np.atleast_2d(self.coef_))
        if as_count(target, "target", 0) >= count:
            raise InputError(f"target must be below {count}, the number of targets.")
        return target

    def _names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)

    def _validate_noisy(
        self, X: ArrayLike, y: ArrayLike, check_units: bool = True
    ) -> tuple[Floats, Floats]:
        """Validate, and set ``error_``: the error model in the order of the columns."""
        X, y = self._validate(X, y)
        self.error_ = self.error
        if isinstance(self.error, MeasurementError):
            self.error_ = self.error.for_columns(getattr(self, "feature_names_in_", None))
            if check_units:
                self._check_units(X, error_moments(self.error_, X).variance)
        return X, y

    def _check_units(self, X: Floats, error: Floats) -> None:
        """Catch an error model that cannot be in the units of ``X``."""
        rows, mean = len(X), X.mean(axis=0)
        variance = np.einsum("ij,ij->j", X, X) / rows - mean**2
        # Differences of squares are only a screen: redo those that may have cancelled.
        doubtful = np.flatnonzero((variance < 1e-6 * mean**2) | (variance < error))
        variance[doubtful] = (X[:, doubtful] - X[0, doubtful]).var(axis=0)
        noisy = (error > 0) & (variance > 0)
        if not noisy.any():
            return
        additive = isinstance(self.error_, AdditiveError)
        centred = (mean[noisy] ** 2 < 1e-14 * variance[noisy]).all()
        if _looks_scaled(X[:, np.flatnonzero(noisy)[:5]]) if additive else centred:
            warnings.warn(
                f"X is {'standardised' if additive else 'centred'}, which changes its error. "
                "Unless the error model describes X as it is now, pass X as it was measured.",
                SteadfieldWarning,
                stacklevel=4,
            )
        if not additive:
            return
        for j in np.flatnonzero(noisy & (variance < error)):
            impossible = chdtr(rows - 1, rows * variance[j] / error[j]) < 1e-6 / noisy.sum()
            nearly_constant = np.mean(X[:, j] == np.median(X[:, j])) > 0.9
            if impossible and not nearly_constant:
                raise InputError(
                    f"The error variance of {self._names()[j]!r} is {error[j]:.3g}, but the column "
                    f"has a variance of only {variance[j]:.3g}. Give each column its own error "
                    "variance, in its own units, and 0 if it has none."
                )


def _looks_scaled(X: Floats) -> bool:
    """Whether every column has the exact spread that one of the usual scalers leaves."""
    lowest, lower, upper, highest = np.percentile(X, [0, 25, 75, 100], axis=0)
    spreads = [X.std(axis=0), X.std(axis=0, ddof=1)]
    if (X % 0.5).any():  # indicators and ratings have such ranges as measured
        spreads += [upper - lower, highest - lowest]
    return bool((np.abs(np.array(spreads) - 1) < 1e-6).all(axis=1).any())
