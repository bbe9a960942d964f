"""The group elastic net as a smooth convex problem in one non-negative scale a group.

Since ``t |B_g| = min_s (|B_g|^2 / s + t^2 s) / 2``, minimising over ``B`` first leaves::

    f(s) = (tr Y' M^-1 Y + sum_g t_g^2 s_g) / 2,      M = I + sum_g d_g X_g X_g'

with ``d = s / (1 + ridge s)``. The residual is ``M^-1 Y`` and ``B_g = d_g X_g' M^-1 Y``. Newton's
method on ``f`` is untroubled by nearly parallel columns, and sees ``Y`` only through ``Y Y'``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, lapack, qr

from ..._kernels.nonnegative_qp import descend_nonnegative
from ..._types import Bools, Floats, Ints

# Keeps the Newton system definite when groups repeat or outnumber the observations.
_DAMPING = 1e-11
# Beyond this many columns, each step moves only some groups, so that the Hessian stays small.
_NEWTON_COLUMNS = 1000


def fewer_targets(targets: Floats) -> Floats:
    """Return a matrix with the same ``Y Y'`` and no more columns than rows."""
    if targets.shape[1] <= len(targets):
        return targets
    factor, order, rank, _ = lapack.dpstrf(targets @ targets.T, lower=True)
    return np.tril(factor)[np.argsort(order), : max(rank, 1)]


def group_sums(values: Floats, sizes: Ints, axis: int = 0) -> Floats:
    """Add up consecutive runs of ``sizes`` entries."""
    if len(sizes) == values.shape[axis]:
        return values
    return np.add.reduceat(values, np.cumsum(sizes) - sizes, axis)


def group_norms(rows: Floats, sizes: Ints) -> Floats:
    """Frobenius norms of consecutive runs of ``sizes`` rows."""
    return np.sqrt(group_sums(np.einsum("ij,ij->i", rows, rows), sizes))


@dataclass(frozen=True)
class Blocks:
    """Some groups of a design: their columns as consecutive rows, and their penalties."""

    rows: Floats
    sizes: Ints
    thresholds: Floats
    ridge: float

    def variances(self, scales: Floats) -> Floats:
        """``d``, for each row."""
        return np.repeat(scales / (1 + self.ridge * scales), self.sizes)

    def factor(self, scales: Floats) -> Floats:
        """The lower Cholesky factor of ``M``."""
        variances = self.variances(scales)
        active = variances > 0
        scaled = self.rows[active] * np.sqrt(variances[active, None])
        matrix = scaled.T @ scaled
        matrix.flat[:: len(matrix) + 1] += 1
        return cholesky(matrix, lower=True, check_finite=False)

    def coefficients(self, scales: Floats, targets: Floats) -> Floats:
        """``B``: a ridge regression, by the smaller of its two systems."""
        root = np.sqrt(self.variances(scales))[:, None]
        scaled = self.rows * root
        if len(scaled) > len(targets):
            return root * scaled @ cho_solve((self.factor(scales), True), targets)
        return root * np.linalg.solve(scaled @ scaled.T + np.eye(len(scaled)), scaled @ targets)


def whiten(factor: Floats, rows: Floats) -> Floats:
    """Apply the inverse of a lower Cholesky factor to each row."""
    return blas.dtrsm(1.0, factor, rows.T, lower=True).T


def relative_gap(
    scales: Floats, scores: Floats, thresholds: Floats, ridge: float, misfit: float
) -> float:
    """The duality gap as a share of the objective.

    ``scores`` are ``|X_g' R|`` (or upper bounds, where the scale is zero) and ``misfit`` is
    ``|R|^2``. The dual point is the scaled residual of the problem with the ridge as extra rows.
    """
    slopes = scores / (1 + ridge * scales)
    norms = scales * slopes
    squares = misfit + ridge * norms @ norms
    objective = squares / 2 + thresholds @ norms
    shrink = 1 / np.max(slopes / thresholds, initial=1.0)
    gap = (1 - shrink) ** 2 * squares / 2 + (thresholds - shrink * slopes) @ norms
    return max(float(gap / objective), 0.0) if objective else 0.0


def minimise_scales(
    blocks: Blocks, targets: Floats, scales: Floats, tol: float, max_steps: int
) -> tuple[Floats, Floats]:
    """Return the best scales of ``blocks``, starting from ``scales``, and the residual."""
    n, width = blocks.rows.shape[::-1]
    if width >= n:
        return _newton(blocks, targets, 0.0, scales, tol, max_steps)
    # Nothing changes outside the span of these columns, so work inside it.
    basis, triangle = qr(blocks.rows.T, mode="economic", check_finite=False)
    inside = basis.T @ targets
    outside = max(np.vdot(targets, targets) - np.vdot(inside, inside), 0.0)
    small = Blocks(np.ascontiguousarray(triangle.T), blocks.sizes, blocks.thresholds, blocks.ridge)
    scales, _ = _newton(small, fewer_targets(inside), outside, scales, tol, max_steps)
    explained = inside - cho_solve((small.factor(scales), True), inside, check_finite=False)
    return scales, targets - basis @ explained


def _newton(
    blocks: Blocks, targets: Floats, outside: float, scales: Floats, tol: float, max_steps: int
) -> tuple[Floats, Floats]:
    thresholds, ridge, sizes = blocks.thresholds, blocks.ridge, blocks.sizes

    def evaluate(scales: Floats) -> tuple[float, Floats, Floats]:
        factor = blocks.factor(scales)
        white = whiten(factor, targets.T)
        return float(np.sum(white**2) + thresholds**2 @ scales) / 2, factor, white

    value, factor, white = evaluate(scales)
    for steps in range(max_steps + 1):
        residual = blas.dtrsm(1.0, factor, white.T, lower=True, trans_a=True)
        correlations = blocks.rows @ residual
        scores = group_norms(correlations, sizes)
        misfit = np.sum(residual**2) + outside
        if steps == max_steps or relative_gap(scales, scores, thresholds, ridge, misfit) <= tol:
            break
        slopes = scores / (1 + ridge * scales)
        proposal = _propose(blocks, scales, factor, correlations, slopes)
        promised = (thresholds**2 - slopes**2) @ (scales - proposal) / 2
        # Rounding error in f grows with M, and near the optimum it hides the decrease.
        ceiling = value * (1 + 1e-14 * np.sum(factor**2))
        for length in 0.5 ** np.arange(30):
            trial = (1 - length) * scales + length * proposal
            outcome = evaluate(trial)
            if outcome[0] <= ceiling - 1e-4 * length * promised:
                break
        else:
            break
        scales, (value, factor, white) = trial, outcome
    return scales, residual


def _propose(
    blocks: Blocks, scales: Floats, factor: Floats, correlations: Floats, slopes: Floats
) -> Floats:
    """Return the non-negative minimum of a quadratic model of ``f``."""
    ratios = slopes / blocks.thresholds
    moving = _furthest(np.where(scales > 0, np.abs(ratios - 1), ratios - 1), blocks.sizes)
    columns, sizes = np.repeat(moving, blocks.sizes), blocks.sizes[moving]
    slopes, ratios, start = slopes[moving], ratios[moving], scales[moving]
    white, correlations = whiten(factor, blocks.rows[columns]), correlations[columns]
    hessian = (white @ white.T) * (correlations @ correlations.T)
    share = 1 / (1 + blocks.ridge * start)
    hessian = group_sums(group_sums(hessian, sizes), sizes, 1) * np.outer(share**2, share**2)
    root = np.sqrt(np.diag(hessian) + blocks.ridge * share * slopes**2)
    root[root == 0] = 1.0
    hessian /= np.outer(root, root)
    np.fill_diagonal(hessian, 1 + _DAMPING)
    # f falls like 1/s, where a plain Newton step grows s by only half. This stretch, which is 1 at
    # the optimum, makes the step exact for a lone orthonormal group.
    unit = root / np.sqrt(np.maximum(2 * ratios**2 / (1 + ratios), 1.0))
    gradient = (blocks.thresholds[moving] ** 2 - slopes**2) / 2
    x = start * unit
    workspace = np.empty_like(hessian), np.empty(len(x), np.intp), np.empty(len(x))
    descend_nonnegative(hessian, gradient / unit, x, *workspace)
    proposal = scales.copy()
    proposal[moving] = x / unit
    return proposal


def _furthest(violations: Floats, sizes: Ints) -> Bools:
    """Mark the groups furthest from optimal, as many as one Newton step takes on."""
    order = np.argsort(-violations)
    chosen = np.empty(len(order), bool)
    chosen[order] = np.cumsum(sizes[order]) - sizes[order] < _NEWTON_COLUMNS
    return chosen
