"""Sparse regression under measurement error: search, corrected refit and re-test.

The search works on the noisy design, where a neighbour of a true variable earns a place by
averaging out its error. The re-test, on corrected coefficients, takes such neighbours out again
and brings in variables that the error had hidden.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice, as_floats, as_number
from .._types import Floats, Ints
from ..error_models.base import MeasurementError, error_moments
from ..error_models.moments import Moments, error_rows
from ..selection.criteria import CRITERIA
from ..selection.search import SupportSearch
from ..solvers.design import Design, centre, column_sizes
from .averaged import AveragedFit
from .equations import Estimate
from .predictors import Predictor
from .refit import CorrectedLeastSquares
from .rivals import Rival, find_rivals
from .root import Root


@dataclass(frozen=True)
class SparseFit:
    """The fit of one target.

    Attributes
    ----------
    support : (k,) int
    estimate : Estimate
        The corrected coefficients on the support, and their covariance.
    naive_coef : (k,)
        Least squares on the support, which predicts best from new rows with the same error.
    intercept, naive_intercept : float
    scores : (sizes,)
        The lowest criterion that the search found at each size, less the empty model's.
    rivals : tuple of Rival
        Selected columns that the data cannot tell apart from an unselected one.
    full : bool
        Whether the support reached the largest size that the rows can judge.
    overstated : bool
        Whether the residuals are too small for the stated error.
    """

    support: Ints
    estimate: Estimate
    naive_coef: Floats
    intercept: float
    naive_intercept: float
    scores: Floats
    rivals: tuple[Rival, ...]
    full: bool
    overstated: bool

    def as_certain(self, p: int) -> AveragedFit:
        """As an average that puts all its weight on this support."""
        coef, naive, inclusion = np.zeros((3, p))
        coef[self.support], naive[self.support] = self.estimate.coef, self.naive_coef
        inclusion[self.support], none = 1.0, np.empty(0, np.intp)
        return AveragedFit(
            self.support,
            Root(self.estimate, self.naive_coef, self.naive_intercept, self.overstated),
            mixture=None,
            confounders=none,
            averaged=Predictor(coef, self.intercept),
            noisy=Predictor(naive, self.naive_intercept),
            inclusion=inclusion,
            credible_sets=list(self.support[:, None]),
            fillers={},
            scores=self.scores,
            stand_ins=none,
            is_diffuse=False,
        )


def sparse_regression(
    W: ArrayLike,
    y: ArrayLike,
    error: MeasurementError | None = None,
    *,
    criterion: str = "ebic_r",
    strictness: float = 1.0,
    fit_intercept: bool = False,
) -> list[SparseFit]:
    """Select a few columns of ``W`` for each target by a criterion, and correct their refit.

    Nothing depends on units.

    Parameters
    ----------
    W : array of shape (samples, features)
        The design as it was observed.
    y : array of shape (samples,) or (samples, targets)
    error : AdditiveError or MultiplicativeError, optional
    criterion : str
        A name that `steadfield.selection.information_criterion` takes.
    strictness, fit_intercept
        As in `steadfield.SparseRegression`.

    Returns
    -------
    list of SparseFit
        One for each target, with its ``support``, and ``estimate.coef`` and ``estimate.stderr``.

    References
    ----------
    Gohain and Jansson (2022), for EBIC_R. Fuller (1987), for the refit. The search is ours.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.corrections.sparse import sparse_regression
    >>> from steadfield import AdditiveError
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> [fit] = sparse_regression(W, y, AdditiveError(0.25))
    >>> print(fit.support, fit.naive_coef.round(1), fit.estimate.coef.round(1))
    [3] [1.6] [2.]
    """
    criterion = as_choice(criterion, "criterion", CRITERIA)
    strictness = as_number(strictness, "strictness")
    moments = error_moments(error, as_floats(W, "X", 2))
    scaled = centre(moments.design)[0] if fit_intercept else moments.design.copy()
    scale = column_sizes(scaled)
    scaled /= scale
    design, n = Design(scaled), len(scaled) - fit_intercept
    fits = []
    for target in design.targets(y)[0]:
        centred = centre(target)[0] if fit_intercept else np.ascontiguousarray(target)
        search = SupportSearch(design, centred, n, criterion, strictness)
        fits.append(_Retest(search, moments, scale, target, fit_intercept).run())
    return fits


@dataclass(frozen=True)
class _Retest:
    search: SupportSearch
    moments: Moments
    scale: Floats
    y: Floats
    fit_intercept: bool

    def run(self) -> SparseFit:
        choice = self.search.run()
        support, refit = choice.support, self._refit(choice.support)
        seen = set()
        while self.moments.covariance.any() and refit.inexact:
            support, refit = self._prune(support, refit)
            if tuple(support) in seen or (hidden := self._hidden(support, refit)) is None:
                break
            seen.add(tuple(support))
            support = np.sort(np.append(support, hidden))
            refit = self._refit(support)
        estimate, naive = refit.estimate(refit.safe_kappa), refit.naive_coef
        return SparseFit(
            support,
            estimate,
            naive,
            refit.intercept(estimate.coef),
            refit.intercept(naive),
            choice.scores,
            find_rivals(self.search, support, self.moments.variance / self.scale**2),
            len(support) == self.search.limit < self.search.p,
            refit.overstated,
        )

    def _refit(self, support: Ints) -> CorrectedLeastSquares:
        return CorrectedLeastSquares(self.moments.take(support), self.y, self.fit_intercept)

    def _prune(
        self, support: Ints, refit: CorrectedLeastSquares
    ) -> tuple[Ints, CorrectedLeastSquares]:
        """Drop the weakest variable while neither BIC nor the criterion would keep it."""
        while refit.moments.covariance.any():
            estimate = refit.estimate(refit.safe_kappa, leverage=False)
            stderr = np.maximum(estimate.stderr[:-1], 1e-16 * np.abs(estimate.coef))
            t = np.abs(estimate.coef) / stderr
            if t.min() ** 2 >= np.log(self.search.n) or not self._prefers(
                refit, -1, 1 + t.min() ** 2 / refit.degrees_of_freedom
            ):
                break
            support = np.delete(support, t.argmin())
            refit = self._refit(support)
        return support, refit

    def _hidden(self, support: Ints, refit: CorrectedLeastSquares) -> int | None:
        """The variable with the largest corrected score test, if the criterion would take it."""
        search, scale, kappa = self.search, self.scale, refit.safe_kappa
        if len(support) >= search.limit or not refit.moments.covariance.any():
            return None
        rows, units = len(self.y), scale[support]
        coef = refit.coef(kappa) * units
        columns = search.gram_columns(support)
        error = error_rows(self.moments.covariance, support) / np.outer(units, scale)
        corrected = columns - kappa * refit.n / rows * error
        loadings = np.linalg.solve(corrected[:, support], corrected)
        score = search.correlation - coef @ corrected
        spread = search.design.diagonal + np.einsum(
            "ij,ij->j", loadings, columns[:, support] @ loadings - 2 * columns
        )
        bias = coef @ error - (error[:, support] @ coef) @ loadings
        residual = refit.y - refit.W @ (coef / units)
        variance = (residual @ residual / refit.degrees_of_freedom * spread + bias**2) / rows
        free = np.flatnonzero(np.isfinite(search.neighbours(support).added))
        if not free.size:
            return None
        statistic = score[free] ** 2 / variance[free]
        taken = self._prefers(refit, 1, 1 - statistic.max() / refit.degrees_of_freedom)
        return int(free[statistic.argmax()]) if taken else None

    def _prefers(self, refit: CorrectedLeastSquares, change: int, ratio: float) -> bool:
        """Whether the criterion favours a change of size that scales the residual by ``ratio``."""
        size, mean_square = len(refit.mean), refit.naive_rss / len(self.y)
        now, then = self.search.score([size, size + change], [mean_square, ratio * mean_square])
        return bool(then < now)
