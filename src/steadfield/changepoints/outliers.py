"""Outliers, and heavy or skewed tails."""

import numpy as np

from .._kernels.serial_noise import replace_spikes
from .._types import Floats

_SPIKE = 4.0  # noise deviations from the median of five
_TAIL = 3.0  # where heavy tails are clipped, in deviations of what is left
_WINDOW = 31  # wide enough that a run of large values does not carry its median along
_NEARBY = 9


def without_spikes(row: Floats, scale: Floats) -> tuple[Floats, bool]:
    """``row`` less outliers of one or two samples, and whether they are so many as to be a tail.

    ``scale`` is the noise deviation of each sample, or of all. Gaussian noise has a sample three
    deviations from the median of five once in 120, and four once in 1,500.
    """
    n, out = len(row), row.copy()
    if n < 2 * 5:
        return out, False
    large, larger = replace_spikes(row, scale, _TAIL, _SPIKE, out)
    return out, larger > 1 + n / 300 or large > 2 + n / 40


def clip_tails(row: Floats, scale: Floats) -> float:
    """Clip, in place, around the running median. Returns the noise left, in units of ``scale``."""
    from scipy.ndimage import median_filter

    medians = median_filter(row, min(_WINDOW, len(row) // 2 * 2 - 1), mode="mirror")
    limit = scale * _TAIL * max(_clipped_deviation((row - medians) / scale), 0.8)
    # A short segment that stands far out is no tail.
    nearby = median_filter(row, _NEARBY, mode="mirror")
    np.copyto(medians, nearby, where=np.abs(nearby - medians) > 2 * limit)
    row.clip(medians - limit, medians + limit, out=row)
    return _clipped_deviation(np.diff(row) / scale[-len(row) + 1 :]) / np.sqrt(2)


def _clipped_deviation(values: Floats) -> float:
    squares, limit = np.square(values), np.inf
    for _ in range(5):
        limit = _TAIL**2 * np.minimum(squares, limit).mean()
    return float(np.sqrt(limit)) / _TAIL
