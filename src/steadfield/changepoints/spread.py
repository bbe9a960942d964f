"""Noise of uneven size, in one channel: it changes at places of its own, or follows the level."""

import math
from typing import NamedTuple

import numpy as np

from .._types import Floats, Ints
from .description import fit_noise
from .partition import PLAUSIBLE, Cost, Series
from .threshold import Threshold

_SHORTEST = 10  # samples; fewer say little of a variance
_WIDEST_RATIO = 1e3  # of deviations, which keeps cumulative weights precise


class Spread(NamedTuple):
    """Each sample's noise variance, and a row (place, first, last) for each change of its own."""

    variance: Floats
    changes: Ints
    follows_level: bool


def local_deviation(row: Floats, channels: int) -> Floats | None:
    """Each sample's noise deviation, judged from the steps; None if it does not change."""
    steps = np.diff(row)
    steps -= np.median(steps[:: len(row) // 1024 + 1])
    points = _spread_points(steps, channels)
    if len(points) == 2:
        return None
    from scipy.ndimage import maximum_filter1d

    sizes = np.diff(points)
    deviations = np.add.reduceat(np.abs(steps), points[:-1]) / sizes * (math.sqrt(math.pi) / 2)
    lowest = max(_rounding(steps) / 2, deviations.max() / _WIDEST_RATIO)
    sizes[-1] += 1
    # The places are not exact, and a noisy sample taken for a quiet one would pass for a change.
    return maximum_filter1d(np.repeat(deviations.clip(lowest), sizes), _SHORTEST + 1)


def fit_spread(rest: Floats, level: Floats, correlation_time: float, search: bool) -> Spread | None:
    """The briefest account of the residuals' size; None if that is a constant.

    With ``search``, the size may change at places of its own.
    """
    n, squares = len(rest), np.square(rest)
    if n < 2 * _SHORTEST or not squares.any():
        return None
    lowest = max(squares.mean() / _WIDEST_RATIO**2, _rounding(np.diff(rest + level)) ** 2 / 4)
    none, penalty = np.empty((0, 3), np.intp), Threshold.independent(1)(n)
    accounts = [
        (Spread(law, none, True), penalty / 2) for law in _level_laws(squares, level, lowest)
    ]
    if search and len(points := _spread_points(rest, 1)) > 2:
        changes = _locate(squares + lowest, points, correlation_time)
        points[1:-1] = changes[:, 0]
        sizes = np.diff(points)
        variance = np.repeat((np.add.reduceat(squares, points[:-1]) / sizes).clip(lowest), sizes)
        accounts.append((Spread(variance, changes, False), penalty * len(changes)))

    best, most, constant = None, 0.0, _deviance(squares, np.array([max(squares.mean(), lowest)]))
    for spread, price in accounts:
        gain = constant - _deviance(squares, spread.variance)
        gain = gain / _dispersion(squares / spread.variance, correlation_time) - price
        if gain > most:
            best, most = spread, gain
    return best


def _rounding(steps: Floats) -> float:
    """The step in which data are rounded, if they are so coarse that they often stand still."""
    sizes = np.abs(steps[:: len(steps) // 4096 + 1])
    moves = sizes[sizes > 1e-12]
    return float(moves.min()) if 0 < len(moves) < 0.95 * len(sizes) else 0.0


def _spread_points(noise: Floats, channels: int) -> Ints:
    """The changes of level in a bounded score of the size, which heavy tails do not mislead."""
    n, sizes = len(noise), np.abs(noise)
    if n < 2 * _SHORTEST or sizes.mean() < 1e-12:
        return np.array([0, n])
    sizes /= sizes + sizes.mean()
    series, variance = Series(sizes[None], shortest=_SHORTEST), sizes.var() + 1e-6
    penalty = Threshold.independent(1)(n * channels)
    points = series.partition(Cost(False, np.array([variance])), penalty)
    for _ in range(2):
        if len(points) > 2:
            rest = series.residuals(False, points, 0)
            variance = fit_noise(rest, points, False, 1e-6, 1e-6, series.work[1:]).long_run
            points = series.partition(Cost(False, np.array([variance])), penalty, among=points)
    return points


def _level_laws(squares: Floats, level: Floats, lowest: float) -> list[Floats]:
    """Variances linear in the level, as of counts, and with a root linear in it, as of prices."""
    span, laws = np.ptp(level), []
    if span < 1e-12:
        return []
    x = (level - level.min()) / span
    for sizes, power in ((squares, 1), (np.sqrt(squares), 2)):
        law, least = np.full(len(x), sizes.mean()), lowest ** (1 / power)
        for _ in range(3):  # a regression whose errors grow with its mean
            weights = law**-2
            centre, mean = weights @ x / weights.sum(), weights @ sizes / weights.sum()
            weights *= x - centre
            slope = weights @ sizes / (weights @ x)
            ends = np.array([mean - slope * centre, mean + slope * (1 - centre)])
            low, high = ends.clip(max(least, law.min() / 30))
            law = low + (high - low) * x
        law **= power
        laws.append((law * np.mean(squares / law)).clip(lowest))
    return laws


def _deviance(squares: Floats, variance: Floats) -> float:
    return float(np.sum(squares / variance) + len(squares) * np.log(variance).mean())


def _dispersion(ratios: Floats, correlation_time: float) -> float:
    """How much more a mean of squares varies than that of white Gaussian noise."""
    return max(float(ratios.var()) / 2, 1.0) * (correlation_time + 1 / correlation_time) / 2


def _locate(squares: Floats, points: Ints, correlation_time: float) -> Ints:
    """The likeliest, first and last plausible place of each change, between its neighbours."""
    changes, a = np.empty((len(points) - 2, 3), np.intp), 0
    for i, b in enumerate(points[2:]):
        sums = np.cumsum(squares[a:b])
        left = np.arange(_SHORTEST, b - a - _SHORTEST + 1)
        right = b - a - left
        before, after = sums[left - 1] / left, (sums[-1] - sums[left - 1]) / right
        deviance = left * np.log(before) + right * np.log(after)
        best = deviance.argmin()
        variance = np.repeat([before[best], after[best]], [left[best], right[best]])
        margin = PLAUSIBLE * _dispersion(squares[a:b] / variance, correlation_time)
        changes[i] = a + left[[best, *np.flatnonzero(deviance <= deviance[best] + margin)[[0, -1]]]]
        a = changes[i, 0]
    return changes
