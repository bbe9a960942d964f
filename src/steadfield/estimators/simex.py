"""SIMEX around any scikit-learn regressor or binary classifier."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score
from sklearn.utils import ClassifierTags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._checks import as_count, as_number
from .._parallel import run_tasks
from .._types import Floats, Ints
from ..corrections.simex import LEVELS, MOST_DRAWS, Extrapolation, simex
from ..error_models import AdditiveError, ErrorModel, MeasurementError
from ..exceptions import InputError
from ._noisy import NoisyRegressor
from ._outcomes import two_classes
from ._refits import (
    ClonedRefit,
    elastic_net_refit,
    labelled,
    newton_refit,
    parameters_of,
    responses,
    with_fixed_tuning,
)

_LINKS: dict[str, Any] = {"identity": np.asarray, "logit": expit, "log": np.exp}
_RESAMPLES = 200


class Simex(MetaEstimatorMixin, NoisyRegressor):
    """Correct an estimator by refitting it with added error, and extrapolating back to none.

    A penalty that the estimator chooses is chosen once, on the observed data. Predictions are for
    true inputs. If the estimator is not linear, the predictions themselves are extrapolated, which
    takes all the refits at each call. The fit keeps its training data, for that and for `conf_int`.

    Parameters
    ----------
    estimator : regressor or binary classifier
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
        Corrected; present if the estimator has them.
    classes_
        Of a classifier.
    estimator_
        The uncorrected fit.
    extrapolation_ : Extrapolation
        The mean coefficients of ``support_`` at each level, with the intercept last.
    support_ : ndarray of int

    References
    ----------
    Cook and Stefanski (1994). Davies (2017), chapter 5, for sparse estimators.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((2000, 3))
    >>> y, W = 2 * X[:, 0] + rng.standard_normal(2000), X + rng.normal(0, 0.5, X.shape)
    >>> model = sf.Simex(sf.Lasso(0.01), sf.AdditiveError(0.25), n_draws=20).fit(W, y)
    >>> print(model.estimator_.coef_[0].round(1), model.coef_[0].round(1))
    1.6 2.0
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
                f"estimator must be a regressor or a classifier, not {self.estimator!r}; "
                "write Simex(Lasso(), error)."
            )
        as_count(self.n_draws, "n_draws", high=MOST_DRAWS)
        threshold = as_number(self.threshold, "threshold")
        if getattr(self.estimator, "error", None) is not None:
            raise InputError("The estimator corrects for error already; give Simex a plain one.")
        if classifies := _classifies(self):
            self.classes_, y = two_classes(y)
        X, y = self._validate_noisy(X, y)
        names, labels = self._column_names(), self.classes_[y.astype(int)] if classifies else y
        self.estimator_ = naive = clone(self.estimator).fit(labelled(X, names), labels)
        shape = (*y.shape[1:], X.shape[1])
        has_coef = np.size(getattr(naive, "coef_", ())) == np.prod(shape)
        start = parameters_of(naive, shape) if has_coef else np.ones((*shape[:-1], shape[-1] + 1))
        selected = start[..., :-1] != 0
        if isinstance(self.support, str) and self.support != "selected":
            raise InputError(f"support must be 'selected', None or indices, not {self.support!r}.")
        if keep_zeros := isinstance(self.support, str):
            self.support_ = columns = np.flatnonzero(np.atleast_2d(selected).any(axis=0))
        else:
            self.support_ = columns = self._named_columns(self.support, "support")
        refit = ClonedRefit(with_fixed_tuning(naive), labels, columns, X.shape[1], names)

        eta = X @ start[..., :-1].T + start[..., -1]
        response = np.reshape(responses(naive, labelled(X, names)), y.shape)
        self._link = _link_of(eta, response) if has_coef else None
        by_column = isinstance(self.error_, MeasurementError | None)
        self._training = refit, X[:, columns] if by_column else X.copy()
        self._resampled: Floats | None = None
        if not has_coef:
            return self
        start = start[..., np.append(columns, -1)]
        self._quick = None
        if columns.size:
            self._quick = elastic_net_refit(naive, y, columns, start)
            self._quick = self._quick or newton_refit(naive, refit, X[:, columns], start)
        # With nothing to correct, the answer is the estimator's own, to its own tolerance.
        known = self._error_free and (keep_zeros or self.support is None)
        self.extrapolation_ = self._simex(self._quick or refit.parameters, start if known else None)
        coef, estimate = np.zeros(shape), self.extrapolation_.estimate
        coef[..., columns] = estimate[..., :-1]
        size = np.abs(coef) * X.std(axis=0)
        kept = size >= threshold * np.linalg.norm(size, axis=-1, keepdims=True) / np.sqrt(len(X))
        self.coef_ = np.where(kept & (selected | (not keep_zeros)), coef, 0.0)
        moved = (coef - self.coef_) @ X.mean(axis=0) if np.any(start[..., -1]) else 0.0
        self.intercept_ = estimate[..., -1] + moved
        return self

    def predict(self, X: ArrayLike) -> Any:
        """Predict from true inputs."""
        if _classifies(self):
            threshold = 0.5 if hasattr(self.estimator, "predict_proba") else 0.0
            positive = self._respond(X) > threshold
            return self.classes_[positive.astype(int)]
        return self._respond(X)

    @available_if(lambda self: _classifies(self) and hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class, from true inputs."""
        second = np.clip(self._respond(X), 0, 1)
        return np.column_stack([1 - second, second])

    @available_if(lambda self: _classifies(self) and hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: ArrayLike) -> Floats:
        """Positive where ``classes_[1]`` is predicted: its log odds, if there are probabilities."""
        check_is_fitted(self)
        if self._link is not None:
            return super().predict(X)
        response = self._respond(X)
        if not hasattr(self.estimator, "predict_proba"):
            return response
        return logit(np.clip(response, 1e-15, 1 - 1e-15))

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, noisy: bool = True
    ) -> float:
        """As for `SparseRegression` if the estimator is linear; else the usual R^2 or accuracy."""
        check_is_fitted(self)
        if _classifies(self):
            return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
        return super().score(X, y, sample_weight, noisy and self._link == "identity")

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """Bootstrap intervals, shaped like ``coef_`` plus an axis for the two ends.

        They hold the sampling error, and that of an error variance from replicates, but not the
        bias of a penalty or of the extrapolant. The first call takes about five times a fit.
        """
        half = ndtri(1 - as_number(alpha, "alpha", high=1.0, above_low=True) / 2) * self.stderr()
        return np.stack([self.coef_ - half, self.coef_ + half], axis=-1)

    def stderr(self) -> Floats:
        """Bootstrap standard errors, shaped like ``coef_``; NaN where that is zero."""
        check_is_fitted(self)
        if not hasattr(self, "coef_") or not isinstance(self.error_, MeasurementError | None):
            raise InputError(
                "Intervals need an estimator with coefficients, and error that is independent "
                "from row to row: an AdditiveError or a MultiplicativeError."
            )
        spread = np.full(self.coef_.shape, np.nan)
        if self._resampled is None and self.support_.size:
            seeds = np.random.default_rng(self.random_state).spawn(_RESAMPLES)
            self._resampled = np.array(list(run_tasks(self._resample, seeds, self.n_jobs)))
        if self._resampled is not None:
            spread[..., self.support_] = self._resampled.std(axis=0, ddof=1)[..., :-1]
        return np.where(self.coef_ != 0, spread, np.nan)

    def plot(self, target: int = 0, most: int = 8, ax: Any = None) -> Any:
        """Plot the extrapolation of the ``most`` largest coefficients; returns the axes."""
        target = self._target(target)
        sizes = np.abs(np.atleast_2d(self.coef_)[target, self.support_])
        shown, names = np.argsort(-sizes)[:most], self.columns_
        labels = [names[j] for j in self.support_[shown]]
        return self.extrapolation_.plot(target * (len(sizes) + 1) + shown, labels, ax)

    def _respond(self, X: ArrayLike) -> Floats:
        """The corrected prediction, probability or decision value."""
        check_is_fitted(self)
        if self._link is not None:
            return _LINKS[self._link](super().predict(X))
        return self._simex(partial(self._training[0].predictions, self._inputs(X)), None).estimate

    @property
    def _error_free(self) -> bool:
        if isinstance(self.error_, MeasurementError) and self.support_.size:
            W, error = self._design_and_error()
            return not error.moments(W).variance.any()
        return self.error_ is None or not self.support_.size

    def _design_and_error(self) -> tuple[Floats, Any]:
        """Of the columns that are refitted."""
        (_, X), error, columns = self._training, self.error_, self.support_
        W = X if X.shape[1] == len(columns) else X[:, columns]
        if error is None or not columns.size:
            return W if columns.size else np.zeros((len(X), 1)), AdditiveError(0.0)
        if isinstance(error, MeasurementError):
            return W, error.take(columns)
        return W, _SomeColumns(error, X, columns) if isinstance(error, ErrorModel) else error

    def _simex(self, function: Any, naive: Floats | None) -> Extrapolation:
        return simex(
            function,
            *self._design_and_error(),
            naive=naive,
            levels=self.levels,
            n_draws=self.n_draws,
            extrapolant=self.extrapolant,
            seed=self.random_state,
            n_jobs=self.n_jobs,
        )

    def _resample(self, rng: np.random.Generator) -> Floats:
        """SIMEX on a bootstrap sample, by one pair of draws, whose noise adds a little width."""
        (W, error), refit = self._design_and_error(), self._training[0]
        strata = refit.y if _classifies(self) else np.zeros(len(W))
        rows = np.arange(len(W))
        # Within classes, so that no sample lacks one.
        for members in (np.flatnonzero(strata == value) for value in np.unique(strata)):
            rows[members] = rng.choice(members, len(members))
        if isinstance(error, AdditiveError):
            error = error.resampled(rows, rng)
        function: Any = replace(refit, y=refit.y[rows]).parameters
        if self._quick is not None:
            function = replace(self._quick, y=refit.y[rows])
        options: dict[str, Any] = {"levels": self.levels, "extrapolant": self.extrapolant}
        return simex(function, W[rows], error, n_draws=2, seed=rng, n_jobs=1, **options).estimate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if _classifies(self):
            tags.estimator_type, tags.regressor_tags = "classifier", None
            tags.classifier_tags = ClassifierTags(multi_class=False)
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).target_tags
            tags.target_tags.multi_output = inner.multi_output and not _classifies(self)
            tags.target_tags.positive_only = inner.positive_only
        return tags


def _classifies(model: Simex) -> bool:
    return hasattr(model.estimator, "__sklearn_tags__") and is_classifier(model.estimator)


def _link_of(eta: Floats, response: Floats) -> str | None:
    """The name of the function that gives an estimator's response from its linear predictor."""
    for name, function in _LINKS.items():
        with np.errstate(over="ignore"):
            if np.abs(function(eta) - response).max() <= 1e-8 * np.abs(response).max():
                return name
    return None


@dataclass(frozen=True)
class _SomeColumns:
    """The error of a whole design, seen in some of its columns."""

    error: ErrorModel
    whole: Floats
    columns: Ints

    def perturb(self, X: Floats, strength: float, rng: np.random.Generator) -> Floats:
        return self.error.perturb(self.whole, strength, rng)[:, self.columns]
