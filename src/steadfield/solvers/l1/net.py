"""The lasso, the elastic net and ridge regression, for one target or many."""

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_count, as_number
from ..._kernels.active_set import FULL, UNBOUNDED
from ..._types import Floats
from ..design import Design
from ..penalty import alpha_grid, as_alphas, as_start, as_weights, per_target
from ..results import TOLERANCE, Path, Solution
from .engine import Engine
from .lars import STOPS


def elastic_net(
    X: ArrayLike | Design,
    y: ArrayLike,
    alpha: ArrayLike,
    l1_ratio: ArrayLike = 0.5,
    *,
    weights: ArrayLike | None = None,
    positive: bool = False,
    start: ArrayLike | None = None,
    rescale: bool = False,
    max_iter: int | None = None,
    warn: bool = True,
) -> Solution:
    """Solve the elastic net for each target, exactly up to rounding. No intercept is fitted.

    Minimises ``|y - Xb|^2 / 2n + alpha sum_j w_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2)``,
    which is scikit-learn's scaling. On a corrected `Design` the result is a local minimum.

    Parameters
    ----------
    X : array of shape (samples, features) or Design
    y : array of shape (samples,) or (samples, targets)
    alpha, l1_ratio : float or array of shape (targets,)
        An ``l1_ratio`` of 1 gives the lasso, and 0 ridge regression.
    weights : array of shape (features,), optional
        The ``w_j``. A feature of weight zero is not penalised.
    positive : bool
        Allow no negative coefficient.
    start : array shaped like the coefficients, optional
        Where to start. By default each target starts from the one before.
    rescale : bool
        Undo the ridge term's shrinkage, as Zou and Hastie do: multiply ``b_j`` by
        ``1 + alpha (1 - l1_ratio) w_j / mean(X_j^2)``. The gap is that of the fit before this.
    max_iter : int, optional
        The most steps for one target; in a step one feature enters or leaves.
    warn : bool
        Warn if a fit does not converge.

    Returns
    -------
    Solution
        ``coef`` is (features,) or (targets, features), with a ``gap`` for each target.

    References
    ----------
    Zou and Hastie (2005). Davies (2017), chapter 2.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import elastic_net
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> fit = elastic_net(X, y, alpha=0.2, l1_ratio=0.5)
    >>> print(np.flatnonzero(fit.coef), fit.coef[3:5].round(1), fit.converged)
    [3 4] [ 1.7 -0.8] True
    """
    engine = Engine(X, y, weights, positive, max_iter)
    count, design = len(engine.targets), engine.design
    alpha = per_target(alpha, "alpha", count)
    l1_ratio = per_target(l1_ratio, "l1_ratio", count, high=1.0)
    l2 = alpha * (1 - l1_ratio)
    if start is not None:
        start = as_start(start, count, design.n_features, positive)
    fits = engine.solve(alpha * l1_ratio, l2, start)
    coef = fits.coef * unshrinking(engine.design, weights, l2) if rescale else fits.coef
    converged = (fits.gap <= TOLERANCE) & fits.reached
    rows = 0 if engine.single else slice(None)
    solution = Solution(coef[rows], fits.gap[rows], converged[rows], int(fits.steps.sum()))
    if warn:
        remedy = "raise alpha" if max_iter is None else "raise max_iter or alpha"
        if design.correction is not None:
            remedy += ", as the corrected objective may have no minimum"
        solution.warn_unless_converged(remedy)
    return solution


def lasso(
    X: ArrayLike | Design,
    y: ArrayLike,
    alpha: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    positive: bool = False,
    start: ArrayLike | None = None,
    max_iter: int | None = None,
    warn: bool = True,
) -> Solution:
    """Minimise ``|y - Xb|^2 / 2n + alpha sum_j w_j |b_j|`` for each target, with no intercept.

    Parameters
    ----------
    X, y, alpha, weights, positive, start, max_iter, warn
        As in `elastic_net`.

    Returns
    -------
    Solution
        ``coef`` is (features,) or (targets, features), with a ``gap`` for each target.

    References
    ----------
    Tibshirani (1996).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import lasso
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> fit = lasso(X, np.c_[y, -y], alpha=0.1)
    >>> print(fit.coef.shape, np.flatnonzero(fit.support))
    (2, 30) [3 4]
    """
    return elastic_net(
        X,
        y,
        alpha,
        1.0,
        weights=weights,
        positive=positive,
        start=start,
        max_iter=max_iter,
        warn=warn,
    )


def alpha_max(
    X: ArrayLike | Design,
    y: ArrayLike,
    l1_ratio: float = 1.0,
    *,
    weights: ArrayLike | None = None,
    positive: bool = False,
) -> Floats:
    """Return, for each target, the smallest ``alpha`` that sets every penalised feature to zero.

    Parameters
    ----------
    X, y, weights, positive
        As in `elastic_net`.
    l1_ratio : float
        Above zero, since no ridge penalty gives zero.

    Returns
    -------
    float or ndarray of shape (targets,)

    References
    ----------
    Friedman, Hastie and Tibshirani (2010).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import alpha_max, lasso
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> largest = alpha_max(X, y)
    >>> [int(lasso(X, y, share * largest).support.sum()) for share in (1.0, 0.99)]
    [0, 1]
    """
    engine = Engine(X, y, weights, positive)
    largest = engine.largest_l1() / as_number(l1_ratio, "l1_ratio", high=1.0, above_low=True)
    return largest[0] if engine.single else largest


def elastic_net_path(
    X: ArrayLike | Design,
    y: ArrayLike,
    alphas: int | ArrayLike | None = None,
    l1_ratio: float = 1.0,
    *,
    eps: float | None = None,
    weights: ArrayLike | None = None,
    positive: bool = False,
    rescale: bool = False,
    max_active: int | None = None,
) -> Path:
    """Solve `elastic_net` along decreasing penalties, which all targets share.

    On a corrected `Design` the path follows a local minimum, and ends where that ceases to exist.

    Parameters
    ----------
    alphas : int or array, optional
        The penalties, or how many (100) to space evenly in logarithm below `alpha_max`.
    eps : float, optional
        The smallest of those over the largest: 0.001, or 1e-8 for ridge regression.
    max_active : int, optional
        End before the first penalty that selects more features than this.
    X, y, l1_ratio, weights, positive, rescale
        As in `elastic_net`.

    Returns
    -------
    Path
        ``coef`` is (alphas, features) or (alphas, targets, features).

    References
    ----------
    Zou and Hastie (2005). Friedman, Hastie and Tibshirani (2010), for the grid.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import elastic_net_path
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> path = elastic_net_path(X, y, alphas=[3.0, 1.5, 0.1])
    >>> path.supports.sum(axis=1).tolist()
    [0, 1, 2]
    """
    engine = Engine(X, y, weights, positive)
    p = engine.design.n_features
    l1_ratio = as_number(l1_ratio, "l1_ratio", high=1.0)
    limit = p if max_active is None else as_count(max_active, "max_active", 0)
    grid = _grid(engine, 100 if alphas is None else alphas, l1_ratio, eps)

    runs, stop = [], ""
    for target in range(len(engine.targets)):
        fits = engine.path(target, grid * l1_ratio, grid * (1 - l1_ratio), limit)
        runs.append(fits)
        valid = fits.reached
        if limit < p:
            valid &= np.count_nonzero(fits.coef, axis=1) <= limit
        if not valid.all():
            grid = grid[: np.argmin(valid)]
            stop = STOPS[UNBOUNDED if fits.state[len(grid)] == UNBOUNDED else FULL]
            if not len(grid):
                break
    end = len(grid)
    if engine.single:
        coef, gap = runs[0].coef[:end], runs[0].gap[:end]
    else:
        coef, gap = np.zeros((end, len(engine.targets), p)), np.zeros((end, len(engine.targets)))
        for target, fits in enumerate(runs):
            coef[:, target], gap[:, target] = fits.coef[:end], fits.gap[:end]
    if rescale:
        factors = unshrinking(engine.design, weights, grid * (1 - l1_ratio))
        coef *= factors if engine.single else factors[:, None]
    return Path(grid, coef, gap, gap <= TOLERANCE, stop)


def unshrinking(design: Design, weights: ArrayLike | None, l2: Floats) -> Floats:
    """Return the factors, a row for each ridge penalty, that ``rescale`` applies."""
    squares = np.where(design.norms > 0, design.norms**2, np.inf)
    return 1 + np.multiply.outer(l2, as_weights(weights, design.n_features) / squares)


def _grid(engine: Engine, alphas: int | ArrayLike, l1_ratio: float, eps: float | None) -> Floats:
    if np.ndim(alphas):
        return as_alphas(alphas)
    design, count = engine.design, as_count(alphas, "alphas, if not an array,")
    if l1_ratio == 0:
        # No ridge penalty gives zero: start well above the largest eigenvalue of the Gram matrix.
        trace = np.sum(design.norms**2 / np.where(engine.weights > 0, engine.weights, np.inf))
        return alpha_grid(100 * trace or 1.0, count, 1e-8 if eps is None else eps)
    return alpha_grid(engine.largest_l1().max() / l1_ratio, count, 1e-3 if eps is None else eps)
