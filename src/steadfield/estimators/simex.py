"""SIMEX around any scikit-learn regressor."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import as_number
from .._types import Floats, Ints
from ..corrections.simex import LEVELS, Extrapolation, simex
from ..corrections.support import as_columns
from ..error_models import AdditiveError, ErrorModel, MeasurementError
from ..exceptions import InputError
from ._noisy import NoisyRegressor
from ._refits import Refit, elastic_net_refit, labelled, parameters_of, with_fixed_tuning


class Simex(MetaEstimatorMixin, NoisyRegressor):
    """Correct a regressor by refitting it with added error, and extrapolating back to none.

    A penalty that the regressor chooses is chosen once, on the observed data. `predict` is for
    true inputs. If the regressor is not linear, `predict` extrapolates the predictions themselves,
    which takes all the refits at each call.

    Parameters
    ----------
    estimator : regressor
    error : error model, optional
        Additive, multiplicative, structured, or anything else with ``perturb``.
    support : "selected", None, or column indices or names
        The columns to refit. ``"selected"`` keeps the zeros of the uncorrected fit. With None all
        columns take part, and the average of sparse fits is dense.
    threshold : float
        Set to zero each coefficient below ``threshold |b|_2 / sqrt(n)``, on standardised columns.
    levels, n_draws, extrapolant, n_jobs
        As in `steadfield.corrections.simex.simex`. The result does not depend on ``n_jobs``.
    random_state : int, optional

    Attributes
    ----------
    coef_, intercept_
        Corrected; present if the regressor has them.
    estimator_ : regressor
        The uncorrected fit.
    extrapolation_ : Extrapolation
        The mean coefficients of ``support_`` at each level, with the intercept last.
    support_ : ndarray of int
    """

    def __init__(
        self,
        estimator: Any,
        error: ErrorModel | None = None,
        *,
        support: Any = "selected",
        threshold: float = 0.0,
        levels: ArrayLike = LEVELS,
        n_draws: int = 100,
        extrapolant: str = "quadratic",
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.error = error
        self.support = support
        self.threshold = threshold
        self.levels = levels
        self.n_draws = n_draws
        self.extrapolant = extrapolant
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on the observed ``X``, and correct the coefficients if there are any."""
        if not hasattr(self.estimator, "fit"):
            raise InputError(
                f"estimator must be a regressor, not {self.estimator!r}; "
                "write Simex(Lasso(), error)."
            )
        X, y = self._validate_noisy(X, y)
        threshold = as_number(self.threshold, "threshold")
        if getattr(self.estimator, "error", None) is not None:
            raise InputError("The estimator corrects for error already; give Simex a plain one.")
        names = getattr(self, "feature_names_in_", None)
        self.estimator_ = naive = clone(self.estimator).fit(labelled(X, names), y)
        shape = (*y.shape[1:], X.shape[1])
        has_coef = np.size(getattr(naive, "coef_", ())) == np.prod(shape)
        start = parameters_of(naive, shape) if has_coef else np.ones((*shape[:-1], shape[-1] + 1))
        selected = start[..., :-1] != 0
        if isinstance(self.support, str) and self.support != "selected":
            raise InputError(f"support must be 'selected', None or indices, not {self.support!r}.")
        keep_zeros = isinstance(self.support, str)
        support = np.atleast_2d(selected).any(axis=0) if keep_zeros else self.support
        self.support_ = columns = as_columns(support, X.shape[1], names)
        refit = Refit(with_fixed_tuning(naive), y, columns, X.shape[1], names)

        prediction = X @ start[..., :-1].T + start[..., -1]
        mismatch = np.abs(np.reshape(naive.predict(labelled(X, names)), y.shape) - prediction).max()
        linear = has_coef and mismatch <= 1e-8 * np.abs(prediction).max()
        self._training = None if linear else (refit, X.copy())
        if not has_coef:
            return self
        start = start[..., np.append(columns, -1)]
        quick = elastic_net_refit(naive, y, columns, start) if columns.size else None
        # With nothing to correct, the answer is the estimator's own, to its own tolerance.
        known = self._error_free(X) and (keep_zeros or self.support is None)
        self.extrapolation_ = self._simex(quick or refit.parameters, X, start if known else None)
        coef, estimate = np.zeros(shape), self.extrapolation_.estimate
        coef[..., columns] = estimate[..., :-1]
        size = np.abs(coef) * X.std(axis=0)
        kept = size >= threshold * np.linalg.norm(size, axis=-1, keepdims=True) / np.sqrt(len(X))
        self.coef_ = np.where(kept & (selected | (not keep_zeros)), coef, 0.0)
        moved = (coef - self.coef_) @ X.mean(axis=0) if np.any(start[..., -1]) else 0.0
        self.intercept_ = estimate[..., -1] + moved
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict from true inputs."""
        check_is_fitted(self)
        if is_classifier(self.estimator):
            raise InputError("Class labels cannot be extrapolated; use coef_ and intercept_.")
        if self._training is None:
            return super().predict(X)
        inputs = validate_data(self, X, reset=False, dtype=np.float64)
        refit, W = self._training
        return self._simex(partial(refit.predictions, inputs), W, None).estimate

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, noisy: bool = True
    ) -> float:
        """As for `SparseRegression`, if the regressor is linear; else the ordinary R^2."""
        check_is_fitted(self)
        return super().score(X, y, sample_weight, noisy and self._training is None)

    def plot(self, target: int = 0, most: int = 8, ax: Any = None) -> Any:
        """Plot the extrapolation of the ``most`` largest coefficients; returns the axes."""
        target = self._target(target)
        sizes = np.abs(np.atleast_2d(self.coef_)[target, self.support_])
        shown, names = np.argsort(-sizes)[:most], self._names()
        labels = [names[j] for j in self.support_[shown]]
        return self.extrapolation_.plot(target * (len(sizes) + 1) + shown, labels, ax)

    def _error_free(self, X: Floats) -> bool:
        if isinstance(self.error_, MeasurementError):
            return not self.error_.moments(X).variance[self.support_].any()
        return self.error_ is None or not self.support_.size

    def _simex(self, function: Any, X: Floats, naive: Floats | None) -> Extrapolation:
        error, columns = self.error_, self.support_
        if self._error_free(X):
            error, columns = AdditiveError(0.0), columns if columns.size else np.arange(1)
        elif isinstance(error, MeasurementError):
            error = error.take(columns)
        elif isinstance(error, ErrorModel):
            error = _SomeColumns(error, X, columns)
        return simex(
            function,
            X[:, columns],
            error,
            naive=naive,
            levels=self.levels,
            n_draws=self.n_draws,
            extrapolant=self.extrapolant,
            seed=self.random_state,
            n_jobs=self.n_jobs,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags


@dataclass(frozen=True)
class _SomeColumns:
    """The error of a whole design, seen in some of its columns."""

    error: ErrorModel
    whole: Floats
    columns: Ints

    def perturb(self, X: Floats, strength: float, rng: np.random.Generator) -> Floats:
        return self.error.perturb(self.whole, strength, rng)[:, self.columns]
