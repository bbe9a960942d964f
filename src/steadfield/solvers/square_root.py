"""The square-root lasso: a lasso whose penalty follows the size of its own residual."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats, Ints
from .design import Design, uncorrected
from .engine import Engine
from .penalty import as_start, as_weights, per_target
from .results import TOLERANCE, Solution

# Of the target's size. Below it the Gram matrix no longer resolves the residual.
_LEAST_NOISE = 5e-9
_SMALL_NOISE = 1e-3
_MAX_ROUNDS = 100


def pivotal_penalty(design: Design, weights: ArrayLike | None = None) -> tuple[float, Floats]:
    """Return ``1.1 Phi^-1(1 - 0.05 / 2p) / sqrt(n)``, and the weights times the columns' sizes.

    Noise of any size then selects a feature with a probability of less than about 5%.
    """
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
    """
    design = uncorrected(X)
    if alpha is None:
        alpha, weights = pivotal_penalty(design, weights)
    engine = Engine(design, y, weights, positive)
    count = len(engine.targets)
    if start is not None:
        start = as_start(start, count, design.n_features, positive)
    coef, gap, steps = _solve(engine, np.arange(count), per_target(alpha, "alpha", count), start)
    rows = 0 if engine.single else slice(None)
    solution = Solution(coef[rows], gap[rows], gap[rows] <= TOLERANCE, steps)
    if warn:
        solution.warn_unless_converged("raise alpha")
    return solution


def _residual_size(engine: Engine, which: Ints, coef: Floats) -> Floats:
    used = np.flatnonzero(coef.any(axis=0))
    residuals = engine.targets[which] - coef[:, used] @ engine.design.X[:, used].T
    return np.sqrt(np.einsum("ij,ij->i", residuals, residuals) / engine.design.n_samples)


def _solve(
    engine: Engine, which: Ints, alpha: Floats, start: Floats | None
) -> tuple[Floats, Floats, int]:
    """Find the noise level at which the lasso with penalty ``alpha * noise`` leaves that residual.

    The squared residual is piecewise linear in the squared noise level, so Newton's method ends
    exactly. A bracket keeps it safe.
    """
    count, size = len(which), np.sqrt(engine.energies[which])
    floor = _LEAST_NOISE * size
    noise = (
        size.copy() if start is None else np.maximum(_residual_size(engine, which, start), floor)
    )
    low, high = np.zeros(count), np.maximum(noise, size)
    coef = np.zeros((count, engine.design.n_features))
    gap, steps, todo = np.zeros(count), 0, np.arange(count)
    for _ in range(_MAX_ROUNDS):
        now, penalty = noise[todo], alpha[todo]
        fits = engine.solve(penalty * now, np.zeros(len(todo)), start, which[todo])
        coef[todo], steps = fits.coef, steps + int(fits.steps.sum())
        found = _residual_size(engine, which[todo], fits.coef)
        gap[todo] = fits.gap + _mismatch(engine, fits.coef, penalty, now, found, size[todo])
        falls = found < now
        high[todo], low[todo] = np.where(falls, now, high[todo]), np.where(falls, low[todo], now)
        slope = fits.curvature * penalty**2
        root = np.sqrt(np.maximum(found**2 - slope * now**2, 0.0) / np.maximum(1 - slope, 1e-12))
        # A long stride could pass the root, into supports that are large and slow to solve.
        root = np.maximum(np.maximum(root, found / 10), floor[todo])
        inside = (root > low[todo]) & (root < high[todo])
        floored = falls & (now <= floor[todo])
        settled = floored | (np.abs(found - now) <= 1e-13 * size[todo])
        going = (gap[todo] > 1e-3 * TOLERANCE + fits.gap) & ~settled
        for row in todo[settled & (found < _SMALL_NOISE * size[todo])]:
            gap[row] = _polish(
                engine, engine.targets[which[row]], alpha[row], noise[row], coef[row]
            )
        middle = np.sqrt(np.maximum(low[todo], found / 10) * high[todo])
        noise[todo] = np.where(inside, root, np.maximum(middle, floor[todo]))
        todo, start = todo[going], fits.coef[going]
        if not todo.size:
            break
    return coef, gap, steps


def _mismatch(
    engine: Engine, coef: Floats, alpha: Floats, noise: Floats, found: Floats, size: Floats
) -> Floats:
    """The relative gap of a lasso solved at ``noise`` that left a residual of size ``found``."""
    larger = np.maximum(np.maximum(noise, found), np.finfo(float).tiny)
    penalty = alpha * (np.abs(coef) @ engine.weights)
    gap = found * (1 - found / larger) + penalty * (1 - noise / larger)
    return gap / np.where(size > 0, size, 1.0)


def _polish(engine: Engine, y: Floats, alpha: float, noise: float, coef: Floats) -> float:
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
    return max(primal - max(dual_value(noise), dual_value(level or noise)), 0.0) / np.sqrt(
        y @ y / n
    )
