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
    starts = np.concatenate([[0], indices]).astype(np.intp)
    sizes = np.diff(starts, append=len(signal))
    return np.add.reduceat(signal, starts) / sizes[:, None], sizes
