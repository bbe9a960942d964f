"""Block coordinate descent for ``|y - Xb|^2 / 2 + sum_g t_g |b_g| + ridge |b|^2 / 2``.

Sweeps have Anderson acceleration. Directions that many columns share would make them
crawl, so a sweep sees only a small part of the curvature there. What it overlooks is carried to
later sweeps in a ``lag``, which dies away at the solution: the method of multipliers.

Sweeps are bound by memory, so they follow only the change of the residual, in single precision.
Between runs of them the residual is made afresh in double precision.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uintp  # an unsigned index needs no test for wrap-around, so its loop vectorises

from .._types import Floats, Ints, Singles
from .jit import inner_kernel, vector_kernel

_MEMORY = 5
# An idle group is swept if its score is this share of its threshold.
_NEAR = 0.98
# How far single precision lets one run of sweeps reduce the forces.
_REDUCTION = 1e-4


class LeastSquares(NamedTuple):
    """The loss. ``rows`` is ``X'`` and ``target`` is ``y``, or they are ``X'X`` and ``X'y``.

    ``single`` is ``rows`` for columns divided by their ``norms``, and may be padded with zeros.
    """

    rows: Floats
    single: Singles
    target: Floats
    is_gram: bool
    energy: float
    norms: Floats


class _Problem(NamedTuple):
    """The groups to sweep, their penalties, and ``X'r`` at the start of a run of sweeps."""

    groups: Ints
    thresholds: Floats
    ridge: float
    gradient: Floats


class Curvature(NamedTuple):
    """What a sweep sees: ``X'X - loadings' loadings``, by the eigenvectors of each group's block.

    Group ``g`` has columns ``starts[g]:starts[g + 1]``, and the same rows of ``values`` and
    ``vectors``. ``decay`` is the share of each direction's lag that outlasts a sweep.
    """

    starts: Ints
    values: Floats
    vectors: Floats
    loadings: Floats
    decay: Floats


@inner_kernel
def _multiply(rows: Any, first: Any, size: Any, vector: Any, out: Any) -> None:
    """``out[:size] = rows[first : first + size] @ vector``."""
    done, zero = 0, vector.dtype.type(0)
    while size - done >= 4:
        j, a, b, c, d = uintp(first + done), zero, zero, zero, zero
        for i in range(uintp(len(vector))):
            a += rows[j, i] * vector[i]
            b += rows[j + uintp(1), i] * vector[i]
            c += rows[j + uintp(2), i] * vector[i]
            d += rows[j + uintp(3), i] * vector[i]
        out[done], out[done + 1], out[done + 2], out[done + 3] = a, b, c, d
        done += 4
    for k in range(done, size):
        j, a = uintp(first + k), zero
        for i in range(uintp(len(vector))):
            a += rows[j, i] * vector[i]
        out[k] = a


@inner_kernel
def _subtract(rows: Any, first: Any, size: Any, factors: Any, out: Any) -> None:
    """``out -= factors[:size] @ rows[first : first + size]``."""
    done = 0
    while size - done >= 4:
        j = uintp(first + done)
        a, b, c, d = factors[done], factors[done + 1], factors[done + 2], factors[done + 3]
        for i in range(uintp(len(out))):
            out[i] -= (
                a * rows[j, i]
                + b * rows[j + uintp(1), i]
                + c * rows[j + uintp(2), i]
                + d * rows[j + uintp(3), i]
            )
        done += 4
    for k in range(done, size):
        j, a = uintp(first + k), factors[k]
        for i in range(uintp(len(out))):
            out[i] -= a * rows[j, i]


@inner_kernel
def _best_norm(pull: Floats, values: Floats, size: Any, threshold: float, norm: float) -> float:
    """Solve ``|pull / (values h + threshold)| = 1`` by Newton's method, from ``h = norm``.

    The result is rough unless ``norm`` was close, as it is near the solution.
    """
    for _ in range(50):
        squares = slope = 0.0
        for k in range(uintp(size)):
            inverse = 1 / (values[k] * norm + threshold)
            squares += (pull[k] * inverse) ** 2
            slope += (pull[k] * inverse) ** 2 * inverse * values[k]
        step = (np.sqrt(squares) - 1) * squares / slope
        norm = max(norm + step, 0.0)
        if abs(step) <= 0.02 * norm:
            break
    return norm


@vector_kernel
def _sweep(
    loss: LeastSquares, curvature: Curvature, problem: _Problem, state: Floats, shift: Singles
) -> float:
    """Minimise over each group in turn. Returns the largest force that moved one, in thresholds.

    ``state`` is the coefficients and then the lag. ``shift`` is the change of the residual so
    far, over the length of the target.
    """
    single, is_gram, norms, unit = loss.single, loss.is_gram, loss.norms, np.sqrt(loss.energy)
    starts, all_values, vectors, loadings, decay = curvature
    groups, thresholds, ridge, gradient = problem
    coef, lag = state[: len(norms)], state[len(norms) :]
    work, factors = np.empty((4, vectors.shape[1])), np.empty(vectors.shape[1], np.float32)
    pull, turned, values, change = work[0], work[1], work[2], work[3]
    largest = 0.0
    for g in groups:
        first, size, threshold = uintp(starts[g]), uintp(starts[g + 1] - starts[g]), thresholds[g]
        if not is_gram:
            _multiply(single, starts[g], starts[g + 1] - starts[g], shift, factors)
        norm = squares = 0.0
        for k in range(size):
            cosine = shift[first + k] if is_gram else factors[k]
            force = gradient[first + k] + unit * norms[first + k] * cosine
            for d in range(uintp(len(lag))):
                force -= loadings[first + k, d] * lag[d]
            pull[k], change[k] = force, -coef[first + k]
            norm += change[k] ** 2
        for k in range(size):
            force = along = 0.0
            for j in range(size):
                force += vectors[first + k, j] * pull[j]
                along -= vectors[first + k, j] * change[j]
            turned[k] = force + all_values[first + k] * along
            values[k] = all_values[first + k] + ridge
            squares += turned[k] ** 2
        if squares > threshold**2:
            norm = _best_norm(turned, values, size, threshold, np.sqrt(norm))
            for k in range(size):
                along = turned[k] * norm / (values[k] * norm + threshold)
                for j in range(size):
                    change[j] += along * vectors[first + k, j]
        elif norm == 0:
            continue
        squares = 0.0
        for k in range(size):
            coef[first + k] += change[k]
            factors[k] = change[k] * norms[first + k] / unit
            squares += (change[k] * (norms[first + k] ** 2 + ridge)) ** 2
            for d in range(uintp(len(lag))):
                lag[d] -= loadings[first + k, d] * change[k]
        largest = max(largest, squares / threshold**2)
        _subtract(single, starts[g], starts[g + 1] - starts[g], factors, shift)
    for d in range(len(lag)):
        lag[d] *= decay[d]
    return np.sqrt(largest)


@vector_kernel
def _mixture(products: Floats, count: int, weights: Floats, factor: Floats) -> None:
    """The weights, adding up to one, of the shortest mixture of moves with these products."""
    for i in range(count):
        weights[i] = 1.0
        for j in range(i + 1):
            total = products[i, j] * (1 + 1e-10 * (i == j))
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = total / factor[j, j] if j < i else np.sqrt(total)
            weights[i] -= factor[i, j] * weights[j] if j < i else 0.0
        weights[i] /= factor[i, i]
    total = 0.0
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            weights[i] -= factor[j, i] * weights[j]
        weights[i] /= factor[i, i]
        total += weights[i]
    for i in range(count):
        weights[i] /= -total


@vector_kernel
def _converge(
    loss: LeastSquares, curvature: Curvature, problem: _Problem, coef: Floats, tol: float, most: int
) -> int:
    """Sweep until no force is above ``tol``, or ``most`` times; return the number of sweeps."""
    norms, width, moving = loss.norms, len(coef), len(coef) + len(curvature.decay)
    shift = np.zeros(width if loss.is_gram else loss.single.shape[1], np.float32)
    state, memory = np.zeros(moving + len(shift)), _MEMORY + 1
    states, moves = np.empty((memory, len(state))), np.empty((memory, moving))
    products, factor = np.empty((memory, memory)), np.empty((memory, memory))
    weights, kept, last, zero = np.empty(memory), 0, np.inf, np.intp(0)
    for j in range(width):
        state[j] = coef[j]
    for sweeps in range(1, most + 1):
        slot, count = kept % memory, min(kept + 1, memory)
        move, shifted = moves[slot], state[moving:]
        for j in range(moving):
            move[j] = state[j]
        force = _sweep(loss, curvature, problem, state[:moving], shift)
        tol = max(tol, _REDUCTION * force)
        if force <= tol or sweeps == most:
            break
        for j in range(moving):
            move[j] = state[j] - move[j]
        for j in range(width):
            move[j] *= norms[j]
        _multiply(moves, zero, count, move, weights)
        if weights[slot] > 2 * last:  # the extrapolation misled
            kept, last = 0, np.inf
            continue
        kept, last = kept + 1, weights[slot]
        for i in range(count):
            products[i, slot] = products[slot, i] = weights[i]
        for i in range(len(shift)):
            shifted[i] = shift[i]
        for j in range(len(state)):
            states[slot, j], state[j] = state[j], 0.0
        _mixture(products, count, weights, factor)
        _subtract(states, zero, count, weights, state)
        for i in range(len(shift)):
            shift[i] = shifted[i]
    for j in range(width):
        coef[j] = state[j]
    return sweeps


@vector_kernel
def _refresh(
    loss: LeastSquares, starts: Ints, coef: Floats, residual: Floats, gradient: Floats
) -> float:
    """Make the residual and ``X'r`` afresh, and return ``|r|^2``."""
    for i in range(len(residual)):
        residual[i] = loss.target[i]
    for g in range(len(starts) - 1):
        is_active = False
        for j in range(starts[g], starts[g + 1]):
            is_active |= coef[j] != 0
        if is_active:
            _subtract(loss.rows, starts[g], starts[g + 1] - starts[g], coef[starts[g] :], residual)
    misfit = 0.0
    if loss.is_gram:
        for j in range(len(coef)):
            gradient[j] = residual[j]
            misfit -= coef[j] * (loss.target[j] + residual[j])
        return max(loss.energy + misfit, 0.0)
    _multiply(loss.rows, np.intp(0), len(coef), residual, gradient)
    for i in range(len(residual)):
        misfit += residual[i] ** 2
    return misfit


@vector_kernel
def relative_gap(misfit: float, penalty: float, work: float, ratio: float) -> float:
    """The duality gap over the objective, when no score is above ``ratio`` times its threshold.

    ``misfit`` is ``|r|^2`` and ``work`` is ``b'X'r``.
    """
    shrink, objective = 1 / max(ratio, 1.0), misfit / 2 + penalty
    gap = (1 - shrink) ** 2 * misfit / 2 + penalty - shrink * work
    return abs(gap) / objective if objective != 0 else 0.0


@vector_kernel
def descend_blocks(
    loss: LeastSquares,
    curvature: Curvature,
    thresholds: Floats,
    ridge: float,
    coef: Floats,
    residual: Floats,
    tol: float,
    max_sweeps: int,
) -> tuple[int, int, float, float, float, float]:
    """Improve ``coef`` until its gap is ``tol``, and write its ``residual``, or ``X'`` times that.

    Returns the numbers of sweeps and of active groups, and the arguments of `relative_gap`.
    """
    starts, gradient = curvature.starts, np.empty(len(coef))
    groups, sweeps, force = np.empty(len(thresholds), np.intp), 0, 3 * tol
    while True:
        misfit = _refresh(loss, starts, coef, residual, gradient)
        listed, active, penalty, work, ratio = 0, 0, 0.0, 0.0, 0.0
        for g in range(len(thresholds)):
            norm = score = 0.0
            for j in range(starts[g], starts[g + 1]):
                pull = gradient[j] - ridge * coef[j]
                norm, score, work = norm + coef[j] ** 2, score + pull**2, work + pull * coef[j]
            misfit += ridge * norm  # the ridge counts as further rows of data
            penalty += thresholds[g] * np.sqrt(norm)
            score, groups[listed] = np.sqrt(score) / thresholds[g], g
            listed, active = listed + (norm > 0 or score > _NEAR), active + (norm > 0)
            ratio = max(ratio, score)
        gap = relative_gap(misfit, penalty, work, ratio)
        # A small gap alone allows errors of its square root in the direction of a group.
        if (gap <= tol and (sweeps or not active)) or sweeps >= max_sweeps or not gap < np.inf:
            return sweeps, active, misfit, penalty, work, ratio
        problem = _Problem(groups[:listed], thresholds, ridge, gradient)
        sweeps += _converge(loss, curvature, problem, coef, force, max_sweeps - sweeps)
        force /= 3
