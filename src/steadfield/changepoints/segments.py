"""Signals and their segments."""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats
from .._types import Floats, Ints


def as_signal(y: ArrayLike) -> tuple[Floats, bool]:
    """Return ``y`` checked, as (samples, channels), and whether it was one-dimensional."""
    signal = as_floats(y, "y", (1, 2))
    return signal.reshape(len(signal), -1), signal.ndim == 1


def segment_means(signal: Floats, indices: Ints) -> tuple[Floats, Ints]:
    """The mean of each segment of a (samples, channels) array, and its length."""
    points = np.zeros(len(indices) + 2, np.intp)
    points[1:-1], points[-1] = indices, len(signal)
    sizes = points[1:] - points[:-1]
    return np.add.reduceat(signal, points[:-1]) / sizes[:, None], sizes


def observed_means(values: Floats, indices: Ints) -> Floats:
    """The mean of each segment along the first axis, leaving out NaN; NaN if nothing is left."""
    starts, seen = np.append(0, indices), ~np.isnan(values)
    counts = np.add.reduceat(seen, starts, dtype=float)
    return np.add.reduceat(np.where(seen, values, 0), starts) / np.where(counts, counts, np.nan)
