"""What changed at each change, and how well its place is known."""

import math
from bisect import bisect
from typing import NamedTuple

import numpy as np

from .._types import Bools, Ints
from .choice import Cut

LEVEL, SLOPE, NOISE = 1, 2, 4
_NAMES = {LEVEL: "level", SLOPE: "slope", NOISE: "noise"}
_KINDS = [" and ".join(name for bit, name in _NAMES.items() if bits & bit) for bits in range(8)]
_KINDS[LEVEL | SLOPE | NOISE] = "level, slope and noise"


class Changes(NamedTuple):
    """A row (place, first, last) for each change, in order, and the sum of its kinds."""

    places: Ints
    bits: Ints

    @classmethod
    def of_kind(cls, places: Ints, kind: int) -> "Changes":
        return cls(places, np.full(len(places), kind))

    @classmethod
    def of(cls, cut: Cut) -> "Changes":
        places = cut.series.intervals(cut.cost, cut.points)
        if cut.correlation_time > 2 or cut.judged_against == "variance":
            _pin_jumps(cut, places)
        return (
            cls(places, _line_kinds(cut, places)) if cut.cost.sloped else cls.of_kind(places, LEVEL)
        )

    @property
    def kinds(self) -> list[str]:
        return [_KINDS[bits] for bits in self.bits.tolist()]

    def joined(self, other: "Changes", shortest: int, n: int) -> "Changes":
        """Add other changes. One that may be at the same place as a known change is part of it."""
        if not len(other.places):
            return self
        # The ends stand in for neighbours, and the best located are added first.
        rows = [[0, 0, 0, 0], *np.column_stack(self).tolist(), [n, n, n, 0]]
        places = [row[0] for row in rows]
        order = np.argsort(other.places[:, 2] - other.places[:, 1], kind="stable")
        for place, first, last, bits in np.column_stack(other)[order].tolist():
            i = bisect(places, place)
            beside = sorted(rows[i - 1 : i + 1], key=lambda row: abs(row[0] - place))
            for row in beside:
                if (row[1] <= last and first <= row[2]) or abs(row[0] - place) < shortest:
                    row[3] |= bits
                    break
            else:
                rows.insert(i, [place, first, last, bits])
                places.insert(i, place)
        table = np.array(rows, np.intp)[1:-1]
        return Changes(table[:, :3], table[:, 3])

    def after_gaps(self, observed: Bools, shortest: int) -> "Changes":
        """Start each segment at an observed sample, and let its interval span the gap before."""
        n = len(observed)
        rows = np.concatenate([[0], np.flatnonzero(observed), [n - 1]])
        ranks = np.searchsorted(rows, self.places)
        places = rows[ranks]
        places[:, 1] = rows[ranks[:, 1] - 1] + 1
        crowded = np.append(self.places[1:, 0], n) - places[:, 0] < shortest
        places[crowded, 0] = self.places[crowded, 0]
        return Changes(places, self.bits)


def _pin_jumps(cut: Cut, places: Ints) -> None:
    """Where noise is slow, a step far larger than any other in its interval gives the place."""
    if not len(places):
        return
    steps = np.diff(cut.series.values, prepend=cut.series.values[:, :1])
    steps -= steps.mean(axis=1, keepdims=True)
    sizes = np.abs(steps).mean(axis=1, keepdims=True) * math.sqrt(math.pi / 2)
    scores, least_gain = (
        np.square(steps / (sizes + 1e-300)).sum(axis=0),
        cut.threshold(cut.series.n),
    )
    for row in places:
        place, first, last = row
        rivals = np.delete(scores[first : last + 1], place - first)
        if scores[place] > least_gain + 2 * rivals.max(initial=0):
            row[:] = place


def _line_kinds(cut: Cut, places: Ints) -> Ints:
    """A change is one of slope unless the lines are parallel, and of level unless they meet."""
    mass, mean, centre, spread, cross = cut.series.pieces(True, cut.points)
    slope, variance = cross / spread, cut.cost.variance
    bend = np.diff(slope, axis=0) ** 2 / (1 / spread[:-1] + 1 / spread[1:]) / variance
    # The jump at the ends of the interval, between which lines may cross, and at the change.
    times = np.array([places[:, 1] - 2, places[:, 2] + 1, places[:, 0] - 0.5])[..., None]
    before, after = times - centre[:-1], times - centre[1:]
    jump = mean[1:] + slope[1:] * after - mean[:-1] - slope[:-1] * before
    error = 1 / mass[:-1] + 1 / mass[1:] + before**2 / spread[:-1] + after**2 / spread[1:]
    steps = np.where(jump[0] * jump[1] > 0, jump[2] ** 2 / error[2] / variance, 0).sum(axis=1)
    bends, least_gain = bend.sum(axis=1), 1.5 * cut.threshold(math.e)
    is_slope = bends > np.minimum(least_gain, steps)
    return SLOPE * is_slope + LEVEL * ((steps > least_gain) | ~is_slope)
