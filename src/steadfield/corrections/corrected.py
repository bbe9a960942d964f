"""The corrected elastic net: the penalised least squares whose loss is unbiased under error.

It minimises ``(|y - Wb|^2 / n - b'Su b) / 2`` plus the elastic net's penalty. With more columns
than rows that is unbounded below, so the answer is the local minimum reached from zero.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_count, as_floats, as_number
from .._types import Floats
from ..error_models.base import MeasurementError, error_moments
from ..error_models.moments import restrict, times
from ..exceptions import SteadfieldWarning
from ..solvers.design import Design
from ..solvers.l1.net import alpha_max, elastic_net, elastic_net_path
from ..solvers.penalty import alpha_grid, as_alphas, per_target
from ..solvers.results import Path, Solution
from .ridge import CorrectedRidge


@dataclass(frozen=True, eq=False)
class CorrectedSolution(Solution):
    """A `Solution` with the penalty that each target got: more than was asked, if need be."""

    alpha: Floats | float = 0.0


def corrected_elastic_net(
    W: ArrayLike,
    y: ArrayLike,
    error: MeasurementError | None,
    alpha: ArrayLike,
    l1_ratio: float = 1.0,
    *,
    warn: bool = True,
) -> CorrectedSolution:
    """Solve the elastic net for each target, on a loss from which the error has been taken out.

    The loss is ``(|y - Wb|^2 / n - b'Su b) / 2``, for the error covariance ``Su``. Where there is
    no local minimum at ``alpha``, the penalty is raised until there is one. No intercept is fitted.

    Parameters
    ----------
    W : array of shape (samples, features)
        The design as it was observed.
    y : array of shape (samples,) or (samples, targets)
    error : AdditiveError, MultiplicativeError or None
    alpha, l1_ratio
        As in `steadfield.solvers.elastic_net`, with one ``l1_ratio`` for all targets.
    warn : bool
        Warn if a penalty had to be raised.

    Returns
    -------
    CorrectedSolution
        A `steadfield.solvers.Solution` whose ``alpha`` is the penalty that each target got.

    References
    ----------
    Loh and Wainwright (2012). Davies (2017), chapter 6.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.corrections.corrected import corrected_elastic_net
    >>> from steadfield import AdditiveError
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> fit = corrected_elastic_net(W, y, AdditiveError(0.25), alpha=0.1)
    >>> print(np.flatnonzero(fit.coef), fit.coef[3].round(1))
    [3] 1.9
    """
    moments = error_moments(error, as_floats(W, "X", 2))
    return CorrectedNet(moments.design, moments.covariance, l1_ratio).solve(y, alpha, warn=warn)


def corrected_path(
    W: ArrayLike,
    y: ArrayLike,
    error: MeasurementError | None,
    alphas: int | ArrayLike | None = None,
    l1_ratio: float = 1.0,
) -> Path:
    """Follow the local minimum of `corrected_elastic_net` down the penalties, while it exists.

    Parameters
    ----------
    W, y, error, l1_ratio
        As in `corrected_elastic_net`.
    alphas : int or array, optional
        The penalties, or how many (100) to space evenly in logarithm.

    Returns
    -------
    Path
        ``stop`` says why it ended early, if it did.

    References
    ----------
    Loh and Wainwright (2012). Davies (2017), chapter 6.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.corrections.corrected import corrected_path
    >>> from steadfield import AdditiveError
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> path = corrected_path(W, y, AdditiveError(0.25), alphas=[3.0, 1.0, 0.01])
    >>> print(path.coef[:, 3].round(1))
    [0. 1. 2.]
    """
    moments = error_moments(error, as_floats(W, "X", 2))
    return CorrectedNet(moments.design, moments.covariance, l1_ratio).path(y, alphas)


def without_empty_columns(covariance: Floats, X: Floats) -> Floats:
    """A column that is all zero, as a constant one is once centred, shows no error."""
    used = X.any(axis=0)
    if used.all():
        return covariance
    return covariance * (used if covariance.ndim == 1 else np.outer(used, used))


class CorrectedNet:
    """The problem for a design that is already centred, and its error covariance or diagonal."""

    def __init__(self, X: Floats, covariance: Floats, l1_ratio: float) -> None:
        self.l1_ratio = as_number(l1_ratio, "l1_ratio", high=1.0)
        self.covariance = without_empty_columns(covariance, X)
        self.design = Design(X, self.covariance)
        corrected_ridge = self.l1_ratio == 0 and self.design.correction is not None
        self._ridge = CorrectedRidge(self.design.X, self.covariance) if corrected_ridge else None

    def solve(self, y: ArrayLike, alpha: ArrayLike, *, warn: bool = True) -> CorrectedSolution:
        """See `corrected_elastic_net`."""
        targets, single = self.design.targets(y)
        asked = per_target(alpha, "alpha", len(targets))
        used = asked.copy()
        if self._ridge is not None:
            coef = np.empty((len(targets), self.design.n_features))
            for value in np.unique(asked):
                rows = asked == value
                coef[rows], used[rows] = self._convex_ridge(self._ridge, targets[rows], value)
            fit = Solution(coef, np.zeros(len(coef)), np.ones(len(coef), bool))
        else:
            exact = self.design.correction is None
            fit = elastic_net(self.design, targets.T, asked, self.l1_ratio, warn=warn and exact)
            for t in () if exact else np.flatnonzero(~fit.converged):
                last, used[t] = self._last_minimum(targets[t], asked[t])
                fit.coef[t], fit.gap[t], fit.converged[t] = last.coef, last.gap, last.converged
        if warn and (raised := used > asked).any():
            first = raised.argmax()
            warnings.warn(
                f"The corrected objective has no minimum at alpha={asked[first]:.3g}, so "
                f"alpha={used[first]:.3g} was used"
                + ("." if single else f" ({raised.sum()} of {len(used)} targets needed more)."),
                SteadfieldWarning,
                stacklevel=3,
            )
        kept = 0 if single else slice(None)
        return CorrectedSolution(
            fit.coef[kept], fit.gap[kept], fit.converged[kept], fit.n_iter, used[kept]
        )

    def path(
        self, y: ArrayLike, alphas: int | ArrayLike | None = None, l1_ratio: float | None = None
    ) -> Path:
        """See `corrected_path`. An ``l1_ratio`` replaces the problem's, unless that is 0."""
        if self._ridge is None:
            return elastic_net_path(self.design, y, alphas, l1_ratio or self.l1_ratio)
        targets, single = self.design.targets(y)
        if alphas is None or np.ndim(alphas) == 0:
            count = as_count(100 if alphas is None else alphas, "alphas")
            excess = alpha_grid(100 * np.sum(self.design.norms**2), count, 1e-8)
            grid = self._ridge.smallest_alpha() + excess
        else:
            grid = as_alphas(alphas)
        fits = (self._ridge.solve(targets, alpha) for alpha in grid)
        coef = np.array([fit for fit in fits if fit is not None])
        coef = coef.reshape(-1, len(targets), self.design.n_features)[
            :, 0 if single else slice(None)
        ]
        gap = np.zeros(coef.shape[:-1])
        stop = "The corrected objective is not convex at smaller penalties."
        return Path(grid[: len(coef)], coef, gap, gap == 0, stop if len(coef) < len(grid) else "")

    def _convex_ridge(
        self, ridge: CorrectedRidge, targets: Floats, alpha: float
    ) -> tuple[Floats, float]:
        # Just above the edge of convexity the solution explodes, so go well beyond it.
        while (coef := ridge.solve(targets, alpha)) is None:
            least = 1e-12 * np.sum(self.design.norms**2)
            alpha = 2 * max(ridge.smallest_alpha(), alpha, least)
        return coef, alpha

    def _last_minimum(self, target: Floats, alpha: float) -> tuple[Solution, float]:
        """The last solution on the way to ``alpha`` whose corrected loss is not negative."""
        largest = max(float(alpha_max(self.design, target, self.l1_ratio)), alpha)
        grid = np.geomspace(largest, max(alpha, 1e-4 * largest), 50)
        path = elastic_net_path(self.design, target, grid, self.l1_ratio)
        sound = corrected_loss(self.design.X, target, self.covariance, path.coef) >= 0
        last = len(grid) - 1 if len(path) == len(grid) else np.flatnonzero(sound)[-1]
        return path[last], grid[last]


def corrected_loss(X: Floats, y: Floats, covariance: Floats, coef: Floats) -> Floats:
    """``|y - Xb|^2 / n - b'Su b`` for each ``b`` in ``coef`` (..., p); ``y`` is (n,) or (T, n)."""
    used = np.flatnonzero(coef.reshape(-1, coef.shape[-1]).any(axis=0))
    coef = coef[..., used]
    error = np.sum(times(coef, restrict(covariance, used)) * coef, axis=-1)
    return np.mean(np.square(y - coef @ X[:, used].T), axis=-1) - error
