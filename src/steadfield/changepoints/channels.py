"""The channels of a signal, on a common scale, sorted by what can be learnt from each."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats, check_finite
from .._types import Bools, Floats, Ints
from ..exceptions import InputError

_MOST_SAMPLES, _MOST_VALUES = 20_000_000, 30_000_000  # keep the memory under 8 GB
FEWEST_SAMPLES = 4  # in a channel that is to be searched, or to have gaps


class Channels(NamedTuple):
    """(channels, samples) that span at most 1, with gaps bridged by straight lines.

    ``observed`` is None without gaps. ``resolution`` is the rounding error of the scaled values,
    and infinite for a constant channel.
    """

    signal: Floats
    observed: Bools | None
    spans: Floats
    resolution: Floats

    def seen(self, channel: int) -> Floats:
        row = self.signal[channel]
        return row if self.observed is None else row[self.observed[channel]]


def as_gapped(y: ArrayLike) -> tuple[Floats, Bools | None]:
    """``y`` as checked floats in which NaN marks a gap, and which are observed, if not all."""
    try:
        shape = np.shape(y)
    except ValueError as error:
        raise InputError(f"y must be a dense array of numbers ({error}).") from error
    if math.prod(shape) > _MOST_VALUES or max(shape, default=0) > _MOST_SAMPLES:
        raise InputError(
            f"y has shape {shape}, and the limit is {_MOST_SAMPLES:,} samples or {_MOST_VALUES:,} "
            "values; average it in blocks, or search it in parts."
        )
    if not np.ma.isMaskedArray(y):
        try:
            return as_floats(y, "y", (1, 2)), None
        except InputError:
            pass
    import pandas as pd

    array: np.ma.MaskedArray = np.ma.asarray(y)
    missing = np.ma.getmaskarray(array) | pd.isna(array.data)
    columns = getattr(y, "columns", None)
    filled = array.data.copy()
    filled[missing] = 0
    if filled.dtype.kind == "f":
        check_finite(filled, "y", columns)
    values = as_floats(filled, "y", (1, 2))
    table = missing.reshape(len(values), -1)
    scarce = table.any(axis=0) & ((~table).sum(axis=0) < FEWEST_SAMPLES)
    if scarce.any():
        column = int(scarce.argmax())
        name = column if columns is None else repr(columns[column])
        raise InputError(
            f"y holds NaN at row {table[:, column].argmax()}"
            f"{f', column {name}' if values.ndim > 1 else ''}, and under {FEWEST_SAMPLES} values "
            "beside its gaps; remove that channel, or fill it in."
        )
    return np.where(missing, np.nan, values), ~missing if missing.any() else None


def scale_channels(values: Floats, observed: Bools | None) -> Channels:
    """From (samples, channels)."""
    signal = np.array(values.T, order="C")
    if observed is not None:
        observed = np.ascontiguousarray(observed.T)
        for row, seen in zip(signal, observed, strict=True):
            row[~seen] = np.interp(np.flatnonzero(~seen), np.flatnonzero(seen), row[seen])
    origins = signal[:, :1].copy()
    signal -= origins
    spans = np.maximum(signal.max(axis=1), -signal.min(axis=1))
    rounding = 2e-15 * (np.abs(origins[:, 0]) + spans)
    varying = spans > rounding
    spans[~varying] = 1
    signal /= spans[:, None]
    return Channels(signal, observed, spans, np.where(varying, rounding / spans, np.inf))


def exact_jumps(row: Floats, resolution: float) -> Ints | None:
    """The jumps of a channel that holds each value for two samples or more; else None."""
    if abs(row[1] - row[0]) > resolution:
        return None
    jumps = np.flatnonzero(np.abs(np.diff(row)) > resolution) + 1
    return jumps if np.diff(jumps, append=len(row)).min(initial=2) >= 2 else None


def is_monotone(row: Floats) -> bool:
    """Whether a channel keeps moving one way, like a clock or a running total."""
    start = np.diff(row[:64])
    if len(row) < 12 or start.min() < 0 < start.max():
        return False
    steps = np.diff(row)
    return not steps.min() < 0 < steps.max() and 2 * int(np.count_nonzero(steps)) > len(steps)
