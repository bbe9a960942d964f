"""Sparse logistic and Poisson regression, corrected by the conditional score."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.metrics import accuracy_score, d2_tweedie_score

from .._types import Floats
from ..error_models import MeasurementError
from ..exceptions import InputError
from ..solvers.losses import Logistic, Poisson
from ._averaged import AveragedModel
from ._outcomes import BinaryOutcome, CountOutcome
from ._sample import as_row_values


class _SparseGLM(AveragedModel):
    def __init__(
        self,
        error: MeasurementError | None = None,
        *,
        keep: Any = None,
        groups: ArrayLike | None = None,
        strictness: float = 1.0,
        fit_intercept: bool = True,
    ) -> None:
        self.error = error
        self.keep = keep
        self.groups = groups
        self.strictness = strictness
        self.fit_intercept = fit_intercept


class SparseLogisticRegression(BinaryOutcome, _SparseGLM):
    """Sparse logistic regression with nothing to tune, corrected for error in ``X``.

    The search is `SparseRegression`'s, and the refit solves the conditional score, which assumes
    nothing of the true predictors. Coefficients are log odds ratios of ``classes_[1]``, and `table`
    gives the odds ratios. `predict` and `predict_proba` are for true inputs, and `predict_noisy`
    and `predict_proba_noisy` for inputs with the same error as the training data.

    Parameters
    ----------
    error, keep, groups, strictness, fit_intercept
        As in `SparseRegression`. The score is exact for Gaussian additive error, and
        approximate for multiplicative error.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    coef_ : ndarray of shape (features,)
        This and the rest are as in `SparseRegression`, which alone has ``noise_variance_``.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y, W = X[:, 3] + rng.logistic(size=500) > 0, X + rng.normal(0, 0.5, X.shape)
    >>> sf.SparseLogisticRegression(sf.AdditiveError(0.25)).fit(W, y).support_
    array([3])

    References
    ----------
    Stefanski and Carroll (1987), for the score. The averaging over supports is ours.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit a ``y`` of two values, of any type; the rest is as in `SparseRegression.fit`."""
        X, y = self._validate_noisy(X, self._encoded(y, sample_weight))
        self.fits_ = self._average(X, y, Logistic(), sample_weight, clusters)
        self._set_fits(self.fits_, 0)
        return self

    def predict_proba_noisy(self, X: ArrayLike) -> Floats:
        """The probability of each class, from inputs with the training data's error."""
        return expit(self._linear_predictor(X, noisy=True) * [-1, 1])

    def predict_noisy(self, X: ArrayLike) -> Any:
        """The likelier class, from inputs with the training data's error."""
        likelier = self.predict_proba_noisy(X).argmax(axis=1)
        return self.classes_[likelier]

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, noisy: bool = True
    ) -> float:
        """The accuracy of `predict_noisy`, or with ``noisy=False`` of `predict`."""
        predicted = self.predict_noisy(X) if noisy else self.predict(X)
        self._warn_if_searched()
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))


class SparsePoissonRegression(CountOutcome, _SparseGLM):
    """Sparse Poisson regression with nothing to tune, corrected for error in ``X``.

    The search is `SparseRegression`'s, and allows for overdispersion. The refit solves the
    conditional score. If the counts are overdispersed, or ``y`` holds rates, it solves Nakamura's
    corrected score instead, which needs only the mean to be right. Coefficients are log rate
    ratios. `predict` is for true inputs, and `predict_noisy` for noisy ones.

    Parameters
    ----------
    error, keep, groups, strictness, fit_intercept
        As in `SparseLogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
        This and the rest are as in `SparseRegression`, which alone has ``noise_variance_``.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y, W = rng.poisson(np.exp(X[:, 3] / 2)), X + rng.normal(0, 0.5, X.shape)
    >>> sf.SparsePoissonRegression(sf.AdditiveError(0.25)).fit(W, y).support_
    array([3])

    References
    ----------
    Stefanski and Carroll (1987), for the conditional score. The averaging over supports is ours.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Fit counts whose means are in proportion to ``exposure``, such as years at risk.

        The rest is as in `SparseRegression.fit`.
        """
        X, y = self._validate_noisy(X, self._counts(y))
        offset = None
        if exposure is not None:
            if not (exposure := as_row_values(exposure, "exposure", len(X))).all():
                raise InputError(f"exposure is zero at row {exposure.argmin()}; remove such rows.")
            offset = np.log(exposure)
        self.fits_ = self._average(X, y, Poisson(), sample_weight, clusters, offset)
        self._set_fits(self.fits_, 0)
        return self

    def predict_noisy(self, X: ArrayLike) -> Floats:
        """The expected count for one unit of exposure, from inputs with the training error."""
        return Poisson().mean(self._linear_predictor(X, noisy=True)[:, 0])

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, noisy: bool = True
    ) -> float:
        """The share of deviance explained by `predict_noisy`, or by `predict` if not ``noisy``."""
        mean = self.predict_noisy(X) if noisy else self.predict(X)
        self._warn_if_searched()
        return float(d2_tweedie_score(y, mean, sample_weight=sample_weight, power=1))
