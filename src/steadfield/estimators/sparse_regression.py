"""The default estimator: select, refit with the error taken out, and re-test."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats
from ..corrections.sparse import SparseFit, sparse_regression
from ..error_models import MeasurementError
from ..error_models.base import error_moments
from ..exceptions import SteadfieldWarning
from ._inference import RefittedRegressor


class SparseRegression(RefittedRegressor):
    """Sparse linear regression with nothing to tune, corrected for error in ``X``.

    Searches for the support whose least-squares fit minimises an information criterion, refits it
    with the error's covariance taken out, and tests the corrected coefficients again. Nothing
    depends on the units of a column or of ``y``. `predict` is for true inputs, and
    `predict_noisy` for inputs that carry the same error as the training data.

    Parameters
    ----------
    error : AdditiveError or MultiplicativeError, optional
        The error in ``X``. Without one this is plain sparse selection and least squares.
    criterion : {"ebic_r", "ebic", "efic", "efic_raw", "ric", "fic", "bic", "aic"}
        The last three take many false columns when there are more columns than rows.
    strictness : float
        The weight of the criterion's charge for the number of columns searched. Below 1 finds
        more weak columns, and more false ones.
    fit_intercept : bool

    Attributes
    ----------
    coef_, stderr_ : ndarray of shape (features,) or (targets, features)
        Outside the support, the coefficient is 0 and its standard error NaN.
    intercept_, noise_variance_ : float or ndarray of shape (targets,)
    support_ : ndarray of int
        The columns that any target selected.
    naive_coef_, naive_intercept_
        Uncorrected least squares on the same support.
    reliable_ : bool
        False, with a warning, if strong correlation or too few rows put the support and the
        intervals in doubt, or if the data contradict the error model. ``notes_`` says which.
    notes_ : list of str
    fits_ : list of SparseFit
        For each target, the criterion by size and the rivals of selected columns.
    """

    def __init__(
        self,
        error: MeasurementError | None = None,
        criterion: str = "ebic_r",
        *,
        strictness: float = 1.0,
        fit_intercept: bool = True,
    ) -> None:
        self.error = error
        self.criterion = criterion
        self.strictness = strictness
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit each column of ``y`` on the observed ``X``."""
        X, y = self._validate_noisy(X, y)
        self.fits_ = fits = sparse_regression(
            X,
            y,
            self.error_,
            criterion=self.criterion,
            strictness=self.strictness,
            fit_intercept=bool(self.fit_intercept),
        )
        coef, naive = np.zeros((2, len(fits), X.shape[1]))
        for target, fit in enumerate(fits):
            coef[target, fit.support] = fit.estimate.coef
            naive[target, fit.support] = fit.naive_coef
        rows = slice(None) if y.ndim == 2 else 0
        self.coef_, self.naive_coef_ = coef[rows], naive[rows]
        self.intercept_ = np.array([fit.intercept for fit in fits])[rows]
        self.naive_intercept_ = np.array([fit.naive_intercept for fit in fits])[rows]
        self.noise_variance_ = np.array([fit.estimate.noise_variance for fit in fits])[rows]
        self.support_ = np.unique(np.concatenate([fit.support for fit in fits]))
        self._set_refits([(fit.support, fit.estimate) for fit in fits])

        doubts = list(dict.fromkeys(doubt for fit in fits for doubt in self._doubts(fit)))
        self.reliable_, self.notes_ = not doubts, doubts
        if doubts:
            more = f" See notes_ for {len(doubts) - 1} more." if len(doubts) > 1 else ""
            warnings.warn(doubts[0] + more, SteadfieldWarning, stacklevel=2)
        if not self.support_.size:
            self.notes_.append("No column explains more of the target than chance would.")
        return self

    def predict_noisy(self, X: ArrayLike) -> Floats:
        """Predict from inputs that carry the same error as the training data.

        For those, attenuated coefficients are the right ones, so this uses ``naive_coef_``.
        """
        self.predict(X)
        design = error_moments(self.error_, np.asarray(X, dtype=float)).design
        return design @ self.naive_coef_.T + self.naive_intercept_

    def plot_criterion(self, target: int = 0, ax: Any = None) -> Any:
        """Plot the lowest criterion found at each size of support; returns the axes."""
        import matplotlib.pyplot as plt

        target = self._target(target)
        fit, ax = self.fits_[target], ax or plt.subplots(layout="constrained")[1]
        ax.plot(fit.scores, "o-", markersize=4, label="best found, uncorrected")
        ax.axvline(len(fit.support), color="C1", linestyle="--", label="selected")
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(xlabel="columns", ylabel=f"{self.criterion.upper()}, less the empty model's")
        ax.legend()
        return ax

    def _doubts(self, fit: SparseFit) -> Iterator[str]:
        if fit.rivals:
            names = self._names()
            pairs = [
                f"{names[r.column]!r} with {names[r.rival]!r} ({r.correlation:.2f})"
                for r in fit.rivals
            ]
            yield (
                "Selected columns are strongly correlated with unselected ones, so the support "
                f"may be wrong and the intervals too narrow: {', '.join(pairs[:5])}"
                f"{f' and {len(pairs) - 5} more' if len(pairs) > 5 else ''}."
            )
        if fit.full:
            yield (
                "The support is as large as this many rows can judge, so it may be incomplete or "
                "overfitted; the truth may not be sparse."
            )
        if fit.overstated:
            yield (
                "The stated error is more than the residuals leave room for, so only part of it "
                "was corrected; check its variance and units."
            )
