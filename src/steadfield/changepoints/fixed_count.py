"""The best segmentation with a given number of changes."""

from itertools import pairwise

import numpy as np

from .._types import Ints
from ..exceptions import InputError
from .partition import Cost, Series

_BISECTIONS = 20


def with_count(series: Series, cost: Cost, count: int) -> Ints:
    """Exactly ``count`` changes: optimal if some penalty gives that many, and else pruned to it."""
    if count == 0:
        return series.whole
    shortest = series.shortest_for(cost)
    if (count + 1) * shortest > series.n:
        raise InputError(
            f"{series.n} samples hold at most {series.n // shortest - 1} changes with segments of "
            f"{shortest} or more; lower `n_changes` or `min_size`."
        )
    high = low = total = series.misfit(cost, series.whole) + 1e-300
    points = series.whole
    while len(points) < count + 2 and low > 1e-14 * total:
        high, low = low, low / 8
        points = series.partition(cost, low)
    if len(points) < count + 2:
        # More changes than the data ask for, or than these segments have room for.
        return series.settle(cost, _padded(points, count, shortest))
    for _ in range(_BISECTIONS):
        if len(points) == count + 2:
            return points
        middle = np.sqrt(low * high)
        trial = series.partition(cost, middle, among=points)
        if len(trial) >= count + 2:
            low, points = middle, trial
        else:
            high = middle
    while (spare := len(points) - 2 - count) > 0:
        weakest = np.argsort(series.gains(cost, points), kind="stable")[: max(spare // 8, 1)]
        points = np.delete(points, 1 + weakest)
    return series.settle(cost, points)


def _padded(points: Ints, count: int, shortest: int) -> Ints:
    """Add changes wherever they fit; failing that, space all of them evenly."""
    room = [np.arange(a + shortest, b - shortest + 1, shortest) for a, b in pairwise(points)]
    padded = np.union1d(points, np.concatenate(room)[: count + 2 - len(points)])
    return padded if len(padded) == count + 2 else np.arange(count + 2) * points[-1] // (count + 1)
