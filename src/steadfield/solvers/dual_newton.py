"""Newton's method on the dual of an elastic net, for supports too large to factor.

The primal is ``|y - Xb|^2 / (2 noise) + sum_j (threshold_j |b_j| + b_j^2 / (2 softness))``. At the
optimum the residual is ``noise * dual``, and ``b`` is ``softness * shrink(X' dual, threshold)``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from .._types import Bools, Floats

_MAX_STEPS = 500


@dataclass(frozen=True)
class DualPoint:
    """Where Newton's method stopped.

    ``pull`` is ``X' dual``, ``shrunk`` is that soft-thresholded, and ``fit`` is ``X shrunk``.
    ``solve`` applies the inverse of the last Hessian, and ``gap`` is the duality gap.
    """

    dual: Floats
    pull: Floats
    shrunk: Floats
    fit: Floats
    solve: Callable[[Floats], Floats]
    gap: float
    steps: int


def shrink(values: Floats, threshold: Floats | float, positive: bool = False) -> Floats:
    """Soft-threshold."""
    if positive:
        return np.maximum(values - threshold, 0.0)
    return values - np.minimum(np.maximum(values, -threshold), threshold)


class DualNewton:
    """A solver for one matrix, given by its ``columns`` as rows. Not for two threads at once."""

    def __init__(self, columns: Floats, positive: bool = False) -> None:
        self.columns, self.positive = columns, positive
        self._summed = np.zeros(len(columns), bool)
        self._sum, self._changes = np.empty((0, 0)), np.inf

    def predict(self, coef: Floats) -> Floats:
        """Return ``X coef``."""
        if 8 * np.count_nonzero(coef) > len(coef):
            return coef @ self.columns
        active = coef.nonzero()[0]
        return coef[active] @ self.columns[active]

    def maximise(
        self,
        y: Floats,
        noise: float,
        softness: float,
        threshold: Floats | float,
        dual: Floats,
        tolerance: float,
    ) -> DualPoint:
        """Step from ``dual``, at least once, until the gap is within ``tolerance``."""

        def slope(pull: Floats, change: Floats, gain: float, bend: float, length: float) -> float:
            shrunk = shrink(pull + length * change, threshold, self.positive)
            return gain - length * bend - softness * float(change @ shrunk)

        pull, steps, stalled = self.columns @ dual, 0, False
        solve: Callable[[Floats], Floats] = np.copy
        while True:
            shrunk = shrink(pull, threshold, self.positive)
            fit, unexplained = self.predict(shrunk), y - noise * dual
            mismatch = unexplained - softness * fit
            gap = float(mismatch @ mismatch) / (2 * noise)
            if steps and (gap <= tolerance or stalled or steps == _MAX_STEPS):
                return DualPoint(dual, pull, shrunk, fit, solve, gap, steps)
            solve = self._inverse_hessian(shrunk != 0, noise, softness)
            change = solve(mismatch)
            pull_change, moved = self.columns @ change, float(change @ change)
            line = partial(slope, pull, pull_change, float(change @ unexplained), noise * moved)
            length = _line_maximum(line, float(change @ mismatch))
            stalled = length**2 * moved <= 1e-26 * float(dual @ dual)
            dual, pull, steps = dual + length * change, pull + length * pull_change, steps + 1

    def _inverse_hessian(
        self, active: Bools, noise: float, softness: float
    ) -> Callable[[Floats], Floats]:
        """Invert ``noise I + softness X_A X_A'`` through the smaller of two systems."""
        size = np.count_nonzero(active)
        if size == 0:
            return lambda right: right / noise
        if size >= self.columns.shape[1]:
            factor, _ = _shifted_cholesky(softness * self._outer_sum(active), noise)
            return lambda right: lapack.dpotrs(factor, right, lower=1)[0]
        block = self.columns[active]
        factor, noise = _shifted_cholesky(blas.dsyrk(softness, block.T, trans=1, lower=1), noise)

        def solve(right: Floats) -> Floats:
            inner = lapack.dpotrs(factor, block @ right, lower=1)[0]
            return (right - softness * (block.T @ inner)) / noise

        return solve

    def _outer_sum(self, active: Bools) -> Floats:
        """The lower triangle of ``X_A X_A'``, brought up to date from the last one if that pays."""
        size, changes = np.count_nonzero(active), np.count_nonzero(active != self._summed)
        self._changes += changes
        if changes > size or self._changes > 10 * size:  # the second bounds the drift
            self._sum, self._changes = blas.dsyrk(1.0, self.columns[active].T, lower=1), 0
        else:
            for sign, members in (1.0, active & ~self._summed), (-1.0, self._summed & ~active):
                if members.any():
                    block = self.columns[members].T
                    self._sum = blas.dsyrk(sign, block, 1.0, self._sum, lower=1, overwrite_c=1)
        self._summed = active
        return self._sum


def _shifted_cholesky(matrix: Floats, shift: float) -> tuple[Floats, float]:
    """Factor in place, with the shift raised if rounding error could outweigh it."""
    diagonal = np.einsum("ii->i", matrix)
    shift = max(shift, 1e-13 * diagonal.max())
    diagonal += shift
    return lapack.dpotrf(matrix, lower=1, overwrite_a=1, clean=0)[0], shift


def _line_maximum(slope: Callable[[float], float], rise: float) -> float:
    """Return a step of at most 1 at which a falling slope, ``rise`` at 0, has all but vanished."""
    low, high, fall, enough = 0.0, 1.0, slope(1.0), 0.1 * rise
    if fall >= -enough:
        return 1.0
    for _ in range(30 if rise > 0 else 0):
        length = low + min(max(rise / (rise - fall), 0.1), 0.9) * (high - low)
        value = slope(length)
        if abs(value) <= enough:
            return length
        if value > 0:
            low, rise = length, value
        else:
            high, fall = length, value
    return low
