"""Outliers and autocorrelation in one evenly sampled series."""

import numpy as np

from .._types import Floats, Ints
from .jit import kernel, vector_kernel


@kernel
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@vector_kernel
def replace_spikes(
    values: Floats, scale: Floats, low: float, high: float, out: Floats
) -> tuple[int, int]:
    """Copy five or more values, less those over ``high`` scales from the median of five.

    ``scale`` has one value, or one for each sample. Returns how many are over ``low`` and over
    ``high``. A sample that continues the line of one side is a corner, and stays.
    """
    n = len(values)
    for t in range(n - 4):
        a, b, d, e = values[t], values[t + 1], values[t + 3], values[t + 4]
        out[t + 2] = _median(values[t + 2], max(min(a, b), min(d, e)), min(max(a, b), max(d, e)))
    out[0] = out[1] = out[2]
    out[n - 1] = out[n - 2] = out[n - 3]
    large = larger = 0
    for t in range(n):
        value, median = values[t], out[t]
        size, unit = abs(value - median), scale[0 if len(scale) == 1 else t]
        out[t] = value
        if size > low * unit:
            before = abs(value - 2 * values[t - 1] + values[t - 2]) if t > 1 else size
            after = abs(value - 2 * values[t + 1] + values[t + 2]) if t < n - 2 else size
            if 3 * min(before, after) > size:
                large += 1
                if size > high * unit:
                    out[t], larger = median, larger + 1
    return large, larger


@vector_kernel
def whiten_flicker(values: Floats) -> None:
    """Half a difference, in place, which whitens 1/f noise: a pole and zero every two octaves."""
    sections = max(int(np.log(len(values)) / np.log(4.0)), 1)
    poles, gains, states = np.empty(sections), np.empty(sections), np.zeros(sections)
    for k in range(sections):
        poles[k] = np.exp(-1.6 * 0.25**k)
        gains[k] = poles[k] - np.exp(-0.8 * 0.25**k)
    for t in range(len(values)):
        value = values[t]
        for k in range(sections):
            state = states[k]
            states[k] = poles[k] * state + value
            value += gains[k] * state
        values[t] = value


@vector_kernel
def autoregression(
    series: Floats, points: Ints, most: int, floor: float, spare: Floats
) -> tuple[float, int, float, float, float]:
    """Burg's autoregression, started afresh at each of ``points``, with its order chosen by BIC.

    Returns the BIC, the order, the variance, the correlation time (at least 1) and the
    correlation of neighbours. The innovations' variance is at least ``floor``.
    """
    n, total, values, work = len(series), 0.0, spare[0], spare[1]
    for t in range(n):
        values[t] = work[t] = series[t]
        total += series[t] * series[t]
    variance = max(total / n, floor)
    best = np.inf, 0, variance, 1.0
    # A segment's first samples have fewer to be predicted from, and so a larger variance.
    early, early_count, volume, pull, first = 0.0, 0, 0.0, 1.0, 0.0
    for order in range(1, most + 1):
        cross = energy = 0.0
        for i in range(len(points) - 1):
            a, b = points[i], points[i + 1]
            if b - a >= order:
                early += values[a + order - 1] ** 2
                early_count += 1
                forward, backward = values[a + order : b], work[a:b]
                for t in range(len(forward)):
                    cross += forward[t] * backward[t]
                    energy += forward[t] ** 2 + backward[t] ** 2
        reflection = 2 * cross / (energy + 1e-6 * n * floor)
        first = reflection if order == 1 else first
        total = 0.0
        for i in range(len(points) - 1):
            forward, backward = values[points[i] + order : points[i + 1]], work[points[i] :]
            for t in range(len(forward)):
                ahead, behind = forward[t], backward[t]
                forward[t], backward[t] = ahead - reflection * behind, behind - reflection * ahead
                total += forward[t] ** 2
        left = max(1 - reflection**2, 1e-15)
        early, volume = early * left, volume - early_count * np.log(left)
        pull *= 1 - reflection
        actual = (total + early) / n
        score = n * np.log(max(actual, floor)) + volume + (order - 1) * np.log(n)
        if score < best[0]:
            best = score, order, variance, min(max(actual / (variance * pull**2), 1.0), 1.0 * n)
        elif order >= best[1] + 2:
            break
    return best[0], best[1], best[2], best[3], first
