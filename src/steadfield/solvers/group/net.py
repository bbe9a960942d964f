"""The group lasso and group elastic net, with one support for all targets."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth

from ..._checks import as_count, as_floats, as_number
from ..._types import Floats, Ints
from ...exceptions import InputError
from ..design import Design, uncorrected
from ..penalty import alpha_grid, as_alphas
from ..results import TOLERANCE, Path, Solution
from .descent import GroupDescent
from .search import GroupSearch

Groups = int | ArrayLike | Sequence[Sequence[int]] | None
_REMEDY = "raise alpha or max_iter"
# Block descent takes the eigenvectors of each group.
_WIDEST_BLOCK = 500


def group_elastic_net(
    X: ArrayLike | Design,
    y: ArrayLike,
    alpha: float,
    l1_ratio: float = 0.5,
    *,
    groups: Groups = None,
    weights: ArrayLike | None = None,
    start: ArrayLike | None = None,
    tol: float = TOLERANCE,
    max_iter: int = 100,
) -> Solution:
    """Minimise, without an intercept::

        |Y - X B|^2 / (2 n) + alpha l1_ratio sum_g w_g |B_g| + alpha (1 - l1_ratio) |B|^2 / 2

    where norms are Frobenius and ``B_g`` holds the coefficients of group ``g`` for every target.

    Parameters
    ----------
    X : array or Design of shape (samples, features)
    y : array of shape (samples,) or (samples, targets)
    alpha, l1_ratio : float
        Both above zero.
    groups : int, array or list of lists, optional
        The size of consecutive groups (one for all, or one each), a label for each feature, or
        each group's features. By default every feature is a group: the multi-task lasso.
    weights : array of shape (groups,), optional
        Ones by default; with labels, in their sorted order. Zero exempts a group from both
        penalties.
    start : array shaped like ``coef``, optional
        A warm start. It changes only the time taken.
    tol : float
        The duality gap to reach, as a fraction of the objective.
    max_iter : int
        The most working sets to try.

    Returns
    -------
    Solution
        ``coef`` is (features,) or (targets, features). The targets share one ``gap``.

    References
    ----------
    Yuan and Lin (2006). Zou and Hastie (2005), for the ridge term.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import group_elastic_net
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> fit = group_elastic_net(X, y, alpha=0.5, groups=3)
    >>> np.flatnonzero(fit.coef).tolist()
    [3, 4, 5]
    """
    alpha = as_number(alpha, "alpha", above_low=True)
    regression = GroupRegression(X, y, groups, weights, l1_ratio)
    if start is not None:
        regression.start_from(start, alpha)
    return regression.solution(alpha, tol, max_iter)


def group_lasso(X: ArrayLike | Design, y: ArrayLike, alpha: float, **options: Any) -> Solution:
    """Minimise ``|Y - X B|^2 / (2 n) + alpha sum_g w_g |B_g|``, without an intercept.

    Parameters
    ----------
    X, y, alpha
        As in `group_elastic_net`.
    **options
        Its ``groups``, ``weights``, ``start``, ``tol`` and ``max_iter``.

    Returns
    -------
    Solution
        ``coef`` is (features,) or (targets, features). The targets share one ``gap``.

    References
    ----------
    Yuan and Lin (2006).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import group_lasso
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> fit = group_lasso(X, np.c_[y, -y], alpha=0.5, groups=5)
    >>> np.flatnonzero(fit.support).tolist()
    [0, 1, 2, 3, 4]
    """
    return group_elastic_net(X, y, alpha, 1.0, **options)


def group_path(
    X: ArrayLike | Design,
    y: ArrayLike,
    alphas: int | ArrayLike = 50,
    l1_ratio: float = 1.0,
    *,
    groups: Groups = None,
    weights: ArrayLike | None = None,
    eps: float = 1e-2,
    max_active: int | None = None,
    tol: float = TOLERANCE,
    max_iter: int = 100,
) -> Path:
    """Solve `group_elastic_net` along decreasing penalties, each from the one before.

    Parameters
    ----------
    alphas : int or array
        The penalties, or their number: evenly spaced in the logarithm from the largest useful one
        down to ``eps`` times it.
    eps : float
    max_active : int, optional
        End with the first solution that has this many penalised groups, or more.
    X, y, l1_ratio, groups, weights, tol, max_iter
        As in `group_elastic_net`.

    Returns
    -------
    Path
        ``coef`` is (alphas, features) or (alphas, targets, features), with a gap for each penalty.

    References
    ----------
    Yuan and Lin (2006).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import group_path
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> path = group_path(X, y, alphas=[5.0, 1.5, 0.2], groups=2)
    >>> path.supports.sum(axis=1).tolist()
    [0, 2, 4]
    """
    regression = GroupRegression(X, y, groups, weights, l1_ratio)
    if np.ndim(alphas) == 0:
        alphas = alpha_grid(regression.alpha_max or 1.0, as_count(alphas, "alphas"), eps)
    penalties = as_alphas(alphas)
    as_number(float(penalties[-1]), "Each of alphas", above_low=True)
    most = np.inf if max_active is None else as_count(max_active, "max_active")
    gaps, solutions = [], []
    for alpha in penalties:
        gaps.append(regression.solve(alpha, tol, max_iter))
        solutions.append(regression.active_coef(alpha))
        if regression.search.n_active >= most:
            break
    stop = f"{most} groups are active." if len(gaps) < len(penalties) else ""
    gap = np.array(gaps)
    path = Path(penalties[: len(gap)], regression.dense(solutions), gap, gap <= tol, stop)
    Solution(path.coef, gap, path.converged).warn_unless_converged(_REMEDY)
    return path


class GroupRegression:
    """Checked input, with unpenalised groups projected out, and the search that solves it."""

    def __init__(
        self,
        X: ArrayLike | Design,
        y: ArrayLike,
        groups: Groups = None,
        weights: ArrayLike | None = None,
        l1_ratio: float = 1.0,
    ) -> None:
        design = uncorrected(X)
        targets, self.single = design.targets(y)
        self.X, self.Y = design.X, targets.T
        members, sizes = group_members(groups, design.n_features)
        weights = _as_weights(weights, len(sizes))
        l1_ratio = as_number(l1_ratio, "l1_ratio", 0, 1, above_low=True)
        penalised = weights > 0
        self.thresholds = len(self.X) * l1_ratio * weights[penalised]
        self.ridge = len(self.X) * (1 - l1_ratio)
        self.free = members[np.repeat(~penalised, sizes)]
        rows, targets = self.X.T, self.Y
        if len(self.free):
            self.free_norms = np.where(design.norms > 0, design.norms, 1.0)[self.free]
            basis = orth(self.X[:, self.free] / self.free_norms)
            rows, targets = rows - rows @ basis @ basis.T, targets - basis @ (basis.T @ targets)
        members = members[np.repeat(penalised, sizes)]
        sizes = sizes[penalised]
        self._newton = partial(GroupSearch, rows, members, sizes, targets)
        self.search: GroupSearch | GroupDescent
        if targets.shape[1] == 1 and sizes.max() <= _WIDEST_BLOCK:
            design = Design(rows.T) if len(self.free) else design
            self.search = GroupDescent(design, members, sizes, targets[:, 0])
        else:
            self.search = self._newton()
        self.alpha_max = float(np.max(self.search.scores / self.thresholds))

    def start_from(self, start: ArrayLike, alpha: float) -> None:
        """Begin the next solution, which is to be at ``alpha``, at these coefficients."""
        coef = np.atleast_2d(as_floats(start, "start", (1, 2))).T
        if coef.shape != (self.X.shape[1], self.Y.shape[1]):
            raise InputError(f"start has shape {np.shape(start)}; pass a coef of this problem.")
        if alpha < self.alpha_max:
            self.search.start_from(coef, alpha * self.thresholds)

    def solve(self, alpha: float, tol: float = TOLERANCE, max_iter: int = 100) -> float:
        """Move to the solution at ``alpha``, and return its relative duality gap."""
        tol, max_iter = as_number(tol, "tol", above_low=True), as_count(max_iter, "max_iter")
        penalties = alpha * self.thresholds, alpha * self.ridge
        gap = self.search.solve(*penalties, tol, max_iter)
        if isinstance(self.search, GroupDescent) and self.search.stalled:
            columns, coef = self.search.solution(*penalties)
            start = np.zeros((self.X.shape[1], 1))
            start[columns] = coef
            self.search = self._newton()
            self.search.start_from(start, penalties[0])
            gap = self.search.solve(*penalties, tol, max_iter)
        return gap

    def solution(self, alpha: float, tol: float = TOLERANCE, max_iter: int = 100) -> Solution:
        """Move to the solution at ``alpha``, and return it."""
        gap = self.solve(alpha, tol, max_iter)
        coef = self.dense([self.active_coef(alpha)])[0]
        solution = Solution(coef, gap, gap <= tol, self.search.rounds)
        solution.warn_unless_converged(_REMEDY)
        return solution

    def active_coef(self, alpha: float) -> tuple[Ints, Floats]:
        """Return the last solution's active columns, and their coefficients (columns, targets)."""
        columns, coef = self.search.solution(alpha * self.thresholds, alpha * self.ridge)
        if not len(self.free):
            return columns, coef
        residual = self.Y - self.X[:, columns] @ coef
        free = np.linalg.lstsq(self.X[:, self.free] / self.free_norms, residual)[0]
        return np.r_[columns, self.free], np.vstack([coef, free / self.free_norms[:, None]])

    def dense(self, solutions: list[tuple[Ints, Floats]]) -> Floats:
        """Stack results of `active_coef` in the shape of a path's ``coef``."""
        # Features before targets, so that the pages of inactive features are never touched.
        stacked = np.zeros((len(solutions), self.X.shape[1], self.Y.shape[1]))
        for layer, (columns, coef) in zip(stacked, solutions, strict=True):
            layer[columns] = coef
        return stacked[:, :, 0] if self.single else stacked.mT


def group_members(groups: Any, n_features: int) -> tuple[Ints, Ints]:
    """Return the features group by group, and the size of each group."""
    members = np.arange(n_features)
    if groups is None or np.isscalar(groups):
        size = 1 if groups is None else as_count(groups, "groups")
        sizes = np.full(n_features // size, size)
    elif len(groups) and np.ndim(next(iter(groups))) == 1:
        members, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    elif len(groups) == n_features:
        labels = np.unique(np.asarray(groups), return_inverse=True)[1]
        members, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    else:
        sizes = np.asarray(groups)
    if not (
        sizes.dtype.kind in "iu"
        and sizes.sum() == n_features
        and sizes.min() > 0
        and np.array_equal(np.sort(members), np.arange(n_features))
    ):
        raise InputError(
            f"groups must put each of the {n_features} features in exactly one group: give a "
            "size that divides them, sizes that add up to them, a label for each, or lists of "
            "feature numbers."
        )
    return members.astype(np.intp), sizes.astype(np.intp)


def _as_weights(weights: ArrayLike | None, count: int) -> Floats:
    values = np.ones(count) if weights is None else as_floats(weights, "weights", 1)
    if len(values) != count or values.min() < 0 or not values.any():
        raise InputError(
            f"weights must be {count} numbers, one for each group, none negative and not all zero."
        )
    return values
