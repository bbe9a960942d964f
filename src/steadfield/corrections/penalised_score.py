"""A root of the penalised conditional score (Davies 2017, chapter 4), with exact zeros.

With ``r = y - Wb`` and ``q = b'Su b / sigma^2``, the score equation says that
``W'r / n + c Su b`` is a subgradient of the penalty, times ``1 + q`` for squared losses. For fixed
scalars that is a corrected elastic net, so we look for a fixed point of its three scalars: the
weight ``c`` of the correction, and the l1 and l2 penalties.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._types import Bools, Floats, Ints
from ..error_models.moments import restrict, times
from ..solvers.design import Design
from ..solvers.l1.net import elastic_net
from .ridge import CorrectedRidge

_TOLERANCE = 1e-10
_MAX_FITS = 80
_LARGEST_STEP = np.log(2)
_ENTERING = 30


@dataclass(frozen=True)
class PenalisedScore:
    """The equation for a centred design. With ``ratio``, ``covariance`` is ``Su / sigma^2``."""

    X: Floats
    covariance: Floats
    penalty: str
    l1_ratio: float
    ratio: bool

    def root(self, y: Floats, alpha: float, naive: Floats) -> Floats | None:
        """Coefficients that solve the equation with a positive noise variance, if any are found."""
        scalars = self.first_scalars(y, alpha, naive)
        free = scalars > 0
        coef, point, step = naive, np.log(scalars[free]), np.zeros(free.sum())
        points: list[Floats] = []
        misses: list[Floats] = []
        for _ in range(_MAX_FITS):
            scalars[free] = np.exp(point + step)
            weight, l1, l2 = scalars
            if (fit := self.fit(y, weight, l1, l2, coef)) is None:
                if not points:  # still looking for a first point: penalise more
                    step[1:] += _LARGEST_STEP
                    continue
                # Try the plain step instead of the extrapolated one, then ever less of it.
                step = _limited(misses[-1]) if len(points) > 1 else step / 2
                del points[:-1], misses[:-1]
                if np.abs(step).max() < 0.01 * min(np.abs(misses[-1]).max(), 1):
                    return None
                continue
            coef, point = fit, point + step
            if self.penalty == "ped" and not coef.any():
                return None
            miss = np.log(self._next(y, alpha, coef, scalars)[free]) - point
            if np.abs(miss).max() < _TOLERANCE:
                return coef if self.noise_variance(y, coef) > 0 else None
            points, misses = [*points[-len(point) :], point], [*misses[-len(point) :], miss]
            step = _limited(_anderson_step(np.array(points), np.array(misses)))
        return None

    def take(self, columns: Ints) -> "PenalisedScore":
        """The equation for some columns alone."""
        return replace(self, X=self.X[:, columns], covariance=restrict(self.covariance, columns))

    def noise_variance(self, y: Floats, coef: Floats) -> float:
        """The root of the score for ``sigma^2`` at these coefficients."""
        mean_square, error = self._spreads(y, coef)
        return mean_square / (1 + error) if self.ratio else mean_square - error

    def _penalties(self, y: Floats, alpha: float, coef: Floats) -> tuple[float, float]:
        """The l1 and l2 penalties of the elastic net that stands in for ours, before ``1 + q``."""
        if self.penalty not in ("sqrt_lasso", "ped"):
            return alpha * self.l1_ratio, alpha * (1 - self.l1_ratio)
        size = alpha * np.sqrt(self._spreads(y, coef)[0])
        if self.penalty == "sqrt_lasso":
            return size, 0.0
        length = np.linalg.norm(coef)
        t = np.sqrt(length / np.abs(coef).sum())
        return size * t / 2, size / (2 * t * length)

    def fit(self, y: Floats, weight: float, l1: float, l2: float, start: Floats) -> Floats | None:
        """The corrected elastic net near ``start``, solved on the few columns that can matter."""
        if not l1:
            return self._ridge.solve(y, l2, weight)
        coef, working = start, np.flatnonzero(start)
        while True:
            if working.size:
                design = Design(self.X[:, working], weight * restrict(self.covariance, working))
                fit = elastic_net(
                    design, y, l1 + l2, l1 / (l1 + l2), start=coef[working], warn=False
                )
                if not fit.converged:
                    return None
                coef = np.zeros(len(start))
                coef[working] = fit.coef
            force = (y - self.X[:, working] @ coef[working]) @ self.X / len(y)
            if self.covariance.ndim == 2:
                force += weight * coef[working] @ self.covariance[working]
            outside = np.flatnonzero((np.abs(force) > l1 * (1 + 1e-7)) & (coef == 0) & self._usable)
            if np.isin(outside, working).any():  # it would enter, but its curvature is negative
                return None
            if not outside.size:
                return coef
            room = max(_ENTERING, len(working))
            working = np.append(working, outside[np.argsort(-np.abs(force[outside]))[:room]])

    @cached_property
    def _ridge(self) -> CorrectedRidge:
        return CorrectedRidge(self.X, self.covariance)

    @cached_property
    def _usable(self) -> Bools:
        """Columns that are not all error."""
        return Design(self.X, None if self.ratio else self.covariance).diagonal > 0

    def _spreads(self, y: Floats, coef: Floats) -> tuple[float, float]:
        """The mean squared residual, and ``b'Su b``."""
        used = np.flatnonzero(coef)
        X, covariance = self.X, self.covariance
        if 4 * len(used) < len(coef):
            X, covariance, coef = X[:, used], restrict(covariance, used), coef[used]
        return float(np.mean(np.square(y - X @ coef))), float(times(coef, covariance) @ coef)

    def first_scalars(self, y: Floats, alpha: float, naive: Floats) -> Floats:
        """The weight of the correction and the two penalties, as the naive fit has them."""
        weight = self.noise_variance(y, naive) if self.ratio else 1.0
        return np.array([weight, *self._penalties(y, alpha, naive)])

    def _next(self, y: Floats, alpha: float, coef: Floats, scalars: Floats) -> Floats:
        """The scalars that ``coef`` implies, in forms that stay positive far from the root."""
        mean_square, error = self._spreads(y, coef)
        pull = scalars[1] * np.abs(coef).sum() + scalars[2] * (coef @ coef)
        weight = (mean_square + pull) / (1 + error if self.ratio else mean_square)
        penalties = np.array(self._penalties(y, alpha, coef))
        if self.penalty not in ("sqrt_lasso", "ped"):
            penalties += penalties * error if self.ratio else scalars[1:] * error / mean_square
        return np.append(weight, penalties)


def _anderson_step(points: Floats, misses: Floats) -> Floats:
    """Extrapolate the iteration from its last few points, unless that would turn it back."""
    if len(points) == 1:
        return misses[0]
    moves, changes = np.diff(points, axis=0), np.diff(misses, axis=0)
    step = misses[-1] - np.linalg.lstsq(changes.T, misses[-1], rcond=1e-8)[0] @ (moves + changes)
    return step if step @ misses[-1] > 0 else misses[-1]


def _limited(step: Floats) -> Floats:
    return step / max(np.abs(step).max() / _LARGEST_STEP, 1)
