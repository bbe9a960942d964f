"""The corrected lasso for any loss: the corrected score held within the l1 subdifferential.

A row's score is ``residual w + pull D b``. With both scalars frozen, that is the gradient of a
corrected least-squares problem, so each step is one call of the elastic net's solver.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from .._types import Floats, Ints
from ..error_models.moments import Moments, in_units, restrict, times
from ..solvers.design import Design
from ..solvers.l1.net import elastic_net
from ..solvers.losses import Loss, Score

# A step changes no row's linear predictor by more than this.
_MOST_STEPS, _LONGEST_STEP = 100, 3.0
# No sound fit has a linear predictor this far from its mean, in root mean square.
_RUNAWAY = 12.0


@dataclass(frozen=True)
class ScoreLasso:
    """One target. ``X`` is the design of ``moments``, less any means and divided by ``scale``."""

    X: Floats
    y: Floats
    loss: Loss
    weights: Floats
    moments: Moments
    scale: Floats
    fit_intercept: bool

    def empty(self) -> Floats:
        """The fit with no columns: the coefficients, then the intercept."""
        level = self.loss.link(float(np.mean(self.weights * self.y))) if self.fit_intercept else 0.0
        return np.append(np.zeros(self.X.shape[1]), level)

    def largest_alpha(self) -> float:
        """The smallest penalty at which no column enters."""
        fit = self.empty()
        gradient = self._gradient(fit, self.loss.score(self.y, *self._predictor(fit)))[0]
        return float(np.abs(gradient[:-1]).max())

    def of_rows(self, rows: Ints) -> "ScoreLasso":
        """The problem on some rows."""
        weights, moments = (
            self.weights[rows] / self.weights[rows].mean(),
            self.moments.of_rows(rows),
        )
        return ScoreLasso(
            self.X[rows], self.y[rows], self.loss, weights, moments, self.scale, self.fit_intercept
        )

    def held_out_loss(self, fit: Floats) -> float:
        """An estimate of the mean deviance on true inputs."""
        eta, q = self._predictor(fit)
        return float(np.mean(self.weights * self.loss.corrected_deviance(self.y, eta, q)))

    def solve(self, alpha: float, start: Floats, tolerance: float = 1e-8) -> Floats | None:
        """The root near ``start``, to within ``tolerance`` of ``alpha``; None if there is none."""
        fit, last, length = start.copy(), np.inf, 1.0
        for _ in range(_MOST_STEPS):
            eta, q = self._predictor(fit)
            if eta.std() > _RUNAWAY:
                return None
            score, active = self.loss.score(self.y, eta, q), fit[:-1] != 0
            gradient, error = self._gradient(fit, score)
            slack = np.abs(gradient[:-1] - alpha * np.sign(fit[:-1])) - alpha * ~active
            violation = max(slack.max(), abs(gradient[-1]) * np.abs(self.X[0]).mean())
            if violation <= tolerance * alpha:
                return fit
            length, last = length / 2 if violation > last else min(1.3 * length, 1.0), violation
            columns = np.flatnonzero(active | (slack > -0.05 * alpha))
            step = self._step(alpha, fit, columns, score, gradient, restrict(error, columns))
            if length < 0.01 or step is None:
                return None
            fit += step * min(length, _LONGEST_STEP / max(np.abs(self._linear(step)).max(), 1e-300))
        return None

    def follow(self, alpha: float, fits: list[Floats], tolerance: float) -> bool:
        """Append the root at the next of some evenly spaced penalties, if there is one."""
        start = fits[-1]
        if len(fits) > 2:  # go on in a straight line, but change no sign
            start = start + 0.85 * (start - fits[-2])
            start[:-1] *= start[:-1] * fits[-1][:-1] > 0
        if (fit := self.solve(alpha, start, tolerance)) is not None:
            fits.append(fit)
        return fit is not None

    def _linear(self, fit: Floats) -> Floats:
        used = np.flatnonzero(fit[:-1])
        if 10 * len(used) > len(fit):
            return self.X @ fit[:-1] + fit[-1]
        return self.X[:, used] @ fit[used] + fit[-1]

    def _predictor(self, fit: Floats) -> tuple[Floats, Floats]:
        coef = fit[:-1] / self.scale
        return self._linear(fit), np.broadcast_to(
            self.moments.row_products(coef) @ coef, len(self.y)
        )

    def _gradient(self, fit: Floats, score: Score) -> tuple[Floats, Floats]:
        """The mean score, with the intercept's last, and the error covariance that is in it."""
        error = in_units(self.moments.averaged(self.weights * score.pull), self.scale)
        residual = self.weights * score.residual / len(self.y)
        slopes = residual @ self.X + times(fit[:-1], error)
        return np.append(slopes, self.fit_intercept * residual.sum()), error

    def _step(
        self,
        alpha: float,
        fit: Floats,
        columns: Ints,
        score: Score,
        gradient: Floats,
        error: Floats,
    ) -> Floats | None:
        """To the solution of the least-squares problem whose gradient here is the score."""
        curvature = self.weights * np.maximum(-score.residual_eta, 1e-10) / len(self.y)
        X, step = np.take(self.X, columns, axis=1), np.zeros(len(fit))
        mean = curvature @ X / curvature.sum() * self.fit_intercept
        if columns.size:
            X -= mean
            X *= np.sqrt(curvature)[:, None]
            gram, start = X.T @ X, fit[columns]
            gram.flat[:: len(gram) + 1] *= 1 + 1e-9
            # A square design with this Gram matrix keeps the solver's work free of the rows.
            root = np.linalg.cholesky(gram + 1e-300 * np.eye(len(gram)))
            plain = gradient[columns] - mean * gradient[-1] - times(start, error)
            response = root.T @ start + solve_triangular(
                root, plain, lower=True, check_finite=False
            )
            size = np.sqrt(len(gram))
            design = Design(np.ascontiguousarray(size * root.T), error)
            solution = elastic_net(design, size * response, alpha, 1.0, start=start, warn=False)
            if not solution.converged:
                return None
            step[columns] = solution.coef - start
        step[-1] = gradient[-1] / curvature.sum() - mean @ step[columns]
        return step
