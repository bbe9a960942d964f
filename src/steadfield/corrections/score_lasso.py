"""The corrected lasso for any loss: the corrected score held within the l1 subdifferential.

A row's score is ``residual w + pull D b``. With both scalars frozen, that is the gradient of a
corrected least-squares problem, so each step is one call of the elastic net's solver.
"""

from dataclasses import dataclass

import numpy as np

from .._types import Floats, Ints
from ..error_models.moments import Moments, in_units, restrict, times
from ..solvers.design import Design
from ..solvers.lasso_family import elastic_net
from ..solvers.losses import Loss

_MOST_STEPS = 100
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
        return float(np.abs(self.gradient(self.empty())[:-1]).max())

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

    def gradient(self, fit: Floats) -> Floats:
        """The mean score of the coefficients, then of the intercept."""
        score = self.loss.score(self.y, *self._predictor(fit))
        error = in_units(self.moments.averaged(self.weights * score.pull), self.scale)
        residual = self.weights * score.residual / len(self.y)
        return np.append(
            residual @ self.X + times(fit[:-1], error), self.fit_intercept * residual.sum()
        )

    def solve(self, alpha: float, start: Floats, tolerance: float = 1e-8) -> Floats | None:
        """The root near ``start``, to within ``tolerance`` of ``alpha``; None if there is none."""
        fit, last, length = start.copy(), np.inf, 1.0
        for _ in range(_MOST_STEPS):
            gradient, active = self.gradient(fit), fit[:-1] != 0
            slack = np.abs(gradient[:-1] - alpha * np.sign(fit[:-1])) - alpha * ~active
            violation = max(slack.max(), abs(gradient[-1]) * np.abs(self.X[0]).mean())
            if violation <= tolerance * alpha:
                return fit
            length, last = length / 2 if violation > last else min(1.3 * length, 1.0), violation
            columns = np.flatnonzero(active | (slack > -0.05 * alpha))
            if length < 0.01 or (step := self._step(alpha, fit, columns)) is None:
                return None
            change = self.X[:, columns] @ step[columns] + step[-1]
            size = np.abs(change).max()
            fit += step if length == 1 and size <= 3 else step * min(length, 3 / size)
            if np.std(self.X[:, columns] @ fit[columns]) > _RUNAWAY:
                return None
        return None

    def path(self, alphas: Floats, tolerance: float) -> Floats:
        """The roots at decreasing penalties, for as long as there are any."""
        fits = [self.empty()]
        for alpha in alphas:
            if (fit := self.solve(alpha, fits[-1], tolerance)) is None:
                break
            fits.append(fit)
        return np.array(fits[1:]).reshape(-1, len(fits[0]))

    def _predictor(self, fit: Floats) -> tuple[Floats, Floats]:
        used = np.flatnonzero(fit[:-1])
        coef = fit[used] / self.scale[used]
        q = self.moments.take(used).row_products(coef) @ coef
        return self.X[:, used] @ fit[used] + fit[-1], np.broadcast_to(q, len(self.y))

    def _step(self, alpha: float, fit: Floats, columns: Ints) -> Floats | None:
        """To the solution of the least-squares problem whose gradient here is the score."""
        eta, q = self._predictor(fit)
        score, X = self.loss.score(self.y, eta, q), self.X[:, columns]
        curvature = self.weights * np.maximum(-score.residual_eta, 1e-10)
        root, residual = np.sqrt(curvature), self.weights * score.residual
        mean = curvature @ X / curvature.sum() * self.fit_intercept
        step = np.zeros(len(fit))
        if columns.size:
            X = (X - mean) * root[:, None]
            error = restrict(self.moments.averaged(self.weights * score.pull), columns)
            design = Design(X, in_units(error, self.scale[columns]))
            response = X @ fit[columns] + residual / np.maximum(root, 1e-100)
            solution = elastic_net(design, response, alpha, 1.0, start=fit[columns], warn=False)
            if not solution.converged:
                return None
            step[columns] = solution.coef - fit[columns]
        step[-1] = self.fit_intercept * residual.sum() / curvature.sum() - mean @ step[columns]
        return step
