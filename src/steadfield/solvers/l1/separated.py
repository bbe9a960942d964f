"""One elastic net on long, well-separated columns, where sweeps cost less than a Gram matrix."""

import numpy as np

from ..._kernels.active_set import relative_gap
from ..._kernels.coordinates import residual_correlations, sweep_coordinates
from ..._kernels.gather import gather_columns
from ..._types import Floats, Ints, Singles
from ..design import Design
from ..results import TOLERANCE

FEWEST_SAMPLES = 500
# The likeliest columns count as well separated if no eigenvalue of their correlations is larger.
_PROBES, _LARGEST_EIGENVALUE = 16, 2.5
# A column is taken on if its gradient is this share of its penalty.
_NEAR = 0.7
_ENTRANTS, _MAX_ROUNDS, _MAX_SWEEPS = 512, 8, 40
# Of the target's length: a step that is negligible, and a change of the residual that single
# precision follows with negligible error.
_ROUNDING, _SMALL_CHANGE = 1e-11, 1e-4


class SeparatedNet:
    """The problem of `Engine` for a target ``y``, scaled so that it and the columns have length 1.

    Attributes
    ----------
    coef : ndarray of shape (features,)
        In those units.
    """

    def __init__(
        self, design: Design, y: Floats, l1: Floats, l2: Floats, positive: bool, gradient: Floats
    ) -> None:
        self.X, self.y, self.positive = design.X, y, positive
        self.length, root = np.linalg.norm(y), np.sqrt(len(y))
        self.inverses = 1 / np.where(design.norms > 0, root * design.norms, np.inf)
        self.l1 = len(y) * l1 * self.inverses / self.length
        self.l2 = len(y) * l2 * self.inverses**2
        self.correlations = len(y) * gradient * self.inverses / self.length
        self.coef, self.sweeps = np.zeros(len(l1)), 0
        self.members, self.rows = np.arange(0), np.empty((0, len(y)), np.float32)

    def solve(self) -> tuple[Floats, float] | None:
        """Return the coefficients and their relative gap, or None if sweeps do not suit."""
        gradient, outside = self.correlations.copy(), self.inverses > 0
        probes = self._rounded(self._likeliest(gradient, outside, _PROBES))
        if not len(probes) or np.linalg.eigvalsh(probes @ probes.T)[-1] > _LARGEST_EIGENVALUE:
            return None
        for _ in range(_MAX_ROUNDS):
            if (self._force(gradient) + _SMALL_CHANGE > self.l1)[outside].any():
                self._hold(self._likeliest(gradient, outside, max(_ENTRANTS, len(self.members))))
                outside[self.members] = False
            if (shift := self._sweep(gradient)) is None:
                return None
            coef, change = self.coef * self.inverses * self.length, np.linalg.norm(shift)
            if (
                change < _SMALL_CHANGE
                and (self._force(gradient) + change <= self.l1)[outside].all()
            ):
                gradient[self.members] += self.rows @ shift
                gap = relative_gap(
                    self.coef, gradient - self.l2 * self.coef, self.correlations, 1.0, 1.0,
                    self.l1, np.ones(len(coef)), self.positive,
                )  # fmt: skip
                if gap <= TOLERANCE:
                    return (coef, gap) if self._is_unique() else None
            residual_correlations(self.X, self.y, coef, gradient)
            gradient *= self.inverses / self.length
        return None

    def _force(self, gradient: Floats) -> Floats:
        return gradient if self.positive else np.abs(gradient)

    def _likeliest(self, gradient: Floats, outside: np.ndarray, most: int) -> Ints:
        excess = self._force(gradient) + _SMALL_CHANGE - _NEAR * self.l1
        near = np.flatnonzero(outside & (excess > 0))
        if outside.sum() <= min(most, 2 * len(near)):  # the rest cost less than another round
            return np.flatnonzero(outside)
        if len(near) <= most:
            return near
        return np.sort(near[np.argpartition(-excess[near], most)[:most]])

    def _rounded(self, features: Ints, after: int = 0) -> Singles:
        """These columns as rows, following ``after`` rows that are left to be filled."""
        rows = np.empty((after + len(features), len(self.y)), np.float32)
        gather_columns(self.X, features, self.inverses[features], rows[after:])
        return rows

    def _hold(self, features: Ints) -> None:
        rows = self._rounded(features, len(self.members))
        rows[: len(self.members)] = self.rows
        self.members, self.rows = np.concatenate([self.members, features]), rows

    def _sweep(self, gradient: Floats) -> Singles | None:
        """Solve on the members. Returns the change of the residual, or None if that is slow."""
        members, shift = self.members, np.zeros(len(self.y), np.float32)
        coef = self.coef[members]
        sweeps = sweep_coordinates(
            self.rows, gradient[members], self.l1[members], self.l2[members], self.positive, coef,
            shift, _ROUNDING, _MAX_SWEEPS,
        )  # fmt: skip
        self.coef[members], self.sweeps = coef, self.sweeps + sweeps
        return shift if sweeps else None

    def _is_unique(self) -> bool:
        """Whether the active columns are independent: then sweeps recover any mixture of them."""
        active = self.coef[self.members] != 0
        if self.l2[self.members][active].all():
            return True
        mixture = (2 + np.cos(np.arange(len(active)) ** 2.0)) * active
        shift, zeros = -(mixture.astype(np.float32) @ self.rows), np.zeros(len(active))
        barred = np.where(active, 0.0, np.inf)
        sweep_coordinates(self.rows, zeros, barred, zeros, False, mixture, shift, 0.05, _MAX_SWEEPS)
        return bool(np.abs(mixture).max() < 0.1)
