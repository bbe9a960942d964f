"""The change points that minimise the residual sum of squares plus a penalty for each."""

import numpy as np

from .._kernels.partition import accumulate, choose, propose, scan
from .._types import Floats, Ints

_POLISHES = 10


def partition(signal: Floats, scales: Floats, penalty: float) -> Ints:
    """Segment (channels, samples), each channel divided by its scale; returns 0, changes, N.

    A scan at every width finds candidates, dynamic programming takes the best subset, and moves
    and splits of that subset are the next candidates. The time is O(N log N) at worst.
    """
    channels, n = signal.shape
    sums, work = np.empty((channels, n + 1)), np.empty((2, n + 1))
    accumulate(signal, scales, sums)
    marked = np.zeros(n + 1, dtype=bool)
    marked[[0, n]] = True
    scan(sums, channels + 0.4 * (penalty - channels), marked, work[0], work[1])
    candidates = np.flatnonzero(marked)
    searched = np.array([n + 1])
    for _ in range(_POLISHES):
        kept = np.zeros(len(candidates), dtype=bool)
        choose(sums, candidates, penalty, kept)
        points = candidates[kept]
        place = np.searchsorted(searched, points).clip(max=len(searched) - 1)
        known = searched[place] == points
        settled = known[:-1] & known[1:] & (np.diff(place) == 1)
        if settled.all():
            break
        found = np.zeros(2 * len(points), dtype=np.intp)
        propose(sums, points, settled, work[0], found)
        searched, candidates = points, np.union1d(candidates, found)
    return points
