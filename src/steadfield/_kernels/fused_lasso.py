"""The fused lasso with a weight on each jump.

``weights[j]`` belongs to a jump just before sample ``j``; it has N + 1 entries, zero at both ends.
"""

import heapq

import numpy as np

from .._types import Floats, Ints
from .jit import kernel


@kernel
def denoise(y: Floats, thresholds: Floats, fit: Floats) -> None:
    """Johnson's dynamic programme; the cost's derivative is a deque of knots."""
    n = len(y)
    place, slope, offset = np.empty(2 * n), np.empty(2 * n), np.empty(2 * n)
    upper = np.empty(n)
    first, last = n, n - 1
    for t in range(n):
        previous, bound = thresholds[t], thresholds[t + 1]
        a, b = 1.0, -y[t] - previous
        while first <= last and a * place[first] + b <= -bound:
            a, b = a + slope[first], b + offset[first]
            first += 1
        fit[t] = (-bound - b) / a
        if t == n - 1:
            break
        c, d = 1.0, -y[t] + previous
        while first <= last and c * place[last] + d >= bound:
            c, d = c - slope[last], d - offset[last]
            last -= 1
        upper[t] = (bound - d) / c
        first, last = first - 1, last + 1
        place[first], slope[first], offset[first] = fit[t], a, b + bound
        place[last], slope[last], offset[last] = upper[t], -c, bound - d
    for t in range(n - 2, -1, -1):
        fit[t] = min(max(fit[t + 1], fit[t]), upper[t])


@kernel
def _meeting(
    j: int, before: Ints, after: Ints, means: Floats, sizes: Floats, pulls: Floats
) -> float:
    """The penalty at which the levels on the two sides of jump ``j`` meet."""
    a, b = before[j], after[j]
    closing = (pulls[j] - pulls[a]) / sizes[a] - (pulls[b] - pulls[j]) / sizes[j]
    if closing == 0 and abs(means[j] - means[a]) < 1e-13:  # they met with a third level, for good
        return 0.0
    return (means[j] - means[a]) / closing if closing * pulls[j] > 0 else np.inf


@kernel
def merge_path(means: Floats, sizes: Floats, pulls: Floats, order: Ints, knots: Floats) -> None:
    """Fuse runs of one channel as the penalty rises, listing the jumps last fused first.

    ``pulls`` are the signed weights of the jumps between runs. Overwrites ``means`` and ``sizes``.
    """
    runs = len(means)
    before, after = np.empty(runs + 1, np.intp), np.empty(runs + 1, np.intp)
    for j in range(runs + 1):
        before[j], after[j] = j - 1, j + 1
    due = np.empty(runs)
    heap = [(np.inf, runs)]
    for j in range(1, runs):
        due[j] = _meeting(j, before, after, means, sizes, pulls)
        heapq.heappush(heap, (due[j], j))
    left, reached = runs - 1, 0.0
    while left:
        penalty, j = heapq.heappop(heap)
        if penalty != due[j]:
            continue
        left, reached = left - 1, max(reached, penalty)
        order[left], knots[left], due[j] = j, reached, np.nan
        a, b = before[j], after[j]
        sizes[a] += sizes[j]
        means[a] += (means[j] - means[a]) * sizes[j] / sizes[a]
        after[a], before[b] = b, a
        for end in (a, b):
            if 0 < end < runs:
                due[end] = _meeting(end, before, after, means, sizes, pulls)
                heapq.heappush(heap, (due[end], end))


@kernel
def _next_entry(
    sums: Floats, weights: Floats, pulls: Floats, a: int, b: int, ceiling: float
) -> tuple[float, int, int, int]:
    """The heap entry of the first jump to appear in (a, b). Stores that jump's pull."""
    best, where = 0.0, a
    for j in range(a + 1, b):
        share = (j - a) / (b - a)
        square, cross, room = 0.0, 0.0, weights[j] ** 2
        for c in range(sums.shape[1]):
            bridge = sums[a, c] + share * (sums[b, c] - sums[a, c]) - sums[j, c]
            line = pulls[a, c] + share * (pulls[b, c] - pulls[a, c])
            square, cross, room = square + bridge**2, cross + bridge * line, room - line**2
        if square + best * (2 * cross - best * room) > 0:  # else it is inside its bound at best
            root = np.sqrt(cross**2 + max(room, 0.0) * square)
            entry = square / (root - cross) if cross < 0 else (cross + root) / max(room, 1e-300)
            if entry > best:
                best, where = entry, j
    best = min(best, ceiling)
    if where > a:
        share = (where - a) / (b - a)
        for c in range(sums.shape[1]):
            bridge = sums[a, c] + share * (sums[b, c] - sums[a, c]) - sums[where, c]
            pulls[where, c] = bridge / best + pulls[a, c] + share * (pulls[b, c] - pulls[a, c])
    return -best, where, a, b


@kernel
def split_path(sums: Floats, weights: Floats, order: Ints, knots: Floats) -> int:
    """Add jumps as the penalty falls, from cumulative sums (N + 1, channels). Returns how many."""
    pulls = np.zeros(sums.shape)
    start = 0 * len(sums)  # a literal would compile _next_entry a second time
    heap = [_next_entry(sums, weights, pulls, start, len(sums) - 1, np.inf)]
    for count in range(len(order)):
        key, j, a, b = heapq.heappop(heap)
        if j == a:
            return count
        order[count], knots[count] = j, -key
        heapq.heappush(heap, _next_entry(sums, weights, pulls, a, j, -key))
        heapq.heappush(heap, _next_entry(sums, weights, pulls, j, b, -key))
    return len(order)
