"""Missing readings of noisy columns, replaced by their regression on the other columns.

The replacement's error is independent of it (Berkson error), so it attenuates nothing. This holds
if whether a reading is missing depends on the other columns alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Bools, Floats
from ..error_models.moments import Moments
from ..solvers.design import column_sizes
from ..solvers.rows import Rows

# Passes over the columns, for rows that lack several readings.
_PASSES = 5


@dataclass(frozen=True)
class Imputation:
    """A few columns with their gaps filled.

    Attributes
    ----------
    moments : Moments
        Of the filled design, whose replacements have no error of their own.
    missing : (n, k) bool
    loadings : (k, k)
        Row ``j`` holds the coefficients of column ``j`` on the others.
    unexplained : (k,)
        The variance of a true value about its replacement.
    regressions : dict
        For each column with gaps, its orthonormal predictors and its weighted residuals.
    """

    moments: Moments
    missing: Bools
    loadings: Floats
    unexplained: Floats
    regressions: dict[int, tuple[Floats, Floats]]

    @classmethod
    def of(cls, moments: Moments, rows: Rows, auxiliary: Floats | None) -> "Imputation | None":
        """Fill the NaN in a design; None if it has none."""
        missing = np.isnan(moments.design)
        if not missing.any():
            return None
        W, size = (
            np.where(missing, np.nanmean(moments.design, axis=0), moments.design),
            len(missing.T),
        )
        by_row = np.where(
            missing, 0.0, moments.variance if moments.by_row is None else moments.by_row
        )
        loadings, unexplained, regressions = np.zeros((size, size)), np.zeros(size), {}
        gaps = np.flatnonzero(missing.any(axis=0))
        for j in np.tile(gaps, _PASSES if len(gaps) > 1 else 1):
            others = np.delete(np.arange(size), j)
            extra = np.zeros(len(W)) if auxiliary is None else auxiliary[:, j]
            weights = rows.weights * ~missing[:, j]
            fitted, coef, basis = regress(W[:, j], np.column_stack([W[:, others], extra]), weights)
            residual = weights * (W[:, j] - fitted)
            W[:, j], loadings[j, others] = np.where(missing[:, j], fitted, W[:, j]), coef[:-1]
            spread = residual @ (W[:, j] - fitted) - weights @ by_row[:, j]
            unexplained[j], regressions[j] = max(spread / weights.sum(), 0.0), (basis, residual)
        if moments.covariance.ndim == 1:
            moments = replace(moments, covariance=by_row.mean(axis=0), by_row=by_row)
        return cls(replace(moments, design=W), missing, loadings, unexplained, regressions)

    def hidden_variance(self, coef: Floats) -> Floats:
        """The variance that each row's missing readings leave in its linear predictor."""
        return self.missing @ (coef**2 * self.unexplained)

    def shared_variance(self, coef: Floats) -> Floats:
        """What the error of the regressions adds, in effect, to each row that relies on them."""
        total = np.zeros(len(self.missing))
        for j, (basis, residual) in self.regressions.items():
            gaps = self.missing[:, j]
            leverage = np.sum(basis[gaps] ** 2) / basis.shape[1]
            total += gaps * coef[j] ** 2 * np.mean(residual[~gaps] ** 2) * leverage
        return total

    def with_inherited(self, products: Floats) -> Floats:
        """Add to ``D b`` the error that a replacement takes from the columns that made it."""
        return products + self.missing * (products @ self.loadings.T)

    def inherited_error(self, weights: Floats) -> Floats:
        """The matrix that gives the weighted sum of that addition from ``b``."""
        return self.loadings * ((self.missing.T * weights) @ np.asarray(self.moments.by_row))

    def influence(self, sensitivity: Floats, coef: Floats) -> Floats:
        """Each row's effect on the total score through the regressions that it helped to fit."""
        total = np.zeros_like(sensitivity)
        for j, (basis, residual) in self.regressions.items():
            gaps = self.missing[:, j]
            total -= coef[j] * (basis * residual[:, None]) @ (basis[gaps].T @ sensitivity[gaps])
        return total


def regress(values: Floats, X: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Weighted least squares with an intercept: the fit, the slopes, and an orthonormal basis."""
    X = X - weights @ X / weights.sum()
    scale = column_sizes(X)
    X = np.column_stack([X / scale, np.ones(len(X))])
    spreads, vectors = np.linalg.eigh((X.T * weights) @ X)
    real = spreads > 1e-10 * spreads[-1]
    to_basis = vectors[:, real] / np.sqrt(spreads[real])
    basis = X @ to_basis
    projection = (weights * values) @ basis
    return basis @ projection, (to_basis @ projection)[:-1] / scale, basis
