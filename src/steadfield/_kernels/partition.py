"""Weighted least-squares segmentation into levels or, if ``sloped``, straight lines.

``data`` is (4, channels, samples + 1): the values, their weights, and the cumulative sums of the
weighted values and of the weights. ``precision`` multiplies each channel's weights.
"""

import numpy as np

from .._types import Bools, Floats, Ints
from .jit import kernel, vector_kernel

VALUE, WEIGHT, SUM, MASS = range(4)
_OPEN_SEGMENTS = 48
# A wide and strong peak is not searched again if a narrower window has marked its centre.
_WIDE, _STRONG = 64, 16
_TINY = 1e-12  # keeps a stretch of no weight from dividing by zero


@kernel
def accumulate(data: Floats) -> None:
    """Fill in the cumulative sums."""
    for c in range(data.shape[1]):
        values, weights, sums, masses = data[VALUE, c], data[WEIGHT, c], data[SUM, c], data[MASS, c]
        total = mass = 0.0
        for t in range(len(values)):
            sums[t], masses[t] = total, mass
            total += values[t] * weights[t]
            mass += weights[t]


@vector_kernel
def _moments(data: Floats, c: int, a: int, b: int, sloped: bool) -> tuple[float, ...]:
    """Weight, mean, mean time, and the centred sums of time squared and of time by value."""
    mass = data[MASS, c, b] - data[MASS, c, a] + _TINY
    mean = (data[SUM, c, b] - data[SUM, c, a]) / mass
    if not sloped:
        return mass, mean, 0.0, _TINY, 0.0
    values, weights = data[VALUE, c][a:b], data[WEIGHT, c][a:b]
    first = second = cross = rest = 0.0
    for j in range(b - a):
        first += weights[j] * j
        second += weights[j] * j * j
        cross += weights[j] * j * (values[j] - mean)
        rest += weights[j] * (values[j] - mean)
    centre = first / mass
    spread = max(second - first * centre, 0.0) + 1e-9 * second + _TINY
    return mass, mean + rest / mass, a + centre, spread, cross - centre * rest


@kernel
def segment_moments(data: Floats, points: Ints, sloped: bool, moments: Floats) -> None:
    """Fill (segments, channels, 5) with the moments between consecutive points."""
    for i in range(len(points) - 1):
        for c in range(data.shape[1]):
            row = moments[i, c]
            row[0], row[1], row[2], row[3], row[4] = _moments(
                data, c, points[i], points[i + 1], sloped
            )


@vector_kernel
def _add_level_gains(data: Floats, c: int, a: int, b: int, factor: float, gains: Floats) -> None:
    sums, masses = data[SUM, c][a:b], data[MASS, c][a:b]
    origin, base = sums[0], masses[0]
    mass = data[MASS, c, b] - base
    mean = (data[SUM, c, b] - origin) / (mass + _TINY)
    factor, guard = factor * mass, 1e-9 * mass + _TINY
    for j in range(b - a):
        left = masses[j] - base
        gains[j] += factor * (sums[j] - origin - left * mean) ** 2 / (left * (mass - left) + guard)


@vector_kernel
def _add_line_gains(data: Floats, c: int, a: int, b: int, factor: float, gains: Floats) -> None:
    """What a line explains of the common line's residuals, on each side of every place."""
    _, mean, centre, spread, cross = _moments(data, c, a, b, True)
    values, weights, n = data[VALUE, c][a:b], data[WEIGHT, c][a:b], b - a
    slope, middle = cross / spread, centre - a
    for backward in range(2):
        mass, first, second, total, moment = _TINY, 0.0, _TINY, 0.0, 0.0
        for step in range(n - 1):
            j = n - 1 - step if backward else step
            weight = weights[j]
            residual = weight * (values[j] - mean - slope * (j - middle))
            mass += weight
            first += weight * step
            second += weight * step * step
            total += residual
            moment += residual * step
            volume = mass * second * (1 + 1e-9) - first * first
            explained = total * total * volume + (mass * moment - first * total) ** 2
            gains[j + 1 - backward] += factor * explained / (mass * volume)


@kernel
def split_gains(
    data: Floats, precision: Floats, sloped: bool, a: int, b: int, gains: Floats
) -> None:
    """How much a change at ``a + j`` lowers the residual sum of squares of (a, b)."""
    for j in range(b - a):
        gains[j] = 0.0
    for c in range(len(precision)):
        if sloped:
            _add_line_gains(data, c, a, b, precision[c], gains)
        else:
            _add_level_gains(data, c, a, b, precision[c], gains)


@kernel
def best_split(
    data: Floats, precision: Floats, sloped: bool, a: int, b: int, shortest: int, work: Floats
) -> int:
    """The best place for one change in (a, b); ``a`` if there is no room for one."""
    if b - a < 2 * shortest:
        return a
    split_gains(data, precision, sloped, a, b, work)
    # Floats that are not negative sort as their bits do, and only that maximum vectorises.
    bits, best = work[shortest : b - a - shortest + 1].view(np.int64), 0
    for j in range(len(bits)):
        best = max(best, bits[j])
    for j in range(len(bits)):
        if bits[j] == best:
            return a + shortest + j
    return a


@vector_kernel
def _add_steps(sums: Floats, masses: Floats, reach: int, factor: float, gains: Floats) -> None:
    """The contrast of each two adjacent windows of ``reach`` blocks."""
    sums_1, sums_2 = sums[reach:], sums[2 * reach :]
    masses_1, masses_2 = masses[reach:], masses[2 * reach :]
    for i in range(len(gains)):
        left, right = masses_1[i] - masses[i], masses_2[i] - masses_1[i]
        contrast = (sums_1[i] - sums[i]) * right - (sums_2[i] - sums_1[i]) * left
        gains[i] += factor * contrast**2 / (left * right * (left + right) + _TINY)


@vector_kernel
def _add_bends(sums: Floats, masses: Floats, factor: float, gains: Floats) -> None:
    """The quadratic and cubic contrasts of each four blocks: a line has neither."""
    for i in range(len(gains)):
        p, q = 1 / (masses[i + 1] - masses[i] + _TINY), 1 / (masses[i + 2] - masses[i + 1] + _TINY)
        r = 1 / (masses[i + 3] - masses[i + 2] + _TINY)
        s = 1 / (masses[i + 4] - masses[i + 3] + _TINY)
        a, b = (sums[i + 1] - sums[i]) * p, (sums[i + 2] - sums[i + 1]) * q
        c, d = (sums[i + 3] - sums[i + 2]) * r, (sums[i + 4] - sums[i + 3]) * s
        bend = (a - b - c + d) ** 2 / (p + q + r + s)
        gains[i] += factor * (bend + (a - 3 * b + 3 * c - d) ** 2 / (p + 9 * (q + r) + s))


@kernel
def scan(
    data: Floats, precision: Floats, sloped: bool, least: float, marked: Bools, work: Floats
) -> None:
    """Mark the best split of each window, of width 2, 4, 8 and so on, whose contrast peaks."""
    n, width = data.shape[2] - 1, 2 if sloped else 1
    gains, spare = work[0], work[1]
    while 2 * width <= n:
        stride = max(width // 2, 1)
        count = (n - 2 * width) // stride + 1
        for i in range(count + 1):
            gains[i] = 0.0
        for c in range(len(precision)):
            sums, masses = data[SUM, c], data[MASS, c]
            if stride > 1:  # gathered, so that the contrasts vectorise
                step = stride
                if stride > 2 and len(precision) == 1:  # the last width's are still there
                    sums, masses, step = work[2], work[3], 2
                for i in range(count + 4):
                    work[2, i], work[3, i] = sums[i * step], masses[i * step]
                sums, masses = work[2], work[3]
            if sloped:
                _add_bends(sums, masses, precision[c], gains[:count])
            else:
                _add_steps(sums, masses, width // stride, precision[c], gains[:count])
        for i in range(count):
            if gains[i] <= least:
                continue
            if width == 1:
                marked[i + 1] = True
            elif gains[i] >= gains[i + 1] and (i == 0 or gains[i] > gains[i - 1]):
                a, t = i * stride, i * stride + width - stride // 2
                while t < a + width + stride // 2 and not marked[t]:
                    t += 1
                if width < _WIDE or gains[i] < _STRONG * least or not marked[t]:
                    marked[best_split(data, precision, sloped, a, a + 2 * width, 1, spare)] = True
        width *= 2


@vector_kernel
def _absorb(into: Floats, k: int, blocks: Floats, i: int, c: int, sloped: bool) -> float:
    """Merge the moments of a block into a segment's; returns the rise in squared residuals."""
    mass = into[k, c, 0] + blocks[i, c, 0]
    share = blocks[i, c, 0] / mass
    joint, rise = into[k, c, 0] * share, blocks[i, c, 1] - into[k, c, 1]
    into[k, c, 0] = mass
    into[k, c, 1] += share * rise
    if not sloped:
        return joint * rise * rise
    # Three estimates of one slope: their weighted scatter is the cost, and nothing cancels.
    run = blocks[i, c, 2] - into[k, c, 2]
    old, new = into[k, c, 3], blocks[i, c, 3]
    spread = old + new + joint * run * run
    slope = (into[k, c, 4] + blocks[i, c, 4] + joint * run * rise) / spread
    cost = (into[k, c, 4] - slope * old) ** 2 / old + (blocks[i, c, 4] - slope * new) ** 2 / new
    into[k, c, 2] += share * run
    into[k, c, 3], into[k, c, 4] = spread, slope * spread
    return cost + joint * (rise - slope * run) ** 2


@kernel
def merge_costs(blocks: Floats, precision: Floats, sloped: bool, costs: Floats) -> None:
    """The rise in squared residuals when each block joins the next. Overwrites ``blocks``."""
    for i in range(len(costs)):
        costs[i] = 0.0
        for c in range(len(precision)):
            costs[i] += precision[c] * _absorb(blocks, i, blocks, i + 1, c, sloped)


@vector_kernel
def choose(
    blocks: Floats,
    points: Ints,
    precision: Floats,
    sloped: bool,
    penalty: float,
    shortest: int,
    kept: Bools,
) -> None:
    """Mark the ``points`` (0 and N included) that minimise RSS + penalty * changes, by PELT.

    ``blocks`` holds the moments between the points. Only the best few starts of the last segment
    stay open, which keeps the time linear.
    """
    channels, never = len(precision), 2 * points[-1] + shortest
    starts, expiry = np.zeros(_OPEN_SEGMENTS, np.intp), np.zeros(_OPEN_SEGMENTS, np.intp)
    costs, segments = np.zeros(_OPEN_SEGMENTS), np.zeros((_OPEN_SEGMENTS, channels, 5))
    previous, entry = np.zeros(len(points), np.intp), np.zeros(len(points))
    count = waiting = 0
    for i in range(1, len(points)):
        end = points[i]
        for k in range(count):
            for c in range(channels):
                costs[k] += precision[c] * _absorb(segments, k, blocks, i - 1, c, sloped)
        # A start opens once a segment from it is long enough.
        while end - points[waiting] >= shortest:
            if entry[waiting] < np.inf:
                k = count
                if count == _OPEN_SEGMENTS:
                    k = 0
                    for other in range(count):
                        k = other if costs[other] > costs[k] else k
                count = max(count, k + 1)
                starts[k], expiry[k], costs[k] = waiting, never, entry[waiting]
                for c in range(channels):
                    for m in range(5):
                        segments[k, c, m] = blocks[waiting, c, m]
                    for j in range(waiting + 1, i):
                        costs[k] += precision[c] * _absorb(segments, k, blocks, j, c, sloped)
            waiting += 1
        best = np.inf
        for k in range(count):
            if costs[k] < best:
                best, previous[i] = costs[k], starts[k]
        entry[i] = best + penalty
        following = points[min(i + 1, len(points) - 1)]
        for k in range(count - 1, -1, -1):
            if costs[k] > entry[i]:
                expiry[k] = min(expiry[k], end + shortest)
            if expiry[k] <= following:
                count -= 1
                starts[k], expiry[k], costs[k] = starts[count], expiry[count], costs[count]
                for c in range(channels):
                    for m in range(5):
                        segments[k, c, m] = segments[count, c, m]
    i = len(points) - 1
    while i > 0:
        kept[i], i = True, previous[i]
    kept[0] = True


@kernel
def propose(
    data: Floats,
    precision: Floats,
    sloped: bool,
    points: Ints,
    searched: Ints,
    shortest: int,
    marked: Bools,
    work: Floats,
) -> int:
    """Mark the best split of each segment, and each point's best place between its neighbours.

    Segments of ``searched`` are skipped. Returns the number of new marks.
    """
    added, place, was_new = 0, 0, False
    for i in range(len(points) - 1):
        while place < len(searched) - 2 and searched[place] < points[i]:
            place += 1
        is_new = searched[place] != points[i] or searched[place + 1] != points[i + 1]
        for back in range(2):
            if (is_new or (back and was_new)) and i >= back:
                a, b = points[i - back], points[i + 1]
                t = best_split(data, precision, sloped, a, b, shortest, work)
                added += not marked[t]
                marked[t] = True
        was_new = is_new
    return added


@vector_kernel
def residuals(data: Floats, c: int, points: Ints, sloped: bool, out: Floats) -> None:
    """A channel's values less each segment's level or line."""
    for i in range(len(points) - 1):
        a, b = points[i], points[i + 1]
        _, mean, centre, spread, cross = _moments(data, c, a, b, sloped)
        values, piece, slope = data[VALUE, c][a:b], out[a:b], cross / spread
        start = mean + slope * (a - centre)
        for j in range(b - a):
            piece[j] = values[j] - start - slope * j


@kernel
def plausible_places(
    data: Floats,
    precision: Floats,
    sloped: bool,
    points: Ints,
    margin: float,
    rows: Ints,
    gains: Floats,
) -> None:
    """For each change: its place, and the first and last whose gain is within ``margin`` of its."""
    for i in range(len(rows)):
        a, b = points[i], points[i + 2]
        split_gains(data, precision, sloped, a, b, gains)
        least, first, last = gains[points[i + 1] - a] - margin, 1, b - a - 1
        while gains[first] < least:
            first += 1
        while gains[last] < least:
            last -= 1
        rows[i, 0], rows[i, 1], rows[i, 2] = points[i + 1], a + first, a + last


@vector_kernel
def smooth_gains(
    data: Floats, precision: Floats, sloped: bool, points: Ints, gains: Floats
) -> None:
    """What a slope adds to a level, or a curvature to a line, across each change."""
    for i in range(len(gains)):
        a, b = points[i], points[i + 2]
        gains[i] = 0.0
        for c in range(len(precision)):
            mass, mean, centre, spread, cross = _moments(data, c, a, b, True)
            if not sloped:
                gains[i] += precision[c] * cross**2 / spread
                continue
            values, weights = data[VALUE, c][a:b], data[WEIGHT, c][a:b]
            third = fourth = overlap = 0.0
            for j in range(b - a):
                time = a + j - centre
                square = weights[j] * time * time
                third += square * time
                fourth += square * time * time
                overlap += square * (values[j] - mean - cross / spread * time)
            size = fourth * (1 + 1e-9) - third**2 / spread - spread**2 / mass
            gains[i] += precision[c] * overlap**2 / max(size, _TINY)


@vector_kernel
def weighted_variance(data: Floats, c: int) -> float:
    """The mean, over the samples that have a weight, of the weighted squares about the mean."""
    values, weights, total, count = data[VALUE, c], data[WEIGHT, c], 0.0, 0
    mean = data[SUM, c, -1] / data[MASS, c, -1]
    for t in range(len(values)):
        total += weights[t] * (values[t] - mean) ** 2
        count += weights[t] > 0
    return total / count
