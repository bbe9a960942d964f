"""Rows that a table with evenly spaced times leaves out."""

import numpy as np

from .._types import Ints

_SLACK = 0.1  # of a step: summer time, leap days and rounded time stamps
_SPARSEST = 4  # steps for each row


def grid_places(times: np.ndarray | None, rows: int) -> Ints:
    """Each row's place on the even grid that its times lie on; if there is none, its number."""
    if times is None or rows < 3:
        return np.arange(rows)
    if times.dtype.kind == "M" and np.abs(np.diff(times)).min() >= np.timedelta64(28, "D"):
        months = times.astype("datetime64[M]")
        # Steps of four weeks put two rows in some month, and are even as they stand.
        times = months if np.diff(months).astype(bool).all() else times
    steps = np.abs(np.diff(times).astype(float))
    if steps.min() > 0:
        steps /= np.quantile(steps, 0.5, method="lower")
        whole = np.maximum(np.rint(steps), 1)
        if np.abs(steps - whole).max() < _SLACK and whole.sum() < _SPARSEST * rows:
            return np.append(0, np.cumsum(whole)).astype(np.intp)
    return np.arange(rows)


def grid_times(times: np.ndarray | None, places: Ints) -> np.ndarray | None:
    """A time for every place on the grid."""
    if times is None or places[-1] + 1 == len(places):
        return times
    offsets = times - times[0]
    between = np.interp(np.arange(places[-1] + 1), places, offsets.astype(float))
    return times[0] + between.astype(offsets.dtype)
