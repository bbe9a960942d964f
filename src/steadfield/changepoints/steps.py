"""What the steps between neighbouring samples say of the noise, wherever the changes are."""

import math

import numpy as np

from .._types import Floats

_MEDIAN_SIZE = 0.6745  # of a standard normal value
_PLACES = np.arange(1024) * 0.6180339887498949 % 1
SMOOTH = 2.3  # AR(1) noise and a random walk stay at or below 2


def sampled_steps(signal: Floats, lag: int = 1, order: int = 1) -> Floats:
    """First or second differences; of a long signal, at places that no period lines up with."""
    count = signal.shape[-1] - lag * order
    places = np.arange(count) if count <= len(_PLACES) else (_PLACES * count).astype(np.intp)
    middle = signal.take(places + lag, axis=-1)
    steps = middle - signal.take(places, axis=-1)
    return steps if order == 1 else signal.take(places + 2 * lag, axis=-1) - middle - steps


def typical_step(row: Floats, lag: int = 1, order: int = 1) -> float:
    """The median size of the differences."""
    sizes = np.abs(sampled_steps(row, lag, order))
    sizes.sort()
    return float(sizes[len(sizes) // 2])


def white_deviation(row: Floats) -> tuple[float, float]:
    """The noise's deviation if it were white, and the least that it may be taken to be.

    Second differences ignore a trend, and first ones are spoilt by fewer changes.
    """
    resolution = 1e-15 * max(len(row), 1000)  # of cumulative sums of values up to one
    first = typical_step(row)
    typical = min(first / math.sqrt(2), typical_step(row, order=2) / math.sqrt(6))
    deviation = typical / _MEDIAN_SIZE
    if first > resolution:
        return max(deviation, resolution), max(deviation / 2, resolution)
    # Coarsely rounded data mostly stand still, but are uncertain by half a rounding step.
    steps = np.abs(np.diff(row))
    steps = steps[steps > resolution]
    least = float(np.quantile(steps, 0.25)) / 2 if len(steps) else resolution
    return least, least


def is_smooth(row: Floats, limit: float = SMOOTH) -> bool:
    """Whether differences over two samples have ``limit`` times the variance of those over one.

    The ratio is 1 + rho for AR(1) noise, and 4 or more for a curve with no visible noise.
    """
    return len(row) >= 8 and all(
        typical_step(row, 2, order) ** 2 > limit * typical_step(row, 1, order) ** 2 > 1e-24
        for order in (1, 2)
    )
