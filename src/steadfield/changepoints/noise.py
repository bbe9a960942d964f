"""The noise of a (channels, samples) signal whose level may change."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.partition import autocovariance, remove_spikes
from .._types import Bools, Floats, Ints

_MEDIAN_STEP = 0.6745 * np.sqrt(2)  # of white noise with unit variance
_MAX_ORDER = 8
_SPIKE = 4.0  # noise deviations from the running median


def sampled_steps(signal: Floats, lag: int = 1, most: int = 2048) -> Floats:
    """Differences at ``lag``; of a long signal, at places that no periodic signal lines up with."""
    count = signal.shape[1] - lag
    if count <= most:
        return signal[:, lag:] - signal[:, :-lag]
    places = (np.arange(most) * 0.6180339887498949 % 1 * count).astype(np.intp)
    return signal.take(places + lag, axis=1) - signal.take(places, axis=1)


def _median(values: Floats) -> Floats:
    middle = values.shape[-1] // 2
    return np.partition(values, middle)[..., middle]


def step_scales(signal: Floats) -> tuple[Floats, Floats]:
    """Each channel's deviation if its noise were white, and the least that it may be taken to be.

    Coarsely rounded data have a median step of zero, but are uncertain by half a rounding step.
    """
    steps = np.abs(sampled_steps(signal))
    typical = _median(steps)
    least = typical / 2
    for channel in np.flatnonzero(typical == 0):
        every = np.abs(np.diff(signal[channel]))
        least[channel] = _median(every[every > 0]) / 2 if every.any() else 1.0
    # Cumulative sums of values up to one resolve nothing finer.
    least = np.maximum(least, 4 * np.finfo(float).eps * signal.shape[1])
    return np.maximum(typical / _MEDIAN_STEP, least), least


def remove_outliers(signal: Floats, scales: Floats) -> None:
    """Replace lone outliers, and pairs too in a channel where lone ones are common."""
    for row, limit in zip(signal, _SPIKE * scales, strict=True):
        if remove_spikes(row, limit) > 1 + len(row) / 500:
            from scipy.ndimage import median_filter

            medians = median_filter(row, 5, mode="mirror")
            np.copyto(row, medians, where=np.abs(row - medians) > limit)


def smoothness(signal: Floats) -> Floats:
    """The variance of two steps over that of one: 1 + rho for AR(1) noise, 4 for a smooth curve."""
    one, two = (_median(np.abs(sampled_steps(signal, lag))) for lag in (1, 2))
    return np.divide(two, one, out=np.ones_like(one), where=one > 0) ** 2


@dataclass(frozen=True)
class Threshold:
    """Laurent and Massart's bound on a sum of squares of correlated, standardised channels."""

    trace: float
    frobenius: float
    largest: float

    @classmethod
    def of(cls, signal: Floats, scales: Floats) -> "Threshold":
        """Judge the channels' correlation from their steps, clipped to leave out changes."""
        if len(signal) == 1:
            return cls(1.0, 1.0, 1.0)
        steps = np.clip(sampled_steps(signal) / scales[:, None], -4, 4)
        steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-300)
        gram = steps @ steps.T if len(steps) < steps.shape[1] else steps.T @ steps
        spectrum = np.linalg.eigvalsh(gram)
        return cls(len(signal), max(float(np.linalg.norm(spectrum)), 1.0), max(spectrum[-1], 1.0))

    def __call__(self, places: float) -> float:
        """The gain that noise exceeds at about one in ``places`` places, at most."""
        log = np.log(places)
        return self.trace + 2 * self.frobenius * np.sqrt(log) + 2 * self.largest * log


class NoiseFit(NamedTuple):
    """For each channel: the BIC of its residuals, their long-run deviation (sqrt(n) times that of
    a mean of n samples), and whether they remember more than AR(1) noise would."""

    score: Floats
    deviation: Floats
    long_memory: Bools


def autoregression(signal: Floats, points: Ints, least: Floats) -> NoiseFit:
    """Fit each channel's residuals from the segment means, with the order chosen by BIC."""
    channels, n = signal.shape
    orders = int(np.clip(n // 25, 1, _MAX_ORDER))
    products = np.zeros((channels, orders + 1))
    autocovariance(signal, points, np.empty(n), products)
    products[:, 0] = np.maximum(products[:, 0], n * (1e-3 * least) ** 2)
    # Levinson's recursion, for all channels at once.
    weights, innovation = np.zeros((channels, orders)), products[:, 0] / n
    scores, variances, totals = np.empty((3, orders, channels))
    for k in range(orders):
        explained = (weights[:, :k] * products[:, k:0:-1]).sum(axis=1)
        reflection = (products[:, k + 1] - explained) / (n * innovation)
        weights[:, :k] -= reflection[:, None] * weights[:, :k][:, ::-1]
        weights[:, k] = reflection
        innovation = innovation * np.maximum(1 - reflection**2, 1e-12)
        scores[k] = n * np.log(innovation) + k * np.log(n)
        variances[k], totals[k] = innovation, weights.sum(axis=1)
    best = scores.argmin(axis=0), np.arange(channels)
    # Each fitted mean takes a degree of freedom, and some of the autocorrelation, with it.
    share = (len(points) - 1) / n
    total = totals[best] + share * (1 + 3 * totals[best].clip(0))
    long_run = variances[best] / np.maximum(1 - total, 1 / n) ** 2
    variance = np.maximum(long_run, products[:, 0] / n) / max(1 - share, 1 / n)
    variance *= 1 + 10 / n  # an estimate from few samples is often too low
    long_memory = 1 - totals[best] < 0.8 * (1 - totals[0])
    return NoiseFit(scores[best], np.maximum(np.sqrt(variance), least), long_memory)
