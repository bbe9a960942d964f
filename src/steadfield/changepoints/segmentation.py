"""From noisy channels to their changes: the season, the size of the noise, and the cut."""

from typing import NamedTuple

import numpy as np

from .._types import Bools, Floats, Ints
from .choice import Cut, cut_by_noise, cut_by_variance
from .cleaning import Cleaned, clean, mostly_smooth
from .description import DescriptionLength
from .partition import Cost, Series
from .spread import fit_spread
from .steps import SMOOTH

_ROUGH = 1.5
_FEWEST_BLOCKS = 50
_SHORTEST_IN_HEAVY_TAILS = 4


class Segmentation(NamedTuple):
    """A cut, what its noise is like, and (place, first, last) of each change in its size."""

    cut: Cut
    spread: str = "constant"
    heavy_tails: bool = False
    noise_changes: Ints = np.empty((0, 3), np.intp)


def segment(
    signal: Floats, observed: Bools | None, shapes: tuple[bool, ...], weigh: bool, shortest: int
) -> Segmentation:
    """Cut (channels, samples) into levels or lines, as ``shapes`` allows.

    With ``weigh``, the noise may differ in size along the record.
    """
    # Filtering smears a step as it smooths the noise, so smooth data are averaged in blocks.
    blocks, seen, width = signal, observed, 1
    smooth = mostly_smooth(signal, observed, SMOOTH)
    while smooth and blocks.shape[1] >= 2 * _FEWEST_BLOCKS:
        if seen is not None:
            if (halved := seen[:, :-1:2] | seen[:, 1::2]).sum(axis=1).min() < 8:
                break
            seen = halved
        blocks, width = (blocks[:, :-1:2] + blocks[:, 1::2]) / 2, 2 * width
        smooth = mostly_smooth(blocks, seen, _ROUGH)
    smooth = smooth and (width == 1 or mostly_smooth(blocks, seen, SMOOTH))

    data = clean(blocks, seen, smooth, weigh and width == 1)
    heavy = 2 * sum(data.heavy) >= len(signal)
    fewest = max(-(-shortest // width), _SHORTEST_IN_HEAVY_TAILS if heavy else 1)
    cut = cut_by_noise(data, shapes, fewest)
    if cut is None:
        return Segmentation(cut_by_variance(signal, observed, shapes, shortest))
    if width > 1:
        return Segmentation(_at_full_rate(cut, signal, observed, width, shortest))
    found = Segmentation(cut, heavy_tails=heavy)
    return _with_spread(found, data) if weigh and cut.shows_its_noise else found


def _at_full_rate(
    cut: Cut, signal: Floats, observed: Bools | None, width: int, shortest: int
) -> Cut:
    series = Series(signal, None if observed is None else observed.astype(float), shortest)
    # A segment of one block is the middle of a step.
    middles = np.flatnonzero(np.diff(cut.points) == 1).clip(1, len(cut.points) - 2)
    points = np.delete(cut.points, middles) * width
    points[-1] = series.n
    cost = cut.cost.times(width)
    points = series.settle(cost, points)
    return cut._replace(
        series=series, cost=cost, points=points, correlation_time=cut.correlation_time * width
    )


def _with_spread(found: Segmentation, data: Cleaned) -> Segmentation:
    """Model the size of the residuals, and if it is uneven cut again with those weights."""
    cut, spreads, changes = found.cut, {}, [found.noise_changes]
    series, sloped = cut.series, cut.cost.sloped
    for channel, even in enumerate(data.even):
        if even and len(cut.points) == 2 and not sloped:
            continue
        seen = slice(None) if data.observed is None else data.observed[channel]
        rest = series.residuals(sloped, cut.points, channel)[seen]
        spread = fit_spread(rest, data.values[channel, seen] - rest, cut.correlation_time, not even)
        if spread is not None:
            spreads[channel] = spread
            changes.append(np.arange(series.n)[seen][spread.changes])
    if not spreads:
        return found

    weights, variance = series.weights.copy(), cut.cost.variance.copy()
    for channel, spread in spreads.items():
        from scipy.ndimage import maximum_filter1d

        seen = slice(None) if data.observed is None else data.observed[channel]
        weights[channel, seen] = spread.variance.mean() / maximum_filter1d(spread.variance, 5)
    series = Series(data.values, weights, series.shortest)
    lengths = DescriptionLength(series, data.observed, cut.threshold, data.least, data.floor / 4)
    for channel in spreads:
        variance[channel] = lengths.noise(sloped, cut.points, channel).long_run
    cost = Cost(sloped, variance)
    points = series.partition(cost, cut.threshold(series.n, sloped))
    follows = all(spread.follows_level for spread in spreads.values())
    return found._replace(
        cut=cut._replace(series=series, cost=cost, points=points),
        spread="follows the level" if follows else "changes",
        noise_changes=np.concatenate(changes),
    )
