"""Additive error: the observed design is ``W = X + U``."""

from typing import Any, Self

import numpy as np

from .._types import Floats
from ..exceptions import InputError
from .base import MeasurementError
from .moments import Moments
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
    degrees_of_freedom : float or (p,) array, optional
        Of variances that are estimates. Intervals then allow for their uncertainty.

    Attributes
    ----------
    variance : () or (p,) array
    covariance : (p, p) array or None
    """

    _error_free = (("_spread", 0.0), ("degrees_of_freedom", np.inf))

    def __init__(
        self, variance: Any = None, covariance: Any = None, *, degrees_of_freedom: Any = np.inf
    ) -> None:
        super().__init__(variance, covariance)
        self.degrees_of_freedom = counts = np.array(degrees_of_freedom, dtype=float)
        if counts.shape not in ((), self.variance.shape) or not (counts > 0).all():
            raise InputError("degrees_of_freedom must be positive: one, or one for each variance.")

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
            to have no error. pandas readings are matched by their rows' labels.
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
        repeats = replicates.degrees_of_freedom
        error = cls(
            **{"covariance" if correlated else "variance": spread},
            degrees_of_freedom=np.where(repeats > 0, repeats, np.inf),
        )
        error.names = replicates.names
        return error

    def moments(self, W: Floats) -> Moments:
        covariance = self._spread_of(W)
        counts = np.broadcast_to(self.degrees_of_freedom, len(covariance))
        return Moments(W, covariance, degrees_of_freedom=counts)

    def apply(self, X: Floats, noise: Floats, strength: float) -> Floats:
        perturbed = np.sqrt(strength) * noise
        perturbed += X
        return perturbed

    def __repr__(self) -> str:
        return f"AdditiveError({self._describe()})"
