"""The corrected lasso for binary and count outcomes."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice, as_number
from .._types import Floats
from ..corrections.score_lasso import ScoreLasso
from ..error_models import MeasurementError
from ..error_models.base import error_moments
from ..exceptions import InputError, SteadfieldWarning
from ..selection.choice import Tuning
from ..selection.folds import Splits
from ..solvers.design import centre
from ..solvers.losses import Logistic, Loss, Poisson
from ..solvers.results import Path
from ._noisy import NoisyModel
from ._outcomes import BinaryOutcome, CountOutcome
from ._sample import as_row_values, tuning_rows

_GRID = np.geomspace(1, 0.01, 25)
# Of the penalty: enough to rank held-out losses. The chosen fit is solved in full.
_ROUGH = 0.03
# Cross-validation ends when this many penalties in a row have done no better than the best.
_PATIENCE = 3


class _CorrectedLasso(NoisyModel):
    #: Makes ``SelectFromModel`` keep every non-zero coefficient, not only those above the mean.
    penalty = "l1"

    def __init__(
        self,
        error: MeasurementError | None = None,
        alpha: float | str = "cv",
        *,
        standardize: bool = False,
        fit_intercept: bool = True,
        cv: Any = None,
    ) -> None:
        self.error = error
        self.alpha = alpha
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.cv = cv

    def _fit(self, W: Floats, y: Floats, loss: Loss, sample_weight: Any, groups: Any) -> Self:
        if isinstance(self.alpha, str):
            as_choice(self.alpha, "alpha, if not a number,", ("cv",))
        stratify = isinstance(loss, Logistic)
        rows, weights, splits = tuning_rows(self, W, y, sample_weight, groups, stratify)
        moments = error_moments(self.error_, W)
        moments = moments if isinstance(rows, slice) else moments.of_rows(rows)
        X, mean = centre(moments.design) if self.fit_intercept else (moments.design, 0.0)
        scale = np.ones(X.shape[1])
        if self.standardize:
            spread = weights @ (X - self.fit_intercept * weights @ X / len(X)) ** 2 / len(X)
            scale = np.sqrt(np.where(spread > 0, spread, 1.0))
        problem = ScoreLasso(
            X / scale, y[rows], loss, weights, moments, scale, bool(self.fit_intercept)
        )

        fits, self.tuning_ = [problem.empty()], None
        grid = problem.largest_alpha() * _GRID
        if splits is None:
            asked = as_number(self.alpha, "alpha", above_low=True)
            grid = np.append(grid[grid > asked], asked)
            for alpha in grid:
                if not problem.follow(alpha, fits, _ROUGH):
                    break
        else:
            self.tuning_ = _cross_validate(problem, splits, grid, fits)
            grid = grid[: self.tuning_.best + 1]
        fit, self.alpha_ = fits[0], float(grid[0])
        for alpha, rough in reversed(list(zip(grid, fits[1:], strict=False))):
            if (root := problem.solve(alpha, rough)) is not None:
                fit, self.alpha_ = root, float(alpha)
                break
        if self.tuning_ is None and self.alpha_ > grid[-1]:
            warnings.warn(
                f"The corrected score has no root at alpha={grid[-1]:.3g}, so "
                f"alpha={self.alpha_:.3g} was used.",
                SteadfieldWarning,
                stacklevel=3,
            )
        self.coef_ = fit[:-1] / scale
        self.intercept_ = float(fit[-1] - np.sum(mean * self.coef_))
        return self

    def _linear_predictor(self, X: ArrayLike, noisy: bool) -> Floats:
        return (self._inputs(X) @ self.coef_ + self.intercept_)[:, None]


def _cross_validate(
    problem: ScoreLasso, splits: Splits, alphas: Floats, fits: list[Floats]
) -> Tuning:
    """Extend ``fits`` and the folds' together, until one has no root or the loss has turned."""
    if not all(problem.weights[rows].any() for pair in splits.pairs for rows in pair):
        raise InputError("cv has a split whose rows all have zero weight; leave it out.")
    folds = [(problem.of_rows(train), problem.of_rows(test)) for train, test in splits.pairs]
    paths, scores = [[train.empty()] for train, _ in folds], []
    for alpha in alphas if alphas[0] else ():
        parts = zip([*(train for train, _ in folds), problem], [*paths, fits], strict=True)
        if not all(part.follow(alpha, path, _ROUGH) for part, path in parts):
            break
        losses = [test.held_out_loss(p[-1]) for (_, test), p in zip(folds, paths, strict=True)]
        scores.append(float(np.mean(losses)))
        if len(scores) > np.argmin(scores) + _PATIENCE:
            break
    coef, scores = np.array(fits[1:] or fits)[:, :-1], scores or [np.inf]
    path = Path(alphas[: len(coef)], coef, np.full(len(coef), np.nan), np.ones(len(coef), bool))
    return Tuning.of("cv", path, np.array(scores), int(np.argmin(scores)))


class CorrectedLogisticLasso(BinaryOutcome, _CorrectedLasso):
    """The logistic lasso, with the error in ``X`` taken out by the conditional score.

    Finds the coefficients, reached from zero, at which the mean conditional score is ``alpha``
    times a subgradient of ``|b|_1``. With no error it minimises the mean log loss plus
    ``alpha |b|_1``. Small penalties may have no root: cross-validation then passes over them, and a
    given ``alpha`` is raised, with a warning. Predictions are for true inputs.

    Parameters
    ----------
    error : AdditiveError or MultiplicativeError, optional
    alpha : float or "cv"
        Cross-validation scores held-out rows by a deviance that is corrected too.
    standardize, fit_intercept, cv
        As in `CorrectedElasticNet`. The default folds are stratified.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
    intercept_, alpha_ : float
    classes_ : ndarray of shape (2,)
    tuning_ : Tuning or None

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y, W = X[:, 3] + rng.logistic(size=500) > 0, X + rng.normal(0, 0.5, X.shape)
    >>> int(sf.CorrectedLogisticLasso(sf.AdditiveError(0.25)).fit(W, y).coef_.argmax())
    3

    References
    ----------
    Stefanski and Carroll (1987), for the score. Sørensen, Frigessi and Thoresen (2015), who bound
    ``|b|_1`` where this penalises it.
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit a ``y`` of two values. Folds keep ``groups`` whole."""
        X, y = self._validate_noisy(X, self._encoded(y, sample_weight))
        return self._fit(X, y, Logistic(), sample_weight, groups)


class CorrectedPoissonLasso(CountOutcome, _CorrectedLasso):
    """The Poisson lasso, with the error in ``X`` taken out by the conditional score.

    As `CorrectedLogisticLasso`, with half the mean Poisson deviance for the log loss. If ``y``
    holds rates and not counts, the score is Nakamura's corrected score.

    Parameters
    ----------
    error, alpha, standardize, fit_intercept, cv
        As in `CorrectedLogisticLasso`, whose attributes it has too, but for ``classes_``.

    References
    ----------
    Stefanski and Carroll (1987), for the score. Sørensen, Frigessi and Thoresen (2015).

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y, W = rng.poisson(np.exp(X[:, 3] / 2)), X + rng.normal(0, 0.5, X.shape)
    >>> int(sf.CorrectedPoissonLasso(sf.AdditiveError(0.25)).fit(W, y).coef_.argmax())
    3
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit counts or rates. Folds keep ``groups`` whole."""
        X, y = self._validate_noisy(X, self._counts(y))
        return self._fit(X, y, Poisson(conditional=not (y % 1).any()), sample_weight, groups)

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, noisy: bool = True
    ) -> float:
        """Estimate the share of deviance explained on true inputs, from noisy ones."""
        moments, counts = self._held_out_moments(X), self._counts(y)
        self._warn_if_searched()
        eta = (moments.design if noisy else self._inputs(X)) @ self.coef_ + self.intercept_
        q = noisy * moments.row_products(self.coef_) @ self.coef_
        weights, loss = as_row_values(sample_weight, "sample_weight", len(eta)), Poisson()
        level = np.full(len(eta), loss.link(np.average(counts, weights=weights)))
        left = weights @ loss.corrected_deviance(counts, eta, q)
        return float(1 - left / (weights @ loss.deviance(counts, level) or np.inf))
