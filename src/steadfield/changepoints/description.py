"""How briefly a segmentation and its noise describe the data, and the briefest of many."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._kernels.serial_noise import autoregression, whiten_flicker
from .._types import Bools, Floats, Ints
from .partition import Cost, Series
from .threshold import Threshold

_MAX_ORDER = 8
_ABSORBED = 6  # over a segment's length: what its mean takes from autocorrelated noise
_POLISHED_SAMPLES = 200_000  # longer records get one polish of each trial segmentation
_VARIANCE_RATIO = 2.5  # between the variances of successive trial segmentations


class ResidualNoise(NamedTuple):
    """One channel's residuals.

    ``score`` is their BIC, ``correlation_time`` is in samples, and ``long_run`` is n
    times the variance of a mean of n of them. ``plain`` noise is AR(1), which includes a random
    walk, or ``flicker``, of spectrum 1/f. ``crossings`` of its mean are as Rice's formula has them.
    """

    score: float
    variance: float
    correlation_time: float
    long_run: float
    plain: bool
    flicker: bool
    crossings: float


def fit_noise(
    rest: Floats, points: Ints, sloped: bool, least: float, floor: float, work: Floats
) -> ResidualNoise:
    """The better of an autoregression and flicker noise, for residuals within segments.

    The long-run variance is at least ``least``, and that of the innovations ``floor``. ``rest`` and
    the two rows of ``work`` are overwritten.
    """
    n = len(rest)
    most = min(max(n // 12, 1), _MAX_ORDER)
    score, order, variance, correlation_time, correlation = autoregression(
        rest, points, most, floor, work
    )
    flicker = False
    # A long 1/f record never passes for AR(1).
    if correlation_time > 1.5 and (order > 1 or n < 2000):
        whiten_flicker(rest)
        other = autoregression(rest, points[[0, -1]], 1, floor, work)[0]
        score, flicker = min(score, other), other < score
    # Each fitted mean or slope takes a correlation time of the record with it; and an estimate
    # from few samples is often too low.
    taken = 1.5 * correlation_time * (len(points) - 1) * (1 + sloped) / n
    long_run = variance * correlation_time / max(1 - taken, 1 / n) ** 2 * (1 + 10 / n)
    plain, crossings = flicker or order == 1, n * math.acos(min(max(correlation, -1), 1)) / math.pi
    return ResidualNoise(
        score, variance, correlation_time, max(long_run, least), plain, flicker, crossings
    )


class Description(NamedTuple):
    """A segmentation, the cost that found it, and each channel's noise. Lower scores are better."""

    score: float
    cost: Cost
    points: Ints
    noise: list[ResidualNoise]
    leader: int  # the channel that gains most from the changes; without any, a typical one

    @property
    def changes(self) -> int:
        return len(self.points) - 2

    @property
    def long_run(self) -> Floats:
        return np.array([noise.long_run for noise in self.noise])


@dataclass(frozen=True)
class DescriptionLength:
    """Scores segmentations of a series. ``least`` and ``floor`` are those of `fit_noise`."""

    series: Series
    observed: Bools | None
    threshold: Threshold
    least: Floats
    floor: Floats
    _unchanged: dict[bool, list[ResidualNoise]] = field(default_factory=dict)

    def noise(self, sloped: bool, points: Ints, channel: int) -> ResidualNoise:
        work = self.series.work
        rest = self.series.residuals(sloped, points, channel, out=work[0, :-1])
        if self.series.weighted:
            rest *= np.sqrt(self.series.weights[channel])
        if self.observed is not None:
            places = np.flatnonzero(self.observed[channel])
            # The noise has moved on during a long gap, so it starts afresh.
            resumed = 1 + np.flatnonzero(np.diff(places) > self.series.n / 20 + 2)
            rest, points = rest[places], np.union1d(np.searchsorted(places, points), resumed)
        return fit_noise(rest, points, sloped, self.least[channel], self.floor[channel], work[1:])

    def describe(self, cost: Cost, points: Ints) -> Description:
        """The noise's score, plus a price for each change, and one for having slopes."""
        n, changes, sloped = self.series.n, len(points) - 2, cost.sloped
        if not changes:
            noise, price = self._without_changes(sloped), 0.0
            leader = sorted(range(len(noise)), key=lambda c: noise[c].correlation_time)[
                len(noise) // 2
            ]
        else:
            noise, leader = [self.noise(sloped, points, c) for c in range(len(self.least))], 0
            if len(noise) > 1:  # a channel need not take part in the changes
                pairs = list(zip(noise, self._without_changes(sloped), strict=True))
                leader = int(np.argmin([fit.score - null.score for fit, null in pairs]))
                noise = [min(pair) for pair in pairs]
            # Many steps are cheaper to place than few. Lines get no such rebate, because short
            # ones follow any wandering noise. Short segments also absorb autocorrelation.
            price = self.threshold(n if sloped else n / changes, sloped)
            price += _ABSORBED * (2 * self.threshold.trace - 1) * (1 + sloped) ** 2 * changes / n
        slopes = sloped * (self.threshold.trace + self.threshold.largest) * math.log(n)
        score = sum(each.score for each in noise) + changes * price + slopes
        return Description(score, cost, points, noise, leader)

    def minimise(self, cost: Cost) -> tuple[Description, Ints]:
        """The best description as the cost's variances rise, and the finest segmentation tried.

        Changes look like autocorrelation and the reverse, so neither can be estimated first.
        """
        series, penalty = self.series, self.threshold(self.series.n, cost.sloped)
        polishes = max(_POLISHED_SAMPLES // series.n, 1)
        points = finest = series.partition(cost, penalty, polishes=polishes)
        trials: list[Description] = []
        while len(points) > 2:
            trial = self.describe(cost, points)
            noise = trial.noise[trial.leader]
            if noise.correlation_time < 1.1 and 100 * trial.changes < series.n and not trials:
                return trial, finest  # long segments in white noise leave nothing to explain
            # The next trial is the first without one of these changes, or further while the
            # changes are many and far below the noise.
            weakest = max(series.gains(cost, points).min() / penalty, 1)
            leap = min(noise.long_run / cost.variance[trial.leader], trial.changes / 20)
            trials.append(trial._replace(cost=cost.times(weakest)))
            cost = cost.times(max(_VARIANCE_RATIO, 1.1 * weakest, leap))
            points = series.partition(cost, penalty, among=points, polishes=polishes)
        return min([self.describe(cost, points), *trials], key=lambda each: each.score), finest

    def _without_changes(self, sloped: bool) -> list[ResidualNoise]:
        if sloped not in self._unchanged:
            whole, channels = self.series.whole, range(self.series.channels)
            self._unchanged[sloped] = [self.noise(sloped, whole, c) for c in channels]
        return self._unchanged[sloped]
