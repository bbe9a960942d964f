"""Elastic nets with more active variables than samples, solved through their dual."""

import numpy as np
from scipy.linalg import blas, lapack, orth

from .._types import Floats
from .design import Design

_MAX_STEPS = 500


class DenseNet:
    """The problem with its unpenalised columns projected out, so that it is strongly convex."""

    def __init__(self, design: Design, weights: Floats, positive: bool) -> None:
        self.design, self.positive = design, positive
        self.free = weights == 0
        self.weights = np.where(self.free, 1.0, weights)
        self.basis = np.zeros((design.n_samples, 0))
        self.X = design.X
        if self.free.any():
            self.free_norms = np.where(design.norms > 0, design.norms, 1.0)[self.free]
            self.basis = orth(design.X[:, self.free] / self.free_norms)
            self.X = self._project(design.X.T).T * ~self.free

    def ridge(self, targets: Floats, l2: Floats) -> tuple[Floats, Floats]:
        """Return coefficients and relative gaps without an l1 term, from one decomposition."""
        X, Y = self.X / np.sqrt(self.weights), self._project(targets)
        n, p = X.shape
        ridge = n * l2[:, None]
        values, vectors = np.linalg.eigh(X @ X.T if n < p else X.T @ X)
        inverse = 1 / (np.maximum(values, 0.0) + ridge)
        # Directions that only rounding error spans would be blown up by a tiny ridge.
        inverse[:, values <= np.finfo(float).eps * values[-1]] = 0.0
        if n < p:
            coef = (Y @ vectors * inverse) @ vectors.T @ X
        else:
            coef = (Y @ X @ vectors * inverse) @ vectors.T
        gradient = (Y - coef @ X.T) @ X - ridge * coef
        energies = np.maximum(np.sum(targets**2, axis=1), np.finfo(float).tiny)
        gap = np.sum(gradient**2 / ridge, axis=1) / energies
        return self._restore(coef / np.sqrt(self.weights), targets), gap

    def solve(
        self, target: Floats, l1: float, l2: float, start: Floats
    ) -> tuple[Floats, float, int]:
        """Return coefficients, relative gap and steps, by Newton's method on the residual."""
        X, y, n = self.X, self._project(target), len(target)
        threshold, softness = n * l1 * self.weights, 1 / (n * l2 * self.weights)
        residual = y - X @ start
        pull = residual @ X
        for step in range(1, _MAX_STEPS + 1):
            coef = softness * shrink(pull, threshold, self.positive)
            active = np.flatnonzero(coef)
            columns = X[:, active]
            mismatch = y - columns @ coef[active] - residual
            gap = mismatch @ mismatch / (target @ target)
            if gap < 1e-20 or step == _MAX_STEPS:
                break
            change = solve_shifted(columns * np.sqrt(softness[active]), 1.0, mismatch)
            pull_change = change @ X
            length = dual_step_length(
                pull, pull_change, threshold, softness, self.positive,
                change @ (y - residual), change @ change,
            )  # fmt: skip
            if length * np.linalg.norm(change) <= 1e-15 * np.linalg.norm(residual):
                break
            residual, pull = residual + length * change, pull + length * pull_change
        return self._restore(coef, target), gap, step

    def _project(self, rows: Floats) -> Floats:
        return rows - rows @ self.basis @ self.basis.T

    def _restore(self, coef: Floats, targets: Floats) -> Floats:
        if self.free.any():
            X = self.design.X
            residuals = targets - coef @ X.T
            fit = np.linalg.lstsq(X[:, self.free] / self.free_norms, residuals.T)[0]
            coef[..., self.free] = fit.T / self.free_norms
        return coef


def shrink(values: Floats, threshold: Floats | float, positive: bool = False) -> Floats:
    """Soft-threshold."""
    if positive:
        return np.maximum(values - threshold, 0.0)
    return values - np.minimum(np.maximum(values, -threshold), threshold)


def solve_shifted(columns: Floats, shift: float, right: Floats) -> Floats:
    """Solve ``(shift I + columns columns') x = right`` through the smaller of two systems."""
    n, k = columns.shape
    if k == 0:
        return right / shift
    gram = blas.dsyrk(1.0, columns.T, trans=int(k >= n), lower=1)
    diagonal = np.einsum("ii->i", gram)
    shift = max(shift, 1e-13 * diagonal.max())
    diagonal += shift
    if k >= n:
        return lapack.dposv(gram, right, lower=1, overwrite_a=1)[1]
    inner = lapack.dposv(gram, columns.T @ right, lower=1, overwrite_a=1)[1]
    return (right - columns @ inner) / shift


def dual_step_length(
    pull: Floats,
    change: Floats,
    threshold: Floats | float,
    softness: Floats | float,
    positive: bool,
    gain: float,
    curvature: float,
) -> float:
    """Return a step of at most 1 that all but maximises the dual along a line.

    Its slope, ``gain - t curvature - change' softness shrink(pull + t change)``, is piecewise linear.
    """
    weighted = softness * change

    def slope(length: float) -> float:
        return (
            gain
            - length * curvature
            - weighted @ shrink(pull + length * change, threshold, positive)
        )

    low, high, rise, fall = 0.0, 1.0, slope(0.0), slope(1.0)
    if rise <= 0:
        return 0.0
    if fall >= -0.1 * rise:
        return 1.0
    enough = 0.1 * rise
    for _ in range(30):
        share = min(max(rise / (rise - fall), 0.1), 0.9)
        length = low + share * (high - low)
        value = slope(length)
        if abs(value) <= enough:
            return length
        if value > 0:
            low, rise = length, value
        else:
            high, fall = length, value
    return low
