"""Channels made fit for least squares: outliers tamed, and noisy stretches weighted down."""

from dataclasses import dataclass

import numpy as np

from .._types import Bools, Floats
from .outliers import clip_tails, without_spikes
from .spread import local_deviation
from .steps import is_smooth, white_deviation


@dataclass(frozen=True)
class Cleaned:
    """(channels, samples) and their weights; then, for each channel, what is known of its noise.

    ``white`` is the variance of white noise with such steps. ``least`` and ``floor`` bound the
    long-run variance and that of the innovations. A ``smooth`` signal has no visible noise.
    """

    values: Floats
    weights: Floats | None
    observed: Bools | None
    white: Floats
    least: Floats
    floor: Floats
    even: list[bool]
    heavy: list[bool]
    smooth: bool

    def channel(self, index: int) -> "Cleaned":
        one = slice(index, index + 1)
        return Cleaned(
            self.values[one],
            None if self.weights is None else self.weights[one],
            None if self.observed is None else self.observed[one],
            self.white[one],
            self.least[one],
            self.floor[one],
            self.even[one],
            self.heavy[one],
            self.smooth,
        )


def mostly_smooth(signal: Floats, observed: Bools | None, limit: float) -> bool:
    rows = signal if observed is None else map(np.compress, observed, signal)
    return 2 * sum(is_smooth(row, limit) for row in rows) > len(signal)


def clean(signal: Floats, observed: Bools | None, smooth: bool, weigh: bool) -> Cleaned:
    """Look at each channel's observed samples, wherever its changes may be."""
    values, even, heavy = signal.copy(), [], []
    weights = None if observed is None else observed.astype(float)
    white, least, floor = np.empty((3, len(signal)))
    for channel in range(len(signal)):
        seen = slice(None) if observed is None else observed[channel]
        row = values[channel, seen]
        deviation, bound = white_deviation(row)
        scale = local_deviation(row, len(signal)) if weigh and not smooth else None
        even.append(scale is None)
        if scale is None:
            scale = np.array([deviation])
        else:
            deviation = float(np.sqrt(np.mean(scale**2)))
            bound = deviation / 2
            weights = np.ones(signal.shape) if weights is None else weights
            weights[channel, seen] = (deviation / scale) ** 2
        despiked, is_heavy = without_spikes(row, scale)
        heavy.append(is_heavy)
        floor[channel] = (1e-3 * bound) ** 2
        if is_heavy:
            # Cutting out every large value would leave a noise of almost nothing.
            deviation = max(deviation * clip_tails(row, scale), bound)
            floor[channel] = deviation**2
        else:
            row = despiked
        values[channel, seen], white[channel], least[channel] = row, deviation**2, bound**2
    return Cleaned(values, weights, observed, white, least, floor, even, heavy, smooth)


def without_lone_outliers(signal: Floats, observed: Bools | None) -> Floats:
    values = signal.copy()
    for channel in range(len(signal)):
        seen = slice(None) if observed is None else observed[channel]
        row = values[channel, seen]
        values[channel, seen] = without_spikes(row, np.array([white_deviation(row)[0]]))[0]
    return values
