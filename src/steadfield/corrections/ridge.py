"""Ridge regression with a multiple of the error covariance taken out of the Gram matrix."""

from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from .._types import Floats
from ..error_models.moments import as_matrix


class CorrectedRidge:
    """Solves ``(X'X / n - weight Su + alpha I) b = X'y / n``, through n x n systems if p > n."""

    def __init__(self, X: Floats, covariance: Floats) -> None:
        self.X, self.covariance, self._rotation = X, covariance, None
        self.wide = X.shape[1] > len(X)
        if self.wide and covariance.ndim == 2:
            # The ridge penalty is the same in any basis, so take the one where Su is diagonal.
            self.covariance, self._rotation = np.linalg.eigh(covariance)
            self.X = X @ self._rotation

    def smallest_alpha(self, weight: float = 1.0) -> float:
        """Above this penalty the objective is convex. If p > n it is a bound, sharp for vI."""
        if self.wide:
            return float(weight * self.covariance.max())
        corrected = self._products - weight * as_matrix(self.covariance)
        return max(float(-np.linalg.eigvalsh(corrected)[0]), 0.0)

    def solve(self, targets: Floats, alpha: float, weight: float = 1.0) -> Floats | None:
        """Coefficients for one target (n,) or for rows of them; None if there is no minimum."""
        X, n = self.X, len(self.X)
        if self.wide:
            penalty = alpha - weight * self.covariance
            if penalty.min() <= 1e-10 * alpha:
                return None
            if np.ptp(self.covariance):
                scaled = X / np.sqrt(n * penalty)
                system = scaled @ scaled.T
            else:
                system = self._products / penalty[0]
            right = targets
            system[np.diag_indices(n)] += 1
        else:
            system = self._products - weight * as_matrix(self.covariance)
            system[np.diag_indices_from(system)] += alpha
            right = targets @ X / n
        try:
            factor = cho_factor(system, overwrite_a=True, check_finite=False)
        except LinAlgError:
            return None
        solved = cho_solve(factor, right.T, check_finite=False).T
        if not self.wide:
            return solved
        coef = solved @ X / (n * penalty)
        return coef if self._rotation is None else coef @ self._rotation.T

    @cached_property
    def _products(self) -> Floats:
        X = self.X
        return (X @ X.T if self.wide else X.T @ X) / len(X)
