"""Which changes count: those that exceed the noise or, where there is none, the large ones."""

import math
from typing import Literal, NamedTuple

import numpy as np

from .._types import Bools, Floats, Ints
from .cleaning import Cleaned, without_lone_outliers
from .description import Description, DescriptionLength, ResidualNoise
from .partition import Cost, Series
from .steps import is_smooth
from .threshold import Threshold

Reference = Literal["noise", "given noise", "slow noise", "variance"]

_FEWEST_CORRELATION_TIMES = 4  # in a stretch that is to tell of its noise
_DISAGREEMENT = 4.0  # between two estimates of one long-run variance
_LONG = 20  # correlation times; a random walk looks white only in shorter pieces
_VISIBLE = 1 / 8  # of the whole variance


class Cut(NamedTuple):
    """A segmentation, and what its changes were judged against."""

    series: Series
    cost: Cost
    threshold: Threshold
    points: Ints
    judged_against: Reference
    correlation_time: float = 1.0

    @property
    def shows_its_noise(self) -> bool:
        """Whether the record holds enough independent residuals to tell how their size varies."""
        return self.judged_against == "noise" and _LONG * self.correlation_time < self.series.n


def cut_by_noise(data: Cleaned, shapes: tuple[bool, ...], shortest: int) -> Cut | None:
    """The changes that exceed the noise; None if no pieces and noise describe the data."""
    series = Series(data.values, data.weights, shortest)
    threshold = Threshold.of(data.values, data.white)
    lengths = DescriptionLength(series, data.observed, threshold, data.least, data.floor)
    start = _first_variances(data)
    trials = [lengths.minimise(Cost(sloped, start)) for sloped in shapes]
    best, finest = min(trials, key=lambda trial: trial[0].score)
    sloped, n = best.cost.sloped, series.n
    noise = best.noise[best.leader]
    whole = series.variance(best.leader)
    cost = Cost(sloped, best.long_run)
    is_slow = noise.flicker or (noise.correlation_time > 2 and noise.long_run > whole)

    if not best.changes:
        believed = [
            _is_noise(each, n, sloped, even and not data.smooth)
            for each, even in zip(best.noise, data.even, strict=True)
        ]
        if 2 * sum(believed) < len(believed):
            return None
        if data.smooth or is_slow:
            # A walk has no long-run variance, but a user's own penalty needs a unit.
            most = [each.variance * n / _LONG for each in best.noise]
            cost = Cost(sloped, np.minimum(cost.variance, most))
            return Cut(series, cost, threshold, best.points, "noise", noise.correlation_time)
    elif data.smooth:
        return None
    elif is_slow:
        # Against such noise a change shows by its suddenness, which the long-run variance misses.
        is_large = best.cost.variance[best.leader] >= whole
        is_lasting = (
            not sloped
            and _FEWEST_CORRELATION_TIMES * noise.correlation_time * (best.changes + 1) < n
        )
        if not (is_large or is_lasting):
            return None
        cost = Cost(sloped, np.minimum(best.long_run, np.maximum(best.cost.variance, whole)))
        return Cut(series, cost, threshold, best.points, "slow noise", noise.correlation_time)

    penalty = threshold(n, sloped)
    is_coarser = bool((cost.variance >= start).all())
    points = series.partition(cost, penalty, among=finest if is_coarser else None)
    if len(points) > 2 and not _pieces_hold(lengths, best, cost, points, whole):
        return None
    return Cut(series, cost, threshold, points, "noise", noise.correlation_time)


def cut_by_variance(
    signal: Floats, observed: Bools | None, shapes: tuple[bool, ...], shortest: int
) -> Cut:
    """The changes that explain a good part of the whole variance.

    A record that wanders can be cut ever more finely, and every cut is significant. What its
    reader means by a change is one that is large on the scale of the record.
    """
    values = without_lone_outliers(signal, observed)
    series = Series(values, None if observed is None else observed.astype(float), shortest)
    variance = np.maximum(values.var(axis=1, where=True if observed is None else observed), 1e-24)
    threshold, cuts = Threshold.of(values, variance), []
    for sloped in shapes:
        cost, penalty = Cost(sloped, variance), threshold(series.n, sloped)
        points = series.partition(cost, penalty)
        fit = values.size * math.log(series.misfit(cost, points) + 1e-20)
        total = fit + penalty * (len(points) - 2)
        cuts.append((total + sloped * threshold.trace * math.log(series.n), cost, points))
    _, cost, points = min(cuts, key=lambda cut: cut[0])
    if cost.sloped and (series.sharpness(cost, points) < 0).all():
        points = series.whole
    return Cut(series, cost, threshold, points, "variance")


def _first_variances(data: Cleaned) -> Floats:
    """A little under white noise like the steps, so that the final changes are among the first."""
    start = 0.8 * data.white
    if len(start) > 1:
        # One wandering channel would otherwise decide every trial segmentation.
        for channel, row in enumerate(data.values):
            if is_smooth(row, 1.5):
                alone = cut_by_noise(data.channel(channel), (False,), 1)
                start[channel] = row.var() if alone is None else 0.8 * alone.cost.variance[0]
    return start


def _is_noise(noise: ResidualNoise, n: int, sloped: bool, even: bool) -> bool:
    """Noise forgets its past several times within the record, or else is of a plain kind."""
    returns = noise.crossings >= 2 + sloped  # a fitted line alone makes a curve cross twice
    return (_FEWEST_CORRELATION_TIMES * noise.correlation_time <= n and returns) or (
        noise.plain and even
    )


def _pieces_hold(
    lengths: DescriptionLength, best: Description, cost: Cost, points: Ints, whole: float
) -> bool:
    """Whether the segments are real, and not a curve or a random walk cut until it looks rough.

    They must leave the noise that they were cut for. Then levels are real if they last long or
    the noise is plain to see; otherwise most segments must meet sharply.
    """
    series, noise = lengths.series, best.noise[best.leader]
    if len(points) != len(best.points):
        left = lengths.noise(cost.sloped, points, best.leader)
        if left.long_run > _DISAGREEMENT * noise.long_run:
            return False
    are_long = series.n > _LONG * noise.correlation_time * (best.changes + 1)
    if not cost.sloped and (are_long or noise.long_run > _VISIBLE * whole):
        return True
    sharpness = series.sharpness(cost, points)
    return bool(np.quantile(sharpness, 0.25) > lengths.threshold(series.n, cost.sloped))
