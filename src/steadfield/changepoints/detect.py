"""Change points without a penalty to choose."""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats
from .._types import Floats, Ints
from ..exceptions import InputError
from .noise import Threshold, autoregression, remove_outliers, smoothness, step_scales
from .partition import partition
from .result import Changepoints
from .segments import as_signal, segment_means

_SMOOTH = 2.3  # AR(1) noise stays below 2
_ROUGH = 1.5
_FEWEST_BLOCKS = 50
_SETTLED = 0.07  # a noise estimate this close to the one in use changes nothing


def find_changepoints(y: ArrayLike, *, noise_sd: ArrayLike | None = None) -> Changepoints:
    """Find where the level of a signal changes.

    Minimises the residual sum of squares, in units of each channel's long-run noise variance,
    plus ``1 + 2 sqrt(ln N) + 2 ln N`` for each change (more for several channels). The noise may
    be autocorrelated, and correlated between channels. A lone outlier is not a change.

    Parameters
    ----------
    y : array of shape (samples,) or (samples, channels)
        Channels share their change points; each may have its own unit and offset.
    noise_sd : float or array of shape (channels,), optional
        Take the noise to be white with this deviation, in the units of ``y``, and estimate nothing.
        Use it too to say how much movement still counts as none.

    Returns
    -------
    Changepoints
        ``indices`` holds the first sample of each new segment and ``levels`` the segment means.
    """
    values, flat = as_signal(y)
    signal = np.subtract(values.T, values[:1].T, order="C")
    spans = np.maximum(signal.max(axis=1), -signal.min(axis=1))
    resolution = 8 * np.finfo(float).eps * (np.abs(values[0]) + spans)
    varying = spans > resolution
    given = None if noise_sd is None else _as_deviations(noise_sd, len(signal))[varying]
    if not varying.all():
        signal, spans, resolution = signal[varying], spans[varying], resolution[varying]
    signal /= spans[:, None]

    deviations = np.zeros(values.shape[1])
    if not len(signal):
        indices = np.empty(0, np.intp)
    elif given is None:
        indices, scales = _detect(signal, resolution / spans)
        deviations[varying] = scales * spans
    else:
        penalty = Threshold(len(signal), np.sqrt(len(signal)), 1.0)(len(values))
        indices, deviations[varying] = partition(signal, given / spans, penalty)[1:-1], given
    levels = segment_means(values, indices)[0]
    names = [str(name) for name in getattr(y, "columns", [])] or None
    if flat:
        return Changepoints(indices, levels[:, 0], deviations[0], values[:, 0], names)
    return Changepoints(indices, levels, deviations, values, names)


def _as_deviations(noise_sd: ArrayLike, channels: int) -> Floats:
    given = as_floats(noise_sd, "noise_sd", (0, 1))
    if given.size not in (1, channels) or given.min() <= 0:
        raise InputError(f"noise_sd must be one number above 0, or one for each of {channels}.")
    return np.broadcast_to(given, channels)


def _detect(signal: Floats, resolution: Floats) -> tuple[Ints, Floats]:
    """Take the jumps of noise-free channels as they are, and search the noisy ones."""
    indices, scales = np.empty(0, np.intp), np.zeros(len(signal))
    noisy: list[int] = []
    counters: list[int] = []
    for channel, row in enumerate(signal):
        if (jumps := _exact_jumps(row, resolution[channel])) is not None:
            indices = np.union1d(indices, jumps)
        else:
            (counters if _only_counts(row) else noisy).append(channel)
    if not noisy and not len(indices):
        noisy = counters
    scales[counters] = np.inf
    if noisy and signal.shape[1] > 3:
        found, scales[noisy] = _search(signal if len(noisy) == len(signal) else signal[noisy])
        indices = np.union1d(indices, found)
    return indices, scales


def _exact_jumps(row: Floats, resolution: float) -> Ints | None:
    """The jumps of a channel that holds each value for two samples or more; else None."""
    if abs(row[1] - row[0]) > resolution:
        return None
    jumps = np.flatnonzero(np.abs(np.diff(row)) > resolution) + 1
    return jumps if np.diff(jumps, append=len(row)).min(initial=2) >= 2 else None


def _only_counts(row: Floats) -> bool:
    """Whether a channel keeps moving one way, like a clock or a running total: it has no level."""
    start = np.diff(row[:64])
    if len(row) < 12 or start.min() < 0 < start.max():
        return False
    steps = np.diff(row)
    return not steps.min() < 0 < steps.max() and 2 * int(np.count_nonzero(steps)) > len(steps)


def _search(signal: Floats) -> tuple[Ints, Floats]:
    """Filtering smears a step as it smooths the noise, so average smooth data in blocks first."""
    blocks, width, limit = signal, 1, _SMOOTH
    while blocks.shape[1] >= 2 * _FEWEST_BLOCKS and np.median(smoothness(blocks)) > limit:
        blocks, width, limit = _halve(blocks), 2 * width, _ROUGH
    points, scales = _fit(blocks)
    if width == 1:
        return points[1:-1], scales
    # A segment of one block is the middle of a step.
    indices = np.delete(points, np.flatnonzero(np.diff(points) == 1).clip(1, len(points) - 2))[1:-1]
    return _sharpen(signal / scales[:, None], indices * width, width), scales * np.sqrt(width)


def _halve(signal: Floats) -> Floats:
    return (signal[:, :-1:2] + signal[:, 1::2]) / 2


def _sharpen(signal: Floats, indices: Ints, width: int) -> Ints:
    """Move each change, by under a block, to where the signal passes from one level to the next."""
    levels = segment_means(signal.T, indices)[0]
    windows = indices[:, None] + np.arange(-width, width - 1)
    offsets = signal.T[windows] - (levels[1:] + levels[:-1])[:, None] / 2
    lean = np.einsum("kwc,kc->kw", offsets, np.diff(levels, axis=0))
    return indices - width + 1 + np.cumsum(lean, axis=1).argmin(axis=1)


def _fit(signal: Floats) -> tuple[Ints, Floats]:
    """The segmentation (0, changes, N) and the long-run noise deviations, estimated together.

    Changes look like autocorrelation, and autocorrelation like changes. So segment at rising
    penalties, and take the noise from the segmentation that describes the data most briefly.
    """
    channels, n = signal.shape
    scales, least = step_scales(signal)
    threshold = Threshold.of(signal, scales)
    remove_outliers(signal, scales)
    if channels > 1:
        # One wandering channel would otherwise decide every trial segmentation.
        for channel in np.flatnonzero(smoothness(signal) > _ROUGH):
            scales[channel] = _fit(signal[channel : channel + 1].copy())[1][0]

    null = autoregression(signal, np.array([0, n]), least)
    best, noise, long_memory = 0.0, null.deviation, null.long_memory
    while len(points := partition(signal, scales, threshold(n))) > 2:
        fit = autoregression(signal, points, least)
        helps = fit.score < null.score  # a channel need not take part in the changes
        deviation = np.where(helps, fit.deviation, null.deviation)
        changes = len(points) - 2
        score = (fit.score - null.score)[helps].sum() + changes * threshold(n / changes)
        if score < best:
            best, noise = score, deviation
            long_memory = np.where(helps, fit.long_memory, null.long_memory)
            if np.abs(np.log(noise / scales)).max() < _SETTLED and not long_memory.any():
                return points, scales
        elif (scales > 2 * noise).all():
            break
        scales = scales * max(1.7, (fit.deviation / scales).min())
    if long_memory.any() and n >= 4 * _FEWEST_BLOCKS:
        # A short autoregression cannot see the slowest noise, as of a 1/f spectrum; a coarser can.
        coarse = 2 * _fit(_halve(_halve(signal[long_memory])))[1]
        noise[long_memory] = np.maximum(noise[long_memory], coarse)
    return partition(signal, noise, threshold(n)), noise
