"""Ridge regression, and elastic nets with more active variables than samples."""

import numpy as np
from scipy.linalg import orth

from ..._types import Floats
from ..design import Design
from ..dual_newton import DualNewton


class DenseNet:
    """The problem with its unpenalised columns projected out, and an even ridge on the others."""

    def __init__(self, design: Design, weights: Floats, positive: bool) -> None:
        self.design = design
        self.free = weights == 0
        self.roots = np.sqrt(np.where(self.free, 1.0, weights))
        self.columns = np.divide(design.X.T, self.roots[:, None], order="C")
        self.basis = np.zeros((design.n_samples, 0))
        if self.free.any():
            self.free_norms = np.where(design.norms > 0, design.norms, 1.0)[self.free]
            self.basis = orth(design.X[:, self.free] / self.free_norms)
            self.columns = self._project(self.columns) * ~self.free[:, None]
        self.newton = DualNewton(self.columns, positive)

    def ridge(self, targets: Floats, l2: Floats) -> tuple[Floats, Floats]:
        """Return coefficients and relative gaps without an l1 term, from one decomposition."""
        X, Y = self.columns.T, self._project(targets)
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
        return self._restore(coef, targets), np.sum(gradient**2 / ridge, axis=1) / energies

    def solve(
        self, target: Floats, l1: float, l2: float, start: Floats
    ) -> tuple[Floats, float, int]:
        """Return coefficients, relative gap and steps."""
        y, n, at_zero = self._project(target), len(target), float(target @ target) / 2
        residual = y - self.newton.predict(start * self.roots)
        softness, threshold = 1 / (n * l2), n * l1 * self.roots
        point = self.newton.maximise(y, 1.0, softness, threshold, residual, 1e-20 * at_zero)
        return self._restore(softness * point.shrunk, target), point.gap / at_zero, point.steps

    def _project(self, rows: Floats) -> Floats:
        return rows - rows @ self.basis @ self.basis.T

    def _restore(self, coef: Floats, targets: Floats) -> Floats:
        coef /= self.roots
        if self.free.any():
            X = self.design.X
            residuals = targets - coef @ X.T
            fit = np.linalg.lstsq(X[:, self.free] / self.free_norms, residuals.T)[0]
            coef[..., self.free] = fit.T / self.free_norms
        return coef
