"""Intervals and p-values that include the doubt about which columns belong."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from .._types import Floats


@dataclass(frozen=True)
class Mixture:
    """For each coefficient, Student distributions, and a mass at zero that makes up the weights.

    Attributes
    ----------
    weights, centres, scales : (components, coefficients)
    freedoms : (coefficients,)
    """

    weights: Floats
    centres: Floats
    scales: Floats
    freedoms: Floats

    @property
    def at_zero(self) -> Floats:
        """The probability that each coefficient is zero."""
        return np.clip(1 - self.weights.sum(axis=0), 0, 1)

    def interval(self, alpha: float) -> Floats:
        """Equal-tailed intervals (coefficients, 2) of level ``1 - alpha``."""
        return np.column_stack([self._lower(alpha / 2, 1.0), 0 - self._lower(alpha / 2, -1.0)])

    def p_values(self) -> Floats:
        """The least ``alpha`` at which each interval leaves out zero."""
        zero = np.zeros(len(self.freedoms))
        tail = np.minimum(self._below(zero, 1.0), self._below(zero, -1.0))
        return np.minimum(2 * (tail + np.where(self.at_zero > 1e-12, self.at_zero, 0.0)), 1.0)

    def _below(self, values: Floats, sign: float) -> Floats:
        """The mass of the Student components of ``sign`` times the coefficient below the values."""
        t = (values - sign * self.centres) / np.maximum(self.scales, 1e-300)
        return np.sum(self.weights * stdtr(self.freedoms, t), axis=0)

    def _lower(self, tail: float, sign: float) -> Floats:
        below_zero = self._below(np.zeros(len(self.freedoms)), sign)
        wanted = np.where(below_zero >= tail, tail, tail - self.at_zero)
        # Bisection on an angle needs no bracket, however long the tails are.
        centre = np.sum(self.weights * sign * self.centres, axis=0) / self.weights.sum(axis=0)
        scale, angle = self.scales.max(axis=0), np.zeros(len(centre))
        for step in np.pi / 2 ** np.arange(2, 38):
            angle += np.where(
                self._below(centre + scale * np.tan(angle), sign) < wanted, step, -step
            )
        is_zero = (below_zero < tail) & (wanted <= below_zero)
        return np.where(is_zero, 0.0, centre + scale * np.tan(angle))
