"""The gain that a change must bring."""

import math
from typing import NamedTuple

import numpy as np

from .._types import Floats
from .steps import sampled_steps


class Threshold(NamedTuple):
    """Laurent and Massart's bound on a sum of squares of correlated, standardised channels."""

    trace: float
    frobenius: float
    largest: float

    @classmethod
    def independent(cls, channels: int) -> "Threshold":
        return cls(channels, math.sqrt(channels), 1.0)

    @classmethod
    def of(cls, signal: Floats, variance: Floats) -> "Threshold":
        """Judge the channels' correlation from their steps, clipped to leave out changes."""
        if len(signal) == 1:
            return cls.independent(1)
        steps = np.clip(sampled_steps(signal) / np.sqrt(variance)[:, None], -4, 4)
        steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-300)
        gram = steps @ steps.T if len(steps) < steps.shape[1] else steps.T @ steps
        spectrum = np.linalg.eigvalsh(gram)
        return cls(len(signal), max(float(np.linalg.norm(spectrum)), 1.0), max(spectrum[-1], 1.0))

    def __call__(self, places: float, sloped: bool = False) -> float:
        """The gain that noise exceeds at about one in ``places`` places, at most."""
        log, unknowns = math.log(places), 1 + sloped
        tail = self.frobenius * math.sqrt(unknowns * log) + self.largest * log
        return unknowns * self.trace + 2 * tail
