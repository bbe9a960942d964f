"""What estimators that are given an error model share."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtr
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from .._checks import as_count
from .._types import Floats
from ..error_models import AdditiveError, MeasurementError, Moments
from ..error_models.base import error_moments
from ..exceptions import InputError, SteadfieldWarning
from ..solvers.design import as_targets
from ._base import LinearModel, LinearRegressor
from ._sample import as_row_values

_FEWEST_READINGS = 5


class NoisyModel(LinearModel):
    """Learns from noisy inputs the coefficients of the *true* inputs."""

    error: Any
    coef_: Floats
    #: Whether a column with an error variance of its own may lack readings.
    _fills_gaps = False
    _error_is_searched = False

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn."""
        if params.get("error", self.error) is not self.error:
            self._error_is_searched = True
        return super().set_params(**params)

    def _warn_if_searched(self) -> None:
        """A search over parameters is a `set_params` and then a `score`."""
        if self._error_is_searched:
            warnings.warn(
                "Scores under different error models cannot be compared: X and y alone do not show "
                "how large the error is. Estimate it with AdditiveError.from_replicates, or see "
                "how much it matters with sensitivity_curve.",
                SteadfieldWarning,
                stacklevel=3,
            )

    def _target(self, target: int) -> int:
        """Check the index of a target of the fitted model."""
        check_is_fitted(self, "coef_")
        count = len(np.atleast_2d(self.coef_))
        if as_count(target, "target", 0) >= count:
            raise InputError(f"target must be below {count}, the number of targets.")
        return target

    def _validate_noisy(
        self, X: ArrayLike, y: ArrayLike, check_units: bool = True
    ) -> tuple[Floats, Floats]:
        """Validate, and set ``error_``: the error model in the order of the columns."""
        matrix = self._matrix(X, y, reset=True)
        self.error_ = error = self.error
        self._may_lack = np.zeros(matrix.shape[1], bool)
        if isinstance(error, MeasurementError):
            error = error.for_columns(getattr(self, "feature_names_in_", None))
            by_column = isinstance(error, AdditiveError) and error.variance.ndim == 1
            if isinstance(error, AdditiveError):
                error = error.for_rows(len(matrix), X.index if hasattr(X, "iloc") else None)  # type: ignore[union-attr]
            if self._factors is not None:
                error = error.spread_over(self._factors.numeric_sources, self.n_features_in_)
            if self._fills_gaps and by_column and error.covariance is None:
                self._may_lack = error.moments(matrix).variance > 0
            self.error_ = error
        self._check_finite(matrix)
        if check_units and isinstance(error, MeasurementError):
            self._check_units(matrix, error.moments(matrix).variance)
        return matrix, as_targets(y, len(matrix))

    def _held_out_moments(self, X: Any) -> Moments:
        """Of new noisy rows, which are taken to have the training rows' mean error."""
        return replace(error_moments(self.error_, self._inputs(X)), by_row=None)

    def _check_finite(self, X: Any) -> None:
        if self._may_lack.any() and not np.isfinite(X).all():
            X = np.where(np.isnan(X) & self._may_lack, 0.0, X)
        super()._check_finite(X)

    def _check_units(self, X: Floats, error: Floats) -> None:
        """Catch an error model that cannot be in the units of ``X``."""
        rows, mean = len(X), np.ones(len(X)) @ X / len(X)
        for j in np.flatnonzero(np.isnan(mean)):
            if (seen := X[~np.isnan(X[:, j]), j]).size < _FEWEST_READINGS:
                raise InputError(
                    f"Column {self.columns_[j]!r} of X has only {seen.size} readings, too few to "
                    "stand for the missing ones; leave it out."
                )
        if np.isnan(mean).any():  # judged on the readings that there are
            X = np.column_stack([np.resize(column[~np.isnan(column)], rows) for column in X.T])
            mean = X.mean(axis=0)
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
                    f"The error variance of {self.columns_[j]!r} is {error[j]:.3g}, but the column "
                    f"has a variance of only {variance[j]:.3g}. Give each column its own error "
                    "variance, in its own units, and 0 if it has none."
                )


class NoisyRegressor(NoisyModel, LinearRegressor):
    """A linear one. `predict` expects true inputs."""

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, noisy: bool = True
    ) -> float:
        """Estimate the R^2 on true inputs from an ``X`` with error like that of the training data.

        The ordinary R^2 on noisy inputs favours attenuated coefficients, so cross-validation with
        it would undo the correction. This estimate can exceed 1 by chance. An excess beyond chance
        shows that the error is overstated, and counts against the score. Pass ``noisy=False`` if
        ``X`` has no error.
        """
        check_is_fitted(self)
        if not (noisy and isinstance(self.error_, MeasurementError)):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        self._warn_if_searched()
        moments, (coef, intercept) = self._held_out_moments(X), self._predictor()
        targets = as_targets(y, len(moments.design)).reshape(len(moments.design), -1)
        weights = as_row_values(sample_weight, "sample_weight", len(targets))
        weights = weights * ~np.isnan(moments.design).any(axis=1)
        weights, moments = (
            weights / weights.sum(),
            replace(moments, design=np.nan_to_num(moments.design)),
        )
        predicted = (moments.design @ coef.T + intercept).reshape(targets.shape)
        scores = r2_score(targets, predicted, sample_weight=weights, multioutput="raw_values")
        spreads = weights @ (targets - weights @ targets) ** 2
        for target in np.flatnonzero(spreads).tolist():
            slopes = np.atleast_2d(coef)[target]
            error = self._error_factor(target) * (moments.row_products(slopes) @ slopes)
            losses = ((targets - predicted)[:, target] ** 2 - error) / spreads[target]
            loss = weights @ losses
            chance = 2 * np.linalg.norm(weights * (losses - loss))
            scores[target] = 1 - (loss if loss > -chance else -loss)
        return float(scores.mean())

    def _predictor(self) -> tuple[Floats, Any]:
        """The coefficients and intercept that `predict` uses."""
        return self.coef_, self.intercept_

    def _error_factor(self, target: int) -> float:
        """The error covariance over what the model states."""
        return 1.0


def _looks_scaled(X: Floats) -> bool:
    """Whether every column has the exact spread that one of the usual scalers leaves."""
    if X.shape[1] > 1 and not _looks_scaled(X[:, :1]) and (X[:, 0] % 0.5).any():
        return False  # one column nearly always settles it
    lowest, lower, upper, highest = np.percentile(X, [0, 25, 75, 100], axis=0)
    spreads = [X.std(axis=0), X.std(axis=0, ddof=1)]
    if (X % 0.5).any():  # indicators and ratings have such ranges as measured
        spreads += [upper - lower, highest - lowest]
    return bool((np.abs(np.array(spreads) - 1) < 1e-6).all(axis=1).any())
