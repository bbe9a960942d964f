"""Additive error: the observed design is ``W = X + U``."""

from typing import Any, Self

import numpy as np

from .._types import Floats
from .base import MeasurementError, Moments
from .replicates import Replicates


class AdditiveError(MeasurementError):
    """Error ``W = X + U``, with independent rows of ``U`` of mean zero, in the units of ``X``.

    Parameters
    ----------
    variance : float, (p,) array or dict, optional
        One variance for all columns, or one for each (0 for a column without error). A dict or a
        Series names columns of a DataFrame, and the columns that it leaves out have no error.
    covariance : (p, p) array or DataFrame, optional
        Instead of ``variance``, for errors that are correlated within a row.

    Attributes
    ----------
    variance : () or (p,) array
    covariance : (p, p) array or None
    degrees_of_freedom : (p,) array or None
        Of variances estimated from replicates. Intervals allow for their uncertainty.
    """

    _error_free = (("_spread", 0.0), ("degrees_of_freedom", np.inf))

    def __init__(self, variance: Any = None, covariance: Any = None) -> None:
        super().__init__(variance, covariance)
        self.degrees_of_freedom: Floats | None = None

    @property
    def variance(self) -> Floats:
        return self._spread if self._spread.ndim < 2 else np.diag(self._spread)

    @property
    def covariance(self) -> Floats | None:
        return self._spread if self._spread.ndim == 2 else None

    @classmethod
    def from_replicates(cls, readings: Any, *, correlated: bool = False) -> Self:
        """Estimate the error of *one* reading from repeated readings of the same rows.

        To regress on the mean of the readings, which has less error, use `average_replicates`.

        Parameters
        ----------
        readings : list of (n,) or (n, p) arrays or DataFrames, or one (n, readings) array
            NaN marks a reading that was not taken. A column that was never read twice is taken
            to have no error.
        correlated : bool
            Estimate a full covariance. Columns with error must then be missing together.
        """
        return cls._estimated(Replicates.of(readings), correlated, of_mean=False)

    @classmethod
    def average_replicates(cls, readings: Any, *, correlated: bool = False) -> tuple[Any, Self]:
        """Return the mean of the readings (n, p), and the error of that mean.

        Takes what `from_replicates` takes. The mean is a DataFrame if the readings were.
        """
        replicates = Replicates.of(readings)
        return replicates.labelled_mean(), cls._estimated(replicates, correlated, of_mean=True)

    @classmethod
    def _estimated(cls, replicates: Replicates, correlated: bool, of_mean: bool) -> Self:
        spread = replicates.error_covariance(correlated, of_mean)
        error = cls(covariance=spread) if correlated else cls(spread)
        error.names = replicates.names
        repeats = replicates.degrees_of_freedom
        error.degrees_of_freedom = np.where(repeats > 0, repeats, np.inf)
        return error

    def moments(self, W: Floats) -> Moments:
        return Moments(W, self._spread_of(W), degrees_of_freedom=self.degrees_of_freedom)

    def apply(self, X: Floats, noise: Floats, strength: float) -> Floats:
        perturbed = np.sqrt(strength) * noise
        perturbed += X
        return perturbed

    def __repr__(self) -> str:
        return f"AdditiveError({self._describe()})"
