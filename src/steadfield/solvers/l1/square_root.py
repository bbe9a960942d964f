"""The square-root lasso: a lasso whose penalty follows the size of its own residual."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ..._types import Floats
from ..design import Design, uncorrected
from ..penalty import as_start, as_weights, per_target
from ..results import TOLERANCE, Solution
from .engine import Engine

# Of the target's size. A smaller residual loses too many digits in the Gram matrix.
_SMALL_NOISE = 1e-3


def pivotal_penalty(
    X: ArrayLike | Design, weights: ArrayLike | None = None
) -> tuple[float, Floats]:
    """Return ``1.1 Phi^-1(1 - 0.05 / 2p) / sqrt(n)``, and the weights times the columns' sizes.

    Noise of any size then selects a feature with a probability of less than about 5%.

    Parameters
    ----------
    X : array of shape (samples, features) or Design
    weights : array of shape (features,), optional
        Ones by default.

    Returns
    -------
    alpha : float
    weights : ndarray of shape (features,)
        Both are for `sqrt_lasso`. A column's size is its root mean square.

    References
    ----------
    Belloni, Chernozhukov and Wang (2011).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import pivotal_penalty
    >>> alpha, weights = pivotal_penalty(np.full((100, 30), 2.0))
    >>> print(round(alpha, 3), weights[0])
    0.346 2.0
    """
    design = uncorrected(X)
    n, p = design.X.shape
    alpha = -1.1 * NormalDist().inv_cdf(0.05 / (2 * p)) / n**0.5
    return alpha, as_weights(weights, p) * np.where(design.norms > 0, design.norms, 1.0)


def sqrt_lasso(
    X: ArrayLike | Design,
    y: ArrayLike,
    alpha: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    positive: bool = False,
    start: ArrayLike | None = None,
    warn: bool = True,
) -> Solution:
    """Minimise ``|y - Xb| / sqrt(n) + alpha sum_j w_j |b_j|`` for each target, with no intercept.

    Parameters
    ----------
    alpha : float or array of shape (targets,), optional
        By default `pivotal_penalty`, for which neither the noise level nor the columns' units
        need be known.
    X, y, weights, positive, start, warn
        As in `elastic_net`.

    Returns
    -------
    Solution
        ``coef`` is (features,) or (targets, features), with a ``gap`` for each target.

    References
    ----------
    Belloni, Chernozhukov and Wang (2011). Davies (2017), chapter 2.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import sqrt_lasso
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> np.flatnonzero(sqrt_lasso(X, y).coef).tolist()
    [3, 4]
    """
    design = uncorrected(X)
    if alpha is None:
        alpha, weights = pivotal_penalty(design, weights)
    engine = Engine(design, y, weights, positive)
    count = len(engine.targets)
    if start is not None:
        start = as_start(start, count, design.n_features, positive)
    alphas = per_target(alpha, "alpha", count)
    fits = engine.solve(alphas, np.zeros(count), start, is_root=True)
    for row in (fits.noise**2 < _SMALL_NOISE**2 * engine.energies).nonzero()[0]:
        target, coef = engine.targets[row], fits.coef[row]
        fits.gap[row] = _finish_exactly(engine, target, alphas[row], fits.noise[row], coef)
        if fits.gap[row] > TOLERANCE:
            closer, noise = _magnified(engine, target, alphas[row], coef)
            reached = _finish_exactly(engine, target, alphas[row], noise, closer)
            if reached < fits.gap[row]:
                fits.coef[row], fits.gap[row] = closer, reached
    rows = 0 if engine.single else slice(None)
    gap = fits.gap[rows]
    solution = Solution(fits.coef[rows], gap, gap <= TOLERANCE, int(fits.steps.sum()))
    if warn:
        solution.warn_unless_converged("raise alpha")
    return solution


def _magnified(engine: Engine, y: Floats, alpha: float, coef: Floats) -> tuple[Floats, float]:
    """Refit, and return the residual's size too, where that is lost in the rounding of ``y'y``.

    Taking most of each large coefficient out of the target leaves the signs, and so the residual.
    """
    design = engine.design
    sizes = np.abs(coef) * design.norms
    settled = (1 - _SMALL_NOISE) * coef * (sizes > _SMALL_NOISE * sizes.max())
    rest = Engine(design, y - design.X @ settled, engine.weights, engine.positive)
    fits = rest.solve(np.array([alpha]), np.zeros(1), (coef - settled)[None], is_root=True)
    return settled + fits.coef[0], fits.noise[0]


def _finish_exactly(engine: Engine, y: Floats, alpha: float, noise: float, coef: Floats) -> float:
    """Finish a fit with next to no residual, in place, by orthogonal factors; returns its gap."""
    X, n, weights = engine.design.X, len(y), engine.weights
    active = coef.nonzero()[0]
    basis, triangle = np.linalg.qr(X[:, active])
    tilt = n * alpha * np.linalg.solve(triangle.T, weights[active] * np.sign(coef[active]))
    inside = y @ basis
    outside = y - basis @ inside
    outside -= basis @ (outside @ basis)
    level = min(np.sqrt(outside @ outside / max(n - tilt @ tilt, 1e-12)), 2 * noise)
    polished = np.linalg.solve(triangle, inside - level * tilt)
    coef[active] = np.maximum(polished, 0.0) if engine.positive else polished

    def dual_value(level: float) -> float:
        dual = basis @ tilt + outside / level
        force = dual @ X / n if engine.positive else np.abs(dual @ X) / n
        bounds = alpha * weights + 1e-9 * engine.design.norms + np.finfo(float).tiny
        return float(y @ dual / n / max(np.sqrt(dual @ dual / n), (force / bounds).max(), 1.0))

    primal = np.linalg.norm(y - X @ coef) / np.sqrt(n) + alpha * weights @ np.abs(coef)
    dual = max(dual_value(noise), dual_value(level or noise))
    return float(max(primal - dual, 0.0) / np.sqrt(y @ y / n))
