"""The conditional score: plain, penalised, or after a sparse fit."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._checks import as_choice
from .._types import Floats, Ints
from ..corrections.conditional_score import PENALTIES, conditional_score
from ..corrections.sparse import sparse_regression
from ..corrections.support import as_columns
from ..error_models import MeasurementError
from ..exceptions import InputError, SteadfieldWarning
from ..solvers.penalty import per_target
from ._inference import Inference, Refitted
from ._noisy import NoisyRegressor
from .lasso import ElasticNet
from .ped import PED
from .sqrt_lasso import SqrtLasso


class ConditionalScore(Inference, NoisyRegressor):
    """Linear regression corrected for additive error in ``X``, with or without a penalty.

    Without a penalty it solves ``(X'X / n - Su) b = X'y / n``, and gives sandwich errors through
    `conf_int`, `table` and `summary`. `predict` is for true inputs.

    Parameters
    ----------
    error : AdditiveError, optional
    known : {"covariance", "ratio"}
        Whether ``error`` is the error covariance, or that divided by the noise variance of ``y``.
    penalty : {None, "ridge", "lasso", "elastic_net", "sqrt_lasso", "ped"}
        With the scaling of `ElasticNet`, `SqrtLasso` or `PED`. None is no penalty, or the lasso's
        if ``alpha`` is given.
    alpha : float, array of shape (targets,) or str, optional
        The penalty, or a rule that chooses it on the uncorrected fit. By default that of the
        uncorrected estimator.
    l1_ratio : float
        For ``"elastic_net"``.
    threshold : float, optional
        For ``"ped"``, as in `PED`.
    support : "auto", None, column indices or names, or a sparse regressor
        The columns to fit: the post-sparse form. A regressor is fitted, and its non-zero
        coefficients name them. None is all columns. So is ``"auto"``, unless there is no penalty
        and too few rows for that, when `SparseRegression` selects them.
    fit_intercept : bool

    Attributes
    ----------
    coef_, stderr_ : ndarray of shape (features,) or (targets, features)
        Standard errors are NaN with a penalty, and for columns that were not fitted.
    intercept_, noise_variance_, alpha_ : float or ndarray of shape (targets,)
    converged_ : bool or ndarray of shape (targets,)
        False, with a warning, where no root has a positive noise variance; ``notes_`` says what
        was returned instead.
    support_ : ndarray of int

    References
    ----------
    Stefanski and Carroll (1987). Davies (2017), chapters 3 and 4, for the penalised forms.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((2000, 3))
    >>> y, W = 2 * X[:, 0] + rng.standard_normal(2000), X + rng.normal(0, 0.5, X.shape)
    >>> print(sf.ConditionalScore().fit(W, y).coef_[0].round(1))  # attenuated
    1.6
    >>> print(sf.ConditionalScore(sf.AdditiveError(0.25)).fit(W, y).coef_[0].round(1))
    2.0
    """

    def __init__(
        self,
        error: MeasurementError | None = None,
        *,
        known: str = "covariance",
        penalty: str | None = None,
        alpha: ArrayLike | str | None = None,
        l1_ratio: float = 0.5,
        threshold: float | None = None,
        support: Any = "auto",
        fit_intercept: bool = True,
    ) -> None:
        self.error = error
        self.known = known
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.threshold = threshold
        self.support = support
        self.fit_intercept = fit_intercept

    @property
    def _penalty(self) -> str | None:
        return "lasso" if self.penalty is None and self.alpha is not None else self.penalty

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit each column of ``y`` on the observed ``X``."""
        self._ratio = as_choice(self.known, "known", ("covariance", "ratio")) == "ratio"
        X, y = self._validate_noisy(X, y, check_units=not self._ratio)
        fits = [
            conditional_score(
                X,
                targets,
                self.error_,
                known=self.known,
                penalty=self._penalty,
                fit_intercept=bool(self.fit_intercept),
                **settings,
            )
            for targets, settings in self._problems(X, y.reshape(len(y), -1))
        ]
        for name in "coef", "intercept", "noise_variance", "converged", "alpha":
            values = np.concatenate([getattr(fit, name) for fit in fits])
            setattr(self, f"{name}_", values if y.ndim == 2 else values[0])
        refits = [Refitted(fit.columns, estimate) for fit in fits for estimate in fit.estimates]
        self._set_refits(refits if self._penalty is None else [])
        fitted = np.concatenate([fit.columns for fit in fits])
        nonzero = np.flatnonzero(np.atleast_2d(self.coef_).any(axis=0))
        self.support_ = np.unique(fitted) if self._penalty is None else nonzero

        self.notes_ = []
        if self._penalty is None and len(dependent := np.concatenate([f.dependent for f in fits])):
            names = self._listed(np.unique(dependent))
            self.notes_.append(
                f"Left out as constant, or combinations of earlier columns: {names}."
            )
        if failed := sum(np.count_nonzero(~fit.converged) for fit in fits):
            instead = "the likeliest fit with no noise"
            self.notes_.append(
                "The conditional score has no root with a positive noise variance"
                f"{f' for {failed} targets' if y.ndim == 2 else ''}, so this is "
                f"{'the corrected elastic net' if self._penalty else instead}. That is common when "
                "the error outweighs the noise; otherwise check the error's size."
            )
            warnings.warn(self.notes_[-1], SteadfieldWarning, stacklevel=2)
        return self

    def _error_factor(self, target: int) -> float:
        return float(np.ravel(self.noise_variance_)[target]) if self._ratio else 1.0

    def _problems(self, X: Floats, Y: Floats) -> Iterator[tuple[Floats, dict[str, Any]]]:
        """Targets with their support and penalty: all at once, unless these depend on them."""
        tuned = self._penalty is not None and (self.alpha is None or isinstance(self.alpha, str))
        alphas = per_target(0.0 if tuned or self.alpha is None else self.alpha, "alpha", Y.shape[1])
        settings = {"l1_ratio": self.l1_ratio, "threshold": self.threshold or 0.0}
        support = self.support
        if isinstance(support, str):
            as_choice(support, "support, if not columns or a regressor,", ("auto",))
            support = "auto" if self._penalty is None and X.shape[1] >= len(X) - 1 else None
        elif not (support is None or hasattr(support, "fit")):
            support = self._named_columns(support, "support")
        if not (tuned or isinstance(support, str) or hasattr(support, "fit")):
            yield Y, settings | {"support": support, "alpha": alphas}
            return
        for y, alpha in zip(Y.T, alphas, strict=True):
            columns = self._columns(support, X, y)
            chosen = self._tuned(X, y, columns) if tuned and columns.size else {}
            yield y[:, None], settings | {"support": columns, "alpha": alpha} | chosen

    def _columns(self, support: Any, X: Floats, y: Floats) -> Ints:
        if isinstance(support, str):
            error = None if self._ratio else self.error_
            return sparse_regression(X, y, error, fit_intercept=self.fit_intercept)[0].support
        if not hasattr(support, "fit"):
            return as_columns(support, X.shape[1])
        coef = getattr(clone(support).fit(X, y), "coef_", None)
        if coef is None or np.size(coef) != X.shape[1]:
            raise InputError("support must be a regressor that has coef_, such as Lasso.")
        return np.flatnonzero(coef)

    def _tuned(self, X: Floats, y: Floats, columns: Ints) -> dict[str, Any]:
        """The settings at which the uncorrected estimator ends up."""
        penalty = as_choice(self._penalty, "penalty", PENALTIES)
        options: dict[str, Any] = {"fit_intercept": self.fit_intercept}
        if self.alpha is not None:
            options["alpha"] = self.alpha
        naive: Any
        if penalty == "ped":
            naive = PED(threshold=self.threshold, **options)
        elif penalty == "sqrt_lasso":
            naive = SqrtLasso(prune=False, **options)
        else:
            ratio = {"ridge": 0.0, "lasso": 1.0}.get(penalty, self.l1_ratio)
            naive = ElasticNet(l1_ratio=ratio, **options)
        naive.fit(X[:, columns], y)
        chosen = {"alpha": naive.alpha_, "l1_ratio": getattr(naive, "l1_ratio_", 1.0)}
        if naive.tuning_ is None:
            return chosen | {"standardize": True}  # as the pivotal penalty does
        if naive.tuning_.pruned or not naive.alpha_:
            return chosen | {"support": columns[naive.coef_ != 0], "threshold": 0.0}
        return chosen | {"threshold": naive.tuning_.threshold}
