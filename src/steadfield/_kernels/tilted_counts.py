"""Moments of the distribution that the Poisson conditional score conditions on."""

import math

import numpy as np

from .._types import Floats
from .jit import vector_kernel

# The most terms on each side of the mode, and one that no longer counts beside the mode's.
_MOST_TERMS, _NEGLIGIBLE = 100, 1e-15


@vector_kernel
def _mode(tilt: float, q: float) -> float:
    """Roughly solves ``log(k) + k q = tilt``. Newton's method on ``log(k)`` descends to it."""
    log_mode = min(tilt, math.log(max(tilt, 1.0) / max(q, 1e-300) + 1)) if tilt > 0 else tilt
    mode = math.exp(log_mode)
    for _ in range(12):
        step = (log_mode + q * mode - tilt) / (1 + q * mode)
        if mode < 1 or step * math.sqrt(mode) < 0.05:
            break
        log_mode -= step
        mode = math.exp(log_mode)
    return mode


@vector_kernel
def tilted_counts(tilts: Floats, qs: Floats) -> Floats:
    """Mean, variance and covariance with the square, if ``P(k) ~ exp(k tilt - k^2 q / 2) / k!``."""
    moments = np.empty((3, len(tilts)))
    for row in range(len(tilts)):
        tilt, q = tilts[row], qs[row]
        mode = _mode(tilt, q)
        centre, spread = np.floor(mode), 1 / math.sqrt(q + 1 / (mode + 1))
        # A sum over a wide bell is as good on a grid half a deviation apart as on every count.
        step = 1.0 if spread < 8 else np.floor(spread / 2)
        slope, decay = tilt - centre * q, math.exp(-q)
        total, first, second, third = 1.0, 0.0, 0.0, 0.0
        for side in (1.0, -1.0):
            term, ratio = 1.0, math.exp(min(side * slope - q / 2, 300.0))
            for place in range(1, _MOST_TERMS):
                offset = side * place * step
                if centre + offset < 0 or term < _NEGLIGIBLE:
                    break
                if step == 1:
                    term *= ratio / (centre + offset) if side > 0 else ratio * (centre + offset + 1)
                    ratio *= decay
                else:
                    factorials = math.lgamma(centre + offset + 1) - math.lgamma(centre + 1)
                    term = math.exp(min(offset * (slope - offset * q / 2) - factorials, 300.0))
                total, first = total + term, first + term * offset
                second, third = second + term * offset**2, third + term * offset**3
        shift, second, third = first / total, second / total, third / total
        variance = max(second - shift**2, 1e-12)
        moments[0, row], moments[1, row] = centre + shift, variance
        moments[2, row] = third - shift * second + 2 * centre * variance
    return moments
