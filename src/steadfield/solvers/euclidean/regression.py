"""PED for one target or many, and along a path."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_floats, as_number
from ..._types import Floats
from ...exceptions import InputError
from ..design import Design, uncorrected
from ..dual_newton import DualNewton
from ..penalty import as_alphas, as_start, as_weights, per_target
from ..results import TOLERANCE, Path, Solution
from .search import Minimum, PEDSearch, dual_norm

# Of the largest useful penalty. Independent columns need the upper ones, correlated ones the rest.
_FRACTIONS = np.array([1.0, 0.95, 0.85, 0.72, 0.55, 0.35, 0.17, 0.05, 0.015])
_PATH_TOLERANCE = 3e-3


def ped(
    X: ArrayLike | Design,
    y: ArrayLike,
    alpha: ArrayLike,
    *,
    threshold: ArrayLike = 0.0,
    weights: ArrayLike | None = None,
    start: ArrayLike | None = None,
    scan: bool = True,
    warn: bool = True,
) -> Solution:
    """Minimise ``|y - Xb| + alpha sqrt(|wb|_1 |wb|_2)`` for each target, with no intercept.

    The penalty is not convex. The gap is that of the convex problem that touches it at the
    solution, and no other local minimum is lower by more than 0.01%.

    Parameters
    ----------
    X : array of shape (samples, features) or Design
    y : array of shape (samples,) or (samples, targets)
    alpha : float or array of shape (targets,)
        See `ped_alpha_max` for its range.
    threshold : float or array of shape (targets,)
        Drop the features with ``|w_j b_j| < threshold |wb|_2 / sqrt(n)``, and fit the rest again.
    weights : array of shape (features,), optional
        The ``w_j``, all above zero. By default the columns' lengths, so that units do not matter.
    start : array shaped like the coefficients, optional
        Where to start. By default each target starts from the one before.
    scan : bool
        Look for the global minimum. Without this, return the one that descent from the start finds.
    warn : bool
        Warn if a fit does not converge.

    Returns
    -------
    Solution
        ``coef`` is (features,) or (targets, features), with a ``gap`` for each target.

    References
    ----------
    Vasiliu, Dey and Dryden (2014). Davies (2017), chapter 2. The search for the global
    minimum is ours.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import ped
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> np.flatnonzero(ped(X, y, alpha=0.5, threshold=1.0).coef).tolist()
    [3, 4]
    """
    return ScaledColumns(uncorrected(X), weights).fit(y, alpha, threshold, start, scan, warn)


def ped_alpha_max(
    X: ArrayLike | Design, y: ArrayLike, *, weights: ArrayLike | None = None
) -> Floats:
    """Return, for each target, the smallest ``alpha`` at which `ped` gives zero.

    Parameters
    ----------
    X, y, weights
        As in `ped`.

    Returns
    -------
    float or ndarray of shape (targets,)

    References
    ----------
    Vasiliu, Dey and Dryden (2014).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import ped, ped_alpha_max
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> largest = ped_alpha_max(X, y)
    >>> [bool(ped(X, y, share * largest).coef.any()) for share in (1.01, 0.99)]
    [False, True]
    """
    design = uncorrected(X)
    targets, single = design.targets(y)
    correlations = _unit_rows(targets)[0] @ design.X / _scales(design, weights)
    largest = np.array([dual_norm(row)[0] for row in correlations])
    return largest[0] if single else largest


class ScaledColumns:
    """A design divided by its weights, which fits and paths of many targets share."""

    def __init__(self, design: Design, weights: ArrayLike | None = None) -> None:
        self.design, self.scales = design, _scales(design, weights)
        self.newton = DualNewton(np.divide(design.X.T, self.scales[:, None], order="C"))

    def fit(
        self,
        y: ArrayLike,
        alpha: ArrayLike,
        threshold: ArrayLike = 0.0,
        start: ArrayLike | None = None,
        scan: bool = True,
        warn: bool = True,
    ) -> Solution:
        """See `ped`."""
        targets, single = self.design.targets(y)
        (targets, lengths), count = _unit_rows(targets), len(targets)
        alpha, threshold = (
            per_target(alpha, "alpha", count),
            per_target(threshold, "threshold", count),
        )
        as_number(float(alpha.min()), "alpha", above_low=True)
        if start is not None:
            start = as_start(start, count, len(self.scales), False) * self.scales / lengths
        minimise = PEDSearch.global_minimum if scan else PEDSearch.local_minimum
        coef, gap = np.zeros((count, len(self.scales))), np.zeros(count)
        steps, last = 0, None
        for row, target in enumerate(targets):
            guess = last if start is None else start[row]
            minimum = minimise(PEDSearch(self.newton, target), alpha[row], guess, TOLERANCE)
            coef[row], gap[row], steps, last = (
                minimum.coef,
                minimum.gap,
                steps + minimum.steps,
                minimum.coef,
            )
            kept = self._thresholded(minimum, threshold[row])
            if np.count_nonzero(kept) < np.count_nonzero(last):
                coef[row], refit_gap = self._refit(target, alpha[row], kept, scan, TOLERANCE)
                gap[row] = max(gap[row], refit_gap)
        coef *= lengths / self.scales
        rows = 0 if single else slice(None)
        solution = Solution(coef[rows], gap[rows], gap[rows] <= TOLERANCE, steps)
        if warn:
            solution.warn_unless_converged("raise alpha")
        return solution

    def path(
        self, y: Floats, alphas: Floats | None, thresholds: Sequence[float], refit: bool
    ) -> Path:
        """Roughly solved local minima of one target, a row for each penalty and threshold.

        The path ends once a fit interpolates. Without ``refit`` the threshold only sets to zero.
        """
        (target,), (length,) = _unit_rows(as_floats(y, "y", 1)[None])
        search, rows, gaps, start, stop = PEDSearch(self.newton, target), [], [], None, ""
        grid = search.largest * _FRACTIONS if alphas is None else as_alphas(alphas)
        for alpha in grid:
            minimum = search.local_minimum(alpha, start, _PATH_TOLERANCE)
            start = minimum.coef
            for threshold in thresholds:
                kept = self._thresholded(minimum, threshold)
                if refit:
                    kept, _ = self._refit(target, alpha, kept, False, _PATH_TOLERANCE)
                elif kept.any() and dual_norm(search.correlations[kept != 0])[0] <= alpha:
                    kept[:] = 0.0  # as a refit would: these features entered only with the others
                rows.append(kept)
                gaps.append(minimum.gap)
            if alphas is None and minimum.misfit < _PATH_TOLERANCE:
                stop = "The fit interpolates the data, and smaller penalties change nothing."
                break
            is_dense = np.count_nonzero(start) > len(target)
            if alphas is None and is_dense and alpha < 0.2 * search.largest:
                stop = "The fit has more features than samples, even at a small penalty."
                break
        coef, gap = np.array(rows) * (length / self.scales), np.array(gaps)
        return Path(
            np.repeat(grid, len(thresholds))[: len(rows)], coef, gap, gap <= TOLERANCE, stop
        )

    def _thresholded(self, minimum: Minimum, threshold: float) -> Floats:
        least = threshold * np.sqrt(minimum.coef @ minimum.coef / self.design.n_samples)
        return np.where(np.abs(minimum.coef) >= least, minimum.coef, 0.0)

    def _refit(
        self, target: Floats, alpha: float, kept: Floats, scan: bool, tolerance: float
    ) -> tuple[Floats, float]:
        members, coef = kept.nonzero()[0], np.zeros(len(kept))
        if not members.size:
            return coef, 0.0
        search = PEDSearch(DualNewton(self.newton.columns[members]), target)
        minimise = search.global_minimum if scan else search.local_minimum
        minimum = minimise(alpha, kept[members], tolerance)
        coef[members] = minimum.coef
        return coef, minimum.gap


def _scales(design: Design, weights: ArrayLike | None) -> Floats:
    if weights is None:
        return np.where(design.norms > 0, design.norms * np.sqrt(design.n_samples), 1.0)
    scales = as_weights(weights, design.n_features)
    if not scales.all():
        raise InputError("PED penalises every feature; pass weights above zero.")
    return scales


def _unit_rows(targets: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(targets, axis=1, keepdims=True)
    lengths[lengths == 0] = 1.0
    return targets / lengths, lengths
