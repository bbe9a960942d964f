"""Least squares on a few columns with the error's share taken out of their Gram matrix.

The estimate is ``b = (W'W - n kappa Su)^-1 W'y``. ``kappa = 1`` is the method of moments, which
breaks down as ``kappa`` nears the value at which the error would explain the whole residual.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import chdtr

from .._types import Floats
from ..error_models.moments import Moments, as_matrix
from ..solvers.design import centre
from ..solvers.losses import Squares
from ..solvers.rows import Rows
from .equations import Equations, Estimate


class CorrectedLeastSquares:
    """One target and a design of full column rank, which is centred here if it has an intercept.

    Columns are scaled inside, so their units do not matter.
    """

    def __init__(self, moments: Moments, y: Floats, fit_intercept: bool) -> None:
        W = moments.design
        self.moments, self.fit_intercept = moments, fit_intercept
        self.mean = W.mean(axis=0) if fit_intercept else np.zeros(W.shape[1])
        self.y, self._y_mean = centre(y) if fit_intercept else (y, np.zeros(()))
        self.W = W - self.mean
        self.n = len(y) - fit_intercept
        self.degrees_of_freedom = self.n - W.shape[1]
        # Everything below is in the basis in which the columns are orthonormal.
        self._basis, triangle = np.linalg.qr(self.W)
        self._to_coef = np.linalg.inv(triangle)
        self._projection = self.y @ self._basis
        self._error = self.n * self._to_coef.T @ as_matrix(moments.covariance) @ self._to_coef

    @property
    def naive_coef(self) -> Floats:
        """Least squares, uncorrected."""
        return self._to_coef @ self._projection

    @cached_property
    def naive_rss(self) -> float:
        """The residual sum of squares of least squares."""
        return float(np.square(self.y - self._basis @ self._projection).sum())

    @property
    def inexact(self) -> bool:
        """Whether least squares leaves a residual that is more than rounding."""
        return bool(self.naive_rss > 1e-20 * (self.y @ self.y))

    @cached_property
    def largest_kappa(self) -> float:
        """The multiple of ``Su`` that leaves no noise in ``y``."""
        return self.exhausting_kappa(0.0) if self._error.any() else np.inf

    def exhausting_kappa(self, noise: float) -> float:
        """The least generalised eigenvalue of ``[W y]'[W y]`` against ``n diag(Su, noise)``."""
        length = np.sqrt(max(self.naive_rss, 1e-20 * float(self.y @ self.y))) or 1.0
        whiten = np.column_stack([np.eye(len(self._error)), -self._projection / length])
        spread = whiten.T @ self._error @ whiten
        spread[-1, -1] += self.n * noise / length**2
        return float(1 / np.linalg.eigvalsh(spread)[-1])

    @property
    def safe_kappa(self) -> float:
        """The ``kappa`` that a refit uses."""
        return safe_kappa(self.largest_kappa, self.n, len(self.mean)) if self._error.any() else 0.0

    @property
    def overstated(self) -> bool:
        """Whether the residuals are too small for the stated error."""
        return is_overstated(self.largest_kappa, self.n, len(self.mean))

    def coef(self, kappa: float) -> Floats:
        """The corrected coefficients."""
        return self._to_coef @ (self._inflation(kappa) @ self._projection)

    def intercept(self, coef: Floats) -> float:
        """The intercept that goes with these coefficients."""
        return float(self._y_mean - self.mean @ coef)

    def estimate(self, kappa: float, *, leverage: bool = True, ratio: bool = False) -> Estimate:
        """The coefficients with sandwich errors: HC2 or HC3, or HC1 without ``leverage``.

        With ``ratio``, ``Su`` is relative to the noise variance, which ``kappa`` estimates.
        """
        coef, count = self.coef(kappa), len(self.y)
        equations = Equations(
            self.moments, self.y + self._y_mean, Squares(), Rows.plain(count), self.fit_intercept
        )
        parameters = equations.standardised(coef, self.intercept(coef))
        estimate = equations.estimate(parameters, kappa * self.n / count, leverage, ratio)
        return replace(estimate, coef=coef)

    def _inflation(self, kappa: float) -> Floats:
        return np.linalg.inv(np.eye(len(self._error)) - kappa * self._error)


def safe_kappa(largest: float, n: float, size: int) -> float:
    """A ``kappa`` that stays clear of the largest, after Fuller's modified estimator."""
    return max(0.0, min(1.0, largest - 1 / n) - (size + 1) / n)


def is_overstated(largest: float, n: float, size: int) -> bool:
    """Whether even noise-free data would rarely leave residuals this small for the error."""
    return bool(chdtr(n - size, n * largest) < 1e-6)
