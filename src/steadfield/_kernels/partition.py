"""Least-squares segmentation. ``sums`` are cumulative sums, shaped (channels, samples + 1)."""

import numpy as np

from .._types import Bools, Floats, Ints
from .jit import kernel, vector_kernel

_OPEN_SEGMENTS = 48
# A wide and strong peak is not searched again if a narrower window has marked its centre.
_WIDE, _STRONG = 64, 16


@kernel
def remove_spikes(values: Floats, limit: float) -> int:
    """Replace, and count, the samples further than ``limit`` from the median of three."""
    n, count = len(values), 0
    for t in range(n):
        centre = min(max(t, 1), n - 2)
        a, b, c = values[centre - 1], values[centre], values[centre + 1]
        median = max(min(a, b), min(max(a, b), c))
        if abs(values[t] - median) > limit:
            values[t], count = median, count + 1
    return count


@kernel
def accumulate(signal: Floats, scales: Floats, sums: Floats) -> None:
    """Cumulative sums of each channel over its scale."""
    for c in range(len(signal)):
        total, factor = 0.0, 1 / scales[c]
        sums[c, 0] = 0.0
        for t in range(signal.shape[1]):
            total += signal[c, t] * factor
            sums[c, t + 1] = total


@vector_kernel
def _best_split(sums: Floats, a: int, b: int, work: Floats) -> tuple[int, float]:
    """Where one change in (a, b) lowers the residual sum of squares most, and by how much."""
    n = b - a
    for j in range(n):
        work[j] = 0.0
    for c in range(len(sums)):
        row = sums[c][a:b]
        origin, mean = sums[c, a], (sums[c, b] - sums[c, a]) / n
        for j in range(n):
            work[j] += (row[j] - origin - j * mean) ** 2
    best, where = 0.0, 0
    for j in range(1, n):
        if work[j] > best * (j * (n - j)):
            best, where = work[j] / (j * (n - j)), j
    return a + where, best * n


@vector_kernel
def scan(sums: Floats, threshold: float, marked: Bools, work: Floats, spare: Floats) -> None:
    """Mark the peaks of the contrast between adjacent windows, of width 1, 2, 4 and so on."""
    n, width = sums.shape[1] - 1, 1
    while 2 * width <= n:
        stride = max(width // 2, 1)
        count = (n - 2 * width) // stride + 1
        for i in range(count + 1):
            work[i] = 0.0
        for c in range(len(sums)):
            left, middle, right = sums[c], sums[c][width:], sums[c][2 * width :]
            if stride == 1:  # most of the work, and only this form vectorises
                for i in range(count):
                    work[i] += (left[i] - 2 * middle[i] + right[i]) ** 2
            else:
                for i in range(count):
                    t = i * stride
                    work[i] += (left[t] - 2 * middle[t] + right[t]) ** 2
        least = 2 * width * threshold
        for i in range(count):
            peak = work[i] > least and work[i] >= work[i + 1] and (i == 0 or work[i] > work[i - 1])
            if peak or (width == 1 and work[i] > least):
                a, t = i * stride, i * stride + width - stride // 2
                while t < a + width + stride // 2 and not marked[t]:
                    t += 1
                if width < _WIDE or work[i] < _STRONG * least or not marked[t]:
                    marked[_best_split(sums, a, a + 2 * width, spare)[0]] = True
        width *= 2


@vector_kernel
def choose(sums: Floats, points: Ints, penalty: float, kept: Bools) -> None:
    """Mark the ``points`` (0 and N included) that minimise RSS + penalty * changes, by PELT.

    Only the best few starts of the last segment stay open, which keeps the time linear.
    """
    starts, costs = np.zeros(_OPEN_SEGMENTS, np.intp), np.zeros(_OPEN_SEGMENTS)
    previous = np.zeros(len(points), np.intp)
    count = 1
    for i in range(1, len(points)):
        joint, end = points[i - 1], points[i]
        best = np.inf
        for k in range(count):
            # The cost of merging the new block; differences of squared sums would cancel.
            start = points[starts[k]]
            if start < joint:
                old, new, square = 1 / (joint - start), 1 / (end - joint), 0.0
                for c in range(len(sums)):
                    centre = sums[c, joint]
                    square += ((centre - sums[c, start]) * old - (sums[c, end] - centre) * new) ** 2
                costs[k] += square / (old + new)
            if costs[k] < best:
                best, previous[i] = costs[k], starts[k]
        alive, worst = 0, 0
        for k in range(count):
            if costs[k] <= best + penalty:
                starts[alive], costs[alive] = starts[k], costs[k]
                if costs[alive] > costs[worst]:
                    worst = alive
                alive += 1
        slot = worst if alive == _OPEN_SEGMENTS else alive
        starts[slot], costs[slot] = i, best + penalty
        count = max(alive, slot + 1)
    i = len(points) - 1
    while i > 0:
        kept[i], i = True, previous[i]
    kept[0] = True


@kernel
def propose(sums: Floats, points: Ints, settled: Bools, work: Floats, found: Ints) -> None:
    """The best split of each segment, and the best place of each point between its neighbours.

    A ``settled`` segment was searched before, and is skipped.
    """
    for i in range(len(points) - 1):
        if not settled[i]:
            found[2 * i] = _best_split(sums, points[i], points[i + 1], work)[0]
        if i > 0 and not (settled[i - 1] and settled[i]):
            found[2 * i + 1] = _best_split(sums, points[i - 1], points[i + 1], work)[0]


@vector_kernel
def autocovariance(signal: Floats, points: Ints, work: Floats, products: Floats) -> None:
    """Lagged products (channels, lags) of the residuals from the segment means."""
    n, lags = signal.shape[1], products.shape[1]
    for c in range(len(signal)):
        for i in range(len(points) - 1):
            piece, residual = signal[c][points[i] : points[i + 1]], work[points[i] :]
            total = 0.0
            for t in range(len(piece)):
                total += piece[t]
            mean = total / len(piece)
            for t in range(len(piece)):
                residual[t] = piece[t] - mean
        for start in range(0, n, 2048):  # blocks that stay in the cache for every lag
            for lag in range(lags):
                early, late, total = work[start:], work[start + lag :], 0.0
                for t in range(min(2048, n - start - lag)):
                    total += early[t] * late[t]
                products[c, lag] += total
