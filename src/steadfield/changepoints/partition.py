"""The one search: the changes that minimise weighted squared residuals plus a penalty for each."""

from typing import NamedTuple

import numpy as np

from .._kernels import partition as kernels
from .._types import Bools, Floats, Ints

_POLISHES = 10
_ANY_LENGTH = 4  # a shortest segment up to this needs no candidates of its own
_NOTHING = np.array([-1, -1])
# Siegmund's 95% point of twice the log-likelihood ratio for the place of a change.
PLAUSIBLE = -2 * np.log(1 - np.sqrt(0.95))


class Cost(NamedTuple):
    """Squared residuals from a level or a line, over each channel's noise variance."""

    sloped: bool
    variance: Floats

    def times(self, factor: float) -> "Cost":
        return Cost(self.sloped, self.variance * factor)


class Pieces(NamedTuple):
    """For each segment and channel: total weight, weighted mean and mean time, and the centred
    sums of time squared and of time by value."""

    mass: Floats
    mean: Floats
    centre: Floats
    spread: Floats
    cross: Floats


class Series:
    """Weighted (channels, samples), to be cut at ``points``: 0, the changes, and N.

    A gap has weight 0, and any finite value. No segment is shorter than ``shortest``.
    """

    def __init__(self, values: Floats, weights: Floats | None = None, shortest: int = 1) -> None:
        self.channels, self.n = values.shape
        self.shortest, self.weighted = shortest, weights is not None
        # One block, which the allocator keeps between calls; mapping fresh pages is slow.
        block = np.empty((4 * self.channels + 4, self.n + 1))
        self._data, self.work = block[4:].reshape(4, self.channels, -1), block[:4]
        self._data[:2, :, -1] = 0
        self.values = self._data[kernels.VALUE, :, :-1]
        self.weights = self._data[kernels.WEIGHT, :, :-1]
        self.values[:], self.weights[:] = values, 1.0 if weights is None else weights
        kernels.accumulate(self._data)
        self._searched = [_NOTHING, _NOTHING]  # the points last polished, as levels and as lines
        self.whole = np.array([0, self.n])

    def partition(
        self, cost: Cost, penalty: float, among: Ints | None = None, polishes: int = _POLISHES
    ) -> Ints:
        """The best points. The time is O(N log N) at worst.

        A scan at every width finds candidates, unless ``among`` holds the points of a lower
        penalty. Dynamic programming takes the best subset, whose moves and splits are the next
        candidates, at most ``polishes`` times.
        """
        precision, shortest, sloped = 1 / cost.variance, self.shortest_for(cost), cost.sloped
        if self.n < 2 * shortest:
            return self.whole
        marked = np.zeros(self.n + 1, dtype=bool)
        if among is None:
            self._searched[sloped] = _NOTHING
            noise = self.channels * (1 + sloped)
            least = noise + 0.4 * (penalty - noise)
            kernels.scan(self._data, precision, sloped, least, marked, self.work)
            if shortest > _ANY_LENGTH:
                _allow_for_length(marked, shortest)
            marked[0] = marked[-1] = True
        else:
            marked[among] = True
        points = self._best_subset(cost, penalty, marked.nonzero()[0])
        for _ in range(min(polishes, _POLISHES)):
            searched, self._searched[sloped] = self._searched[sloped], points
            if not kernels.propose(
                self._data, precision, sloped, points, searched, shortest, marked, self.work[0]
            ):
                break
            points = self._best_subset(cost, penalty, marked.nonzero()[0])
        return points

    def _best_subset(self, cost: Cost, penalty: float, candidates: Ints) -> Ints:
        """The best points among the candidates, which include 0 and N."""
        kept, blocks = np.zeros(len(candidates), dtype=bool), self._moments(cost.sloped, candidates)
        kernels.choose(
            blocks,
            candidates,
            1 / cost.variance,
            cost.sloped,
            penalty,
            self.shortest_for(cost),
            kept,
        )
        return candidates[kept]

    def gains(self, cost: Cost, points: Ints) -> Floats:
        """How much the cost would rise without each change."""
        gains = np.empty(len(points) - 2)
        blocks = self._moments(cost.sloped, points)
        kernels.merge_costs(blocks, 1 / cost.variance, cost.sloped, gains)
        return gains

    def settle(self, cost: Cost, points: Ints) -> Ints:
        """Move each change to its best place between its neighbours, until none moves."""
        points, precision, shortest = points.copy(), 1 / cost.variance, self.shortest_for(cost)
        for _ in range(_POLISHES):
            before = points.copy()
            for i in range(1, len(points) - 1):
                a, b = points[i - 1], points[i + 1]
                if b - a >= 2 * shortest:
                    points[i] = kernels.best_split(
                        self._data, precision, cost.sloped, a, b, shortest, self.work[0]
                    )
            if np.array_equal(before, points):
                break
        return points

    def intervals(self, cost: Cost, points: Ints) -> Ints:
        """A row for each change: its place, and the first and last that are plausible."""
        rows = np.empty((len(points) - 2, 3), np.intp)
        kernels.plausible_places(
            self._data, 1 / cost.variance, cost.sloped, points, PLAUSIBLE, rows, self.work[0]
        )
        return rows

    def sharpness(self, cost: Cost, points: Ints) -> Floats:
        """At each change, how much two levels beat a line, or two lines a parabola."""
        curved = np.empty(len(points) - 2)
        kernels.smooth_gains(self._data, 1 / cost.variance, cost.sloped, points, curved)
        return self.gains(cost, points) - curved

    def misfit(self, cost: Cost, points: Ints) -> float:
        """The cost of a segmentation, without the penalty."""
        squares = (self.residuals(cost.sloped, points, c) ** 2 for c in range(self.channels))
        return float(np.array(list(map(np.dot, squares, self.weights))) @ (1 / cost.variance))

    def variance(self, channel: int) -> float:
        """The weighted variance of a whole channel."""
        return kernels.weighted_variance(self._data, channel)

    def pieces(self, sloped: bool, points: Ints) -> Pieces:
        return Pieces(*self._moments(sloped, points).transpose(2, 0, 1))

    def residuals(
        self, sloped: bool, points: Ints, channel: int, out: Floats | None = None
    ) -> Floats:
        out = np.empty(self.n) if out is None else out
        kernels.residuals(self._data, channel, points, sloped, out)
        return out

    def _moments(self, sloped: bool, points: Ints) -> Floats:
        moments = np.empty((len(points) - 1, self.channels, 5))
        kernels.segment_moments(self._data, points, sloped, moments)
        return moments

    def shortest_for(self, cost: Cost) -> int:
        """A line fits any two samples."""
        return max(self.shortest, 3) if cost.sloped else self.shortest


def _allow_for_length(marked: Bools, shortest: int) -> None:
    """Add the places to which a long shortest segment pushes changes; thin out crowded ones."""
    n, found = len(marked) - 1, np.flatnonzero(marked)
    shifts = np.array([0, 1, -1, 2, -2, 4, -4]) * shortest // 2
    places = (np.append(found, [0, n])[:, None] + shifts).clip(shortest, n - shortest).ravel()
    if (cell := shortest // 32) > 1:  # each start is carried through every block of its segment
        places = places[np.unique(places // cell, return_index=True)[1]]
    marked[:] = False
    marked[places] = True
