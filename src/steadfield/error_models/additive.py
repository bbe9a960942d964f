"""Additive error: the observed design is ``W = X + U``."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import exprel

from .._types import Floats, Ints
from ..exceptions import InputError
from .base import MeasurementError, column_names
from .by_row import RowVariances
from .moments import Moments
from .replicates import Replicates


class AdditiveError(MeasurementError):
    """Error ``W = X + U``, with independent rows of ``U`` of mean zero, in the units of ``X``.

    Parameters
    ----------
    variance : float, (p,) array, (n, p) array or dict, optional
        One variance for all columns, or one for each (0 for a column without error). A dict or a
        Series names columns of a DataFrame, and the columns that it leaves out have no error.
        An (n, p) array or a DataFrame gives each reading its own; a DataFrame's rows are matched
        to those of ``X`` by their labels.
    covariance : (p, p) array or DataFrame, optional
        Instead of ``variance``, for errors that are correlated within a row.
    degrees_of_freedom : float or (p,) array, optional
        Of variances that are estimates. Intervals then allow for their uncertainty.

    Attributes
    ----------
    variance : () or (p,) array
        The mean over rows, if they differ.
    covariance : (p, p) array or None
    tails : () or (p,) array
        How many times more a variance from replicates varies than if the errors were Gaussian.

    References
    ----------
    Carroll, Ruppert, Stefanski and Crainiceanu (2006). Davies (2017), section 3.1.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> sf.AdditiveError({"pressure": 0.49}) + sf.AdditiveError({"ldl": 0.04})
    AdditiveError(variance={'pressure': 0.49, 'ldl': 0.04})
    >>> first, second = np.random.default_rng(0).normal(120, 2, (2, 5000))
    >>> sf.AdditiveError.from_replicates([first, second]).variance.round()
    array([4.])
    """

    _error_free = (("_spread", 0.0), ("degrees_of_freedom", np.inf), ("tails", 1.0))

    def __init__(
        self, variance: Any = None, covariance: Any = None, *, degrees_of_freedom: Any = np.inf
    ) -> None:
        self._by_row = RowVariances.of(variance)
        if self._by_row is None:
            super().__init__(variance, covariance)
        else:
            super().__init__(self._by_row.values.mean(axis=0), covariance)
            self.names = column_names(variance)
        self.degrees_of_freedom = counts = np.array(degrees_of_freedom, dtype=float)
        if counts.shape not in ((), self.variance.shape) or not (counts > 0).all():
            raise InputError("degrees_of_freedom must be positive: one, or one for each variance.")
        self.tails = np.ones(())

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

        Returns
        -------
        AdditiveError
        """
        return cls._estimated(Replicates.of(readings), correlated, of_mean=False)

    @classmethod
    def average_replicates(cls, readings: Any, *, correlated: bool = False) -> tuple[Any, Self]:
        """The mean of the readings, and the error of that mean.

        Parameters
        ----------
        readings, correlated
            As in `from_replicates`.

        Returns
        -------
        mean : ndarray or DataFrame of shape (n, p)
            A DataFrame if the readings were; NaN where a row has no reading.
        error : AdditiveError
            A fit on these rows knows how many readings each had.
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
        error.names, error.tails = replicates.names, replicates.tails()
        if of_mean and not correlated:
            error._by_row = replicates.row_variances()
        return error

    def __add__(self, other: "AdditiveError") -> "AdditiveError":
        """Join two models that name different columns, such as one stated and one estimated."""
        if not isinstance(other, AdditiveError):
            return NotImplemented
        names = (*(self.names or ()), *(other.names or ()))
        plain = self.covariance is None and other.covariance is None
        if not (self.names and other.names and plain and len(set(names)) == len(names)):
            raise InputError("Only variances that name different columns can be added together.")
        first, second = self.for_columns(names), other.for_columns(names)
        joined = AdditiveError(dict(zip(names, first.variance + second.variance, strict=True)))
        own = np.arange(len(names)) < len(self.names)
        for attribute in "degrees_of_freedom", "tails":
            setattr(
                joined, attribute, np.where(own, *(getattr(e, attribute) for e in (first, second)))
            )
        if first._by_row is not None:
            joined._by_row = first._by_row.plus(second._by_row or second.variance)
        elif second._by_row is not None:
            joined._by_row = second._by_row.plus(first.variance)
        return joined

    def moments(self, W: Floats) -> Moments:
        covariance = self._spread_of(W)
        counts = np.broadcast_to(self._effective_freedom(), len(covariance))
        by_row = None if self._by_row is None else self._by_row.matching(W)
        return Moments(W, covariance, degrees_of_freedom=counts, by_row=by_row)

    def draw(self, X: Floats, rng: np.random.Generator) -> Floats:
        if self._by_row is None or (by_row := self.moments(X).by_row) is None:
            return super().draw(X, rng)
        return rng.standard_normal(X.shape) * np.sqrt(by_row)

    def for_rows(self, count: int, labels: Any = None) -> Self:
        """Order the variances of single readings like the rows of a design."""
        if self._by_row is None:
            return self
        return self._with(self._by_row.aligned(count, labels))

    def resampled(self, rows: Ints, rng: np.random.Generator) -> Self:
        """The error of a bootstrap sample, with estimated variances drawn again too."""
        counts = np.minimum(self.degrees_of_freedom / self.tails, 1e12)
        factor = rng.chisquare(counts) / counts
        if self._by_row is not None:
            return self._with(self._by_row.of_rows(rows, factor))
        root, model = np.sqrt(factor), copy(self)
        vars(model).pop("_root", None)
        model._spread = self._spread * (np.outer(root, root) if self._spread.ndim == 2 else factor)
        return model

    def _effective_freedom(self) -> Floats:
        """Long tails make an estimated variance vary more, and skew it.

        A sample that missed them understates both the variance and its error. So their share of
        the error is taken on the log scale, out to the upper end of a 95% interval.
        """
        reach = 2 * np.sqrt(2 * (self.tails - 1) / self.degrees_of_freedom)
        return self.degrees_of_freedom / self.tails / exprel(reach) ** 2

    def _with(self, by_row: RowVariances) -> Self:
        model = copy(self)
        if by_row is not self._by_row:
            vars(model).pop("_root", None)
            model._by_row, model._spread = by_row, by_row.values.mean(axis=0)
        return model

    def _rearranged(self, arrange: Callable[[Floats, float], Floats]) -> Self:
        model = super()._rearranged(arrange)
        if self._by_row is not None:
            sources = arrange(np.arange(float(len(self._spread))), -1.0)
            model._by_row = self._by_row.of_columns(sources.astype(np.intp))
        return model

    def apply(self, X: Floats, noise: Floats, strength: float) -> Floats:
        perturbed = np.sqrt(strength) * noise
        perturbed += X
        return perturbed

    def __repr__(self) -> str:
        return f"AdditiveError({self._describe()})"
