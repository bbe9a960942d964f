"""Multiplicative log-normal error: the observed design is ``W = X * U``, entry by entry."""

from typing import Any

import numpy as np

from .._types import Floats
from ..exceptions import InputError
from .base import MeasurementError, column_names, per_column
from .moments import Moments

# Beyond this, a typical reading is off by a factor of 150 and sample moments mean nothing.
LARGEST_LOG_VARIANCE = 25.0


class MultiplicativeError(MeasurementError):
    """Error ``W = X * U``, with independent Gaussian rows of ``log U``.

    Pass ``W`` as it was measured: centring it changes what the error multiplies.

    Parameters
    ----------
    log_variance : float, (p,) array or dict, optional
        The variance of ``log U``, for all columns or for each, as in `AdditiveError`.
    log_mean : float, (p,) array or dict, optional
        The mean of ``log U``. The default, ``-log_variance / 2``, gives ``U`` a mean of one;
        0 gives it a median of one.
    log_covariance : (p, p) array or DataFrame, optional
        Instead of ``log_variance``, for errors that are correlated within a row.

    References
    ----------
    Davies (2017), sections 5.2 and 6.4.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> error = sf.MultiplicativeError(0.01)  # readings are off by about 10%
    >>> W = error.perturb(np.full((10_000, 1), 50.0), 1.0, np.random.default_rng(0))
    >>> print(W.mean().round(), W.std().round())
    50.0 5.0
    """

    _error_free = (("_spread", 0.0), ("log_mean", 0.0))

    def __init__(
        self, log_variance: Any = None, log_mean: Any = None, log_covariance: Any = None
    ) -> None:
        super().__init__(log_variance, log_covariance, prefix="log_")
        variance = self.log_variance
        if variance.max() > LARGEST_LOG_VARIANCE:
            raise InputError(
                f"log_variance is over {LARGEST_LOG_VARIANCE:g}; give the variance of the "
                "logarithm of the factor, about 0.01 for an error of 10%."
            )
        mean = -variance / 2 if log_mean is None else per_column(log_mean, "log_mean")
        same_columns = mean.shape == variance.shape and column_names(log_mean) in (None, self.names)
        if mean.ndim and not same_columns:
            raise InputError(
                "log_mean must be one number, or list log_variance's columns in order."
            )
        self.log_mean = mean + np.zeros_like(variance)

    @property
    def log_variance(self) -> Floats:
        return self._spread if self._spread.ndim < 2 else np.diag(self._spread)

    def moments(self, W: Floats) -> Moments:
        relative = -np.expm1(-self._spread_of(W))
        mean = np.exp(self.log_mean + self.log_variance / 2)
        if (mean != 1).any():
            W = W / mean
        products = W.T @ W if relative.ndim == 2 else np.einsum("ij,ij->j", W, W)
        return Moments(W, relative * products / len(W), relative)

    def apply(self, X: Floats, noise: Floats, strength: float) -> Floats:
        # Mean and variance of the logarithm both grow linearly, so both vanish at strength -1.
        return X * np.exp(strength * self.log_mean + np.sqrt(strength) * noise)

    def __repr__(self) -> str:
        mean_one = np.array_equal(self.log_mean, -self.log_variance / 2)
        mean = "" if mean_one else f", log_mean={np.array2string(self.log_mean, threshold=6)}"
        return f"MultiplicativeError({self._describe('log_')}{mean})"
