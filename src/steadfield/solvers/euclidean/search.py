"""The global minimum of ``|y - Xb| + alpha sqrt(|b|_1 |b|_2)``, for ``y`` of unit length.

The penalty is the least, over ``t``, of ``alpha (t |b|_1 + |b|_2 / t) / 2``, and for a fixed ``t``
the problem is convex. Any dual vector bounds its minimum from below for every ``t`` at once. The
bound of a local minimum often proves it global; if not, it shows which ``t`` remain to be tried.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._types import Bools, Floats
from ..dual_newton import DualNewton, DualPoint, shrink

# No other local minimum is lower than the one returned by more than this.
GLOBAL_TOLERANCE = 1e-4
# The residual is smoothed below this length, which costs at most a quarter of it in objective.
_LEAST_NOISE = 1e-8
_MAX_STEPS = 100
_GRID = 512
_FLAT = 1e-3  # errors in the optimality conditions below this mark the floor of a valley


@dataclass(frozen=True)
class Minimum:
    """A local minimum. ``gap`` is the duality gap at its own ``t``, and ``pull`` is ``X' dual``."""

    coef: Floats
    misfit: float
    value: float
    gap: float
    dual: Floats
    pull: Floats
    steps: int


def dual_norm(pull: Floats) -> tuple[float, float]:
    """Return the largest ``pull' b / sqrt(|b|_1 |b|_2)``, and the soft threshold that gives ``b``.

    It is the maximum of ``2 sqrt(threshold |shrink(pull, threshold)|)``, found piece by piece.
    """
    sizes, count, sums, squares = _pieces(pull)
    root = np.sqrt(np.maximum(9 * sums**2 - 8 * count * squares, 0.0))
    thresholds = np.minimum(np.maximum((3 * sums - root) / (4 * count), sizes[1:]), sizes[:-1])
    heights = thresholds**2 * (squares - thresholds * (2 * sums - count * thresholds))
    best = heights.argmax()
    return 2 * max(heights[best], 0.0) ** 0.25, thresholds[best]


class PEDSearch:
    """The problem of one target. ``largest`` is the least penalty that gives zero."""

    def __init__(self, newton: DualNewton, y: Floats) -> None:
        self.newton, self.y, self.correlations = newton, y, newton.columns @ y
        self.largest, threshold = dual_norm(self.correlations)
        self._first_ray = shrink(self.correlations, threshold)
        self._zero = Minimum(0 * self.correlations, 1.0, 1.0, 0.0, y, self.correlations, 0)

    def local_minimum(self, alpha: float, start: Floats | None, tolerance: float) -> Minimum:
        """Descend from ``start``, or from the first direction to leave zero if that is better."""
        if self.largest * (1 - 1e-10) <= alpha:
            return self._zero
        rays = [self._first_ray] + ([] if start is None else [start])
        return self._descend(alpha, None, rays, tolerance)

    def global_minimum(self, alpha: float, start: Floats | None, tolerance: float) -> Minimum:
        """Try each ``t`` at which the bounds so far leave room for a lower minimum."""
        best = self.local_minimum(alpha, start, tolerance)
        if best is self._zero:
            return best
        grid = np.geomspace(len(best.coef) ** -0.25, 1, _GRID)
        bounds = np.maximum(self._bounds(self._zero, alpha, grid), self._bounds(best, alpha, grid))
        steps = best.steps
        tried: dict[int, Floats] = {}
        while best.value - bounds.min() > GLOBAL_TOLERANCE * best.value:
            place = int(bounds.argmin())
            rays = [shrink(self.correlations, alpha * grid[place] / 2), best.coef]
            if tried:
                rays.append(tried[min(tried, key=lambda other: abs(other - place))])
            found = [self._descend(alpha, grid[place], rays, GLOBAL_TOLERANCE * best.value / 4)]
            if found[0].value < best.value:
                found.append(self._descend(alpha, None, [found[0].coef], tolerance))
                best = min(best, found[1], key=lambda minimum: minimum.value)
            for minimum in found:
                bounds = np.maximum(bounds, self._bounds(minimum, alpha, grid))
                steps += minimum.steps
            bounds[place], tried[place] = np.inf, found[0].coef
        return replace(best, steps=steps)

    def _bounds(self, minimum: Minimum, alpha: float, grid: Floats) -> Floats:
        """The dual objective at each ``t``, once the dual vector is shrunk to be feasible."""
        excess = np.maximum(np.linalg.norm(minimum.dual), _gauges(minimum.pull, grid) / alpha)
        return self.y @ minimum.dual / excess

    def _best_multiple(
        self, alpha: float, t: float | None, ray: Floats
    ) -> tuple[float, Floats, Floats]:
        """The objective, coefficients and residual of the best multiple of ``ray``."""
        y, fit, penalty = self.y, self.newton.predict(ray), alpha * _penalty(ray, t)
        if y @ fit <= penalty:
            return 1.0, 0 * ray, y
        length = np.sqrt(fit @ fit)
        cosine, price = y @ fit / length, penalty / length
        multiple = (
            cosine - price * np.sqrt(np.maximum(1 - cosine**2, 0.0) / (1 - price**2))
        ) / length
        residual = y - multiple * fit
        return float(np.linalg.norm(residual) + multiple * penalty), multiple * ray, residual

    def _descend(
        self, alpha: float, t: float | None, rays: list[Floats], tolerance: float
    ) -> Minimum:
        """Find a local minimum, with ``t`` fixed or free, from the best multiple of any ray.

        Writing each norm as the least of a quadratic leaves an elastic net with three parameters:
        noise, softness and threshold. Newton's method minimises over their logarithms.
        """
        starts = (self._best_multiple(alpha, t, ray) for ray in rays)
        _, coef, residual = min(starts, key=lambda start: start[0])
        if not coef.any():
            return self._zero
        y, length = self.y, np.sqrt(coef @ coef)
        threshold = alpha * (np.sqrt(length / np.abs(coef).sum()) if t is None else t) / 2
        # From a start that interpolates, the dual is found by lowering the noise in stages.
        noise = max(float(np.linalg.norm(residual)), 1e-2)
        parameters = np.array([noise, 4 * threshold * length / alpha**2, threshold])
        dual, step, dual_step = residual / noise, np.zeros(3), np.zeros(len(y))
        ceiling, accuracy, steps, minimum = np.inf, 1e-4, 0, replace(self._zero, gap=1.0)
        for _ in range(_MAX_STEPS):
            noise, softness, threshold = trial = parameters * np.exp(step)
            point = self.newton.maximise(y, noise, softness, threshold, dual + dual_step, accuracy)
            steps += point.steps
            radius = alpha**2 / (4 * threshold)
            lengths = np.sqrt([point.dual @ point.dual, point.shrunk @ point.shrunk]) / [1, radius]
            smoothed = y @ point.dual + (1 - lengths**2) @ [noise, softness * radius**2] / 2
            if smoothed > ceiling or lengths[1] == 0:
                step, dual_step = step / 3, dual_step / 3
                if ceiling == np.inf:  # no step to shorten yet: the first solve was too rough
                    dual, accuracy = point.dual, accuracy / 100
                continue
            parameters, dual, ceiling = trial, point.dual, smoothed + point.gap + 1e-14
            coef, misfit = softness * point.shrunk, float(np.linalg.norm(y - softness * point.fit))
            gap = misfit + alpha * _penalty(coef, 2 * threshold / alpha) - y @ dual / lengths.max()
            minimum = Minimum(
                coef, misfit, misfit + alpha * _penalty(coef, None), gap, dual, point.pull, 0
            )
            # At the optimum |dual| = 1, |shrunk| = radius, and threshold |shrunk|_1 = radius^2.
            balance = radius / np.sqrt(threshold * np.abs(point.shrunk).sum())
            moving = np.array([noise > 1.001 * _LEAST_NOISE or lengths[0] > 1, True, t is None])
            errors = np.log([*lengths, balance]) * moving
            error = np.abs(errors).max()
            if gap <= tolerance and (t is not None or error <= 10 * tolerance):
                break
            step, dual_step = self._newton_step(point, parameters, radius, errors, moving)
            accuracy = max(1e-3 * min(error, 0.3) ** 4, 1e-26)
        return replace(minimum, gap=max(minimum.gap, 0.0), steps=steps)

    def _newton_step(
        self, point: DualPoint, parameters: Floats, radius: float, errors: Floats, moving: Bools
    ) -> tuple[Floats, Floats]:
        """A step in the logarithms of the ``moving`` parameters, and the dual's response to it."""
        noise, softness, threshold = parameters
        dual, shrunk, signs = point.dual, point.shrunk, np.sign(point.shrunk)
        dual_squares, l1, squares = dual @ dual, signs @ shrunk, shrunk @ shrunk
        directions = np.array([dual, point.fit, -self.newton.predict(signs)])
        responses = -point.solve(directions.T) * [noise, softness, softness * threshold]
        jacobian = directions @ responses / [[dual_squares], [squares], [2 * l1]]
        jacobian[1, 2] += 1 - threshold * l1 / squares
        jacobian[2, 2] += threshold * (signs @ signs) / (2 * l1) - 1.5
        jacobian = jacobian * (moving & moving[:, None]) - np.diag(1e-12 + ~moving)
        step = np.linalg.solve(jacobian, -errors)
        descent = np.expm1(2 * errors) * [
            noise,
            softness * radius**2,
            2 * softness * threshold * l1,
        ]
        if descent @ step < 0 and np.abs(errors).max() < _FLAT:
            # Plain descent would zigzag along this valley, so turn its curvature round instead.
            values, vectors = np.linalg.eig(jacobian)
            step = (vectors @ (np.linalg.solve(vectors, errors) / np.abs(values))).real
        if descent @ step < 0:  # the objective is not convex here
            step = errors / np.sqrt(np.abs(errors).max() or 1.0)
        step /= max(1.0, np.abs(step).max() / 2)
        step[0] = max(step[0], np.log(_LEAST_NOISE / noise))
        return step, responses @ step


def _penalty(coef: Floats, t: float | None) -> float:
    l1, l2 = np.abs(coef).sum(), np.sqrt(coef @ coef)
    return np.sqrt(l1 * l2) if t is None else (t * l1 + l2 / t) / 2


def _pieces(pull: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Sorted sizes ending in zero, and the count, sum and sum of squares of the leading ones."""
    sizes = np.append(np.sort(np.abs(pull))[::-1], 0.0)
    return sizes, np.arange(1.0, len(sizes)), sizes[:-1].cumsum(), (sizes[:-1] ** 2).cumsum()


def _gauges(pull: Floats, ts: Floats) -> Floats:
    """For each ``t``, the least ``alpha`` with ``|shrink(pull, alpha t / 2)| <= alpha / (2 t)``."""
    sizes, count, sums, squares = _pieces(pull)
    low = sizes[1:]
    with np.errstate(divide="ignore"):
        ratios = (squares - low * (2 * sums - count * low)) / low**2
    piece = np.searchsorted(ratios, ts**-4)
    count, sums, squares = count[piece], sums[piece], squares[piece]
    root = np.sqrt(np.maximum(sums**2 - (count - ts**-4) * squares, 0.0))
    return 2 * squares / (sums + root) / ts
