"""The fused lasso of several channels, by projected Newton steps on the jumps in use.

Write a jump as ``z_j u_j``, with ``u_j`` its dual vector and ``z_j >= 0``. Given ``z``, the duals
solve a tridiagonal system. The best ``z`` minimises a smooth convex function whose gradient is
``(threshold_j^2 - |u_j|^2) / 2``.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.linalg import solve_banded
from scipy.sparse.linalg import spsolve

from .._types import Floats, Ints
from ..exceptions import ConvergenceWarning
from .segments import segment_means

_TOLERANCE = 1e-8
_MAX_STEPS = 1000


def group_denoise(signal: Floats, thresholds: Floats) -> Floats:
    """Minimise ``|signal - mu|^2 / 2 + sum_j thresholds[j] |mu[j] - mu[j-1]|_2``."""
    jumps, z = np.empty(0, np.intp), np.empty(0)
    for _ in range(_MAX_STEPS):
        means, sizes = segment_means(signal, jumps)
        duals = _duals(means, sizes, z)
        levels = means + np.diff(np.pad(duals, ((1, 1), (0, 0))), axis=0) / sizes[:, None]
        fit = np.repeat(levels, sizes, axis=0)
        excess = np.linalg.norm(np.cumsum(fit - signal, axis=0)[:-1], axis=1) / thresholds[1:-1] - 1
        excess = np.pad(excess, (1, 0))
        error = np.abs(np.linalg.norm(duals, axis=1) / thresholds[jumps] - 1).max(initial=0)
        excess[jumps] = 0
        if max(error, excess.max()) <= _TOLERANCE:
            return fit
        # The worst violation of each segment joins, once it outweighs what is left to settle.
        worst = np.repeat(np.maximum.reduceat(excess, np.pad(jumps, (1, 0))), sizes)
        new = np.flatnonzero((excess == worst) & (excess > max(_TOLERANCE, error / 10)))
        places = np.searchsorted(jumps, new)
        jumps, z = np.insert(jumps, places, new), np.insert(z, places, 0.0)
        z = _newton_step(*segment_means(signal, jumps), z, thresholds[jumps])
        jumps, z = jumps[z > 0], z[z > 0]
    message = f"The fused lasso is {max(error, excess.max()):.1e} from optimal; raise the penalty."
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return fit


def _bands(sizes: Ints, z: Floats) -> Floats:
    return np.array([-1 / sizes[:-1], 1 / sizes[:-1] + 1 / sizes[1:] + z, -1 / sizes[1:]])


def _duals(means: Floats, sizes: Ints, z: Floats) -> Floats:
    steps = np.diff(means, axis=0)
    return solve_banded((1, 1), _bands(sizes, z), steps) if len(z) else steps


def _newton_step(means: Floats, sizes: Ints, z: Floats, thresholds: Floats) -> Floats:
    duals = _duals(means, sizes, z)
    count, channels = duals.shape
    norms = np.linalg.norm(duals, axis=1)
    gradient = (thresholds**2 - norms**2) / 2
    # The Hessian is dense, but it is the Schur complement of this banded system.
    tridiagonal = sparse.dia_array((_bands(sizes, z), [1, 0, -1]), shape=(count, count))
    system = sparse.kron(tridiagonal, sparse.eye_array(channels))
    directions = sparse.csc_array(
        ((duals / norms[:, None]).ravel(), np.arange(duals.size), np.arange(count + 1) * channels)
    )
    free = np.ones(count, dtype=bool)
    while True:
        border = directions[:, free]
        saddle = sparse.block_array([[system, border], [border.T, None]], format="csc")
        right = np.pad((gradient / norms)[free], (duals.size, 0))
        step = np.zeros(count)
        step[free] = spsolve(saddle, right)[duals.size :] / norms[free]
        if not (blocked := (z == 0) & (step < 0)).any():
            break
        free &= ~blocked

    reach = np.divide(z, -step, out=np.full(count, np.inf), where=step < 0)
    length = 1.0
    for _ in range(60):
        trial = np.where(reach <= length, 0.0, z + length * step)
        # The change of the objective, in a form that does not cancel.
        overlap = np.sum(duals * _duals(means, sizes, trial), axis=1)
        if (trial - z) @ (thresholds**2 - overlap) / 2 <= 1e-4 * min(gradient @ (trial - z), 0):
            break
        length = max(length / 2, reach.min()) if length > reach.min() else length / 2
    return trial
