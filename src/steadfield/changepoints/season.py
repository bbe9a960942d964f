"""A pattern that repeats: its period from the spectrum, and its shape by folding."""

import numpy as np

from .._types import Bools, Floats, Ints
from .partition import Cost, Series

_FEWEST_CYCLES = 4
_SIDE = 12  # frequencies on each side that a spectral line is compared with
_FALSE_ALARM = 0.003
_LOWEST_HARMONIC = 7  # the strongest line may be a day, and the period a week
_MOST_LINES = 64
_PHASES = 512
_SHORTEST_LEVEL = 8  # samples; a weekend or a winter quarter is part of a season


def find_seasons(signal: Floats, observed: Bools | None) -> tuple[list[float], Floats | None]:
    """Up to two periods of (channels, samples), such as a week and a year, and what repeats."""
    first, pattern = _find_season(signal, observed)
    if first is None or pattern is None:
        return [], None
    second, more = _find_season(signal - pattern, observed)
    if second is None or more is None:
        return [first], pattern
    # A harmonic of the first, or near one, is the first changing its shape.
    ratio = first / second
    if abs(ratio - round(ratio)) * signal.shape[1] / first < _FEWEST_CYCLES and round(ratio):
        return [first], pattern
    return [first, second], pattern + more


def _find_season(signal: Floats, observed: Bools | None) -> tuple[float | None, Floats | None]:
    """The strongest period and its repeating part, if there is one.

    Lasting levels that alternate regularly, as in a block design, are changes and not a season.
    """
    period = _find_period(signal)
    if period is None:
        return None, None
    n, whole = signal.shape[1], float(round(period))
    drift = abs(n / period - n / whole)  # in cycles over the record
    periods = [whole] * (drift < 0.3) + [period] * (drift > 0.01)
    fits = [(each, *seasonal_pattern(signal, observed, each)) for each in periods]
    if len(fits) == 2:
        as_whole, as_found = (_left_over(signal - fit[1], round(period)) for fit in fits)
        fits = fits[1:] if as_whole - as_found > 3 * np.log(n) * len(signal) else fits
    period, pattern, stepped = fits[0]
    return (None, None) if stepped or not pattern.any() else (period, pattern)


def _left_over(rest: Floats, width: int) -> float:
    """The deviance of what still swings within a period."""
    from scipy.ndimage import uniform_filter1d

    sizes = np.abs(rest - uniform_filter1d(rest, width)).mean(axis=1)
    return float(2 * rest.shape[1] * np.log(sizes + 1e-12).sum())


def _find_period(signal: Floats) -> float | None:
    """The period of the strongest line in the spectrum of (channels, samples), if it has one."""
    from scipy import fft

    n = signal.shape[1] - 1
    if n < 2 * _SIDE:
        return None
    # Differences turn a trend into a constant, and changes into outliers that can be clipped.
    steps = np.diff(signal)
    steps -= steps.mean(axis=1, keepdims=True)
    limit = 4 * np.abs(steps).mean(axis=1, keepdims=True)
    np.clip(steps, -limit, limit, out=steps)
    steps -= steps.mean(axis=1, keepdims=True)
    steps /= np.maximum(steps.std(axis=1, keepdims=True), 1e-300)
    size = 2 * fft.next_fast_len(n, real=True)  # padded, so that no line falls between two bins
    spectra = fft.rfft(steps.astype(np.float32), size)
    power = (spectra.real**2 + spectra.imag**2).sum(axis=0, dtype=float)

    lowest = int(np.ceil(_FEWEST_CYCLES * size / (n + 1))) - 1
    peaks = _likeliest_lines(power, lowest)
    lines = peaks[_stand_out(power, peaks, size / _FALSE_ALARM)]
    if not len(lines):
        return None
    strongest = lines[(power[lines] / np.sin(np.pi * lines / size)).argmax()]
    frequency = _summit(power, strongest) / size
    divisors = np.arange(1, _LOWEST_HARMONIC + 1)
    below = np.rint(frequency * size / divisors).astype(np.intp)
    present = (below >= lowest) & _stand_out(power, below, _LOWEST_HARMONIC / _FALSE_ALARM)
    return float(max(divisors[present].max(initial=1) / frequency, 2))


def _likeliest_lines(power: Floats, lowest: int) -> Ints:
    """The peaks that are highest above a running mean of the spectrum."""
    from scipy.ndimage import uniform_filter1d

    heights = power / (uniform_filter1d(power, 8 * _SIDE) + 1e-12 * power.max() + 1e-300)
    peaks = lowest + np.flatnonzero(heights[lowest:] > 3)
    beside = np.maximum(power[peaks - 1], power[np.minimum(peaks + 1, len(power) - 1)])
    peaks = peaks[power[peaks] >= beside]
    return peaks[np.argsort(-heights[peaks])[:_MOST_LINES]]


def _stand_out(power: Floats, bins: Ints, odds: float) -> Bools:
    """Whether each bin exceeds the frequencies on both sides, as noise does once in ``odds``."""
    last, offsets = len(power) - 1, 4 + np.arange(2 * _SIDE)
    sides = last - np.abs(last - np.abs(bins[:, None, None] + [offsets, -offsets]))
    background = np.median(power[sides.clip(0)], axis=2).max(axis=1) / np.log(2)
    # The tail of an F ratio, since the background is itself an estimate.
    return power[bins] > background * _SIDE * (odds ** (1 / _SIDE) - 1)


def _summit(power: Floats, peak: int) -> float:
    """The top of the parabola through a peak and its neighbours."""
    if peak == len(power) - 1:
        return float(peak)
    before, top, after = np.sqrt(power[peak - 1 : peak + 2])
    return peak + (after - before) / max(2 * (2 * top - before - after), 1e-300)


def seasonal_pattern(signal: Floats, observed: Bools | None, period: float) -> tuple[Floats, bool]:
    """Each channel's repeating part, and whether the strongest is a few lasting levels."""
    from scipy.ndimage import uniform_filter1d

    n, width = signal.shape[1], round(period)
    count = width if period == width else max(_PHASES, width)
    phases = np.rint(np.arange(n) * (count / period)).astype(np.intp) % count
    inside = np.zeros(n, dtype=bool)
    inside[width // 2 : n - (width - 1) // 2] = True
    pattern, strongest, stepped = np.zeros(signal.shape), 0.0, False
    for channel, row in enumerate(signal):
        used = inside if observed is None else inside & observed[channel]
        if np.count_nonzero(used) > 1:
            swings = (row - uniform_filter1d(row, width))[used]
            profile, means, error = _fold(swings, phases[used], count, period)
            pattern[channel] = profile[phases]
            if (strength := profile.var() / error) > strongest:
                rise = (row[-width:].mean() - row[:width].mean()) / (n - width) * period / count
                strongest = strength
                # Even stairs are a line plus a sawtooth.
                stepped = any(_is_stepped(profile, means, error, period, r) for r in (0, rise))
    return pattern, stepped


def _fold(swings: Floats, phases: Ints, count: int, period: float) -> tuple[Floats, Floats, float]:
    """The harmonics that stand out, summed at each phase; the plain means; and their variance."""
    seen = np.bincount(phases, minlength=count)
    filled, profile, rest = np.flatnonzero(seen), np.zeros(count), swings
    for _ in range(3):
        means = np.bincount(phases, rest, count)[filled] / seen[filled]
        # A phase that is never seen takes its neighbours' value.
        means = profile + np.interp(np.arange(count), filled, means, period=count)
        error = max(float(rest.var()) * count / len(swings), 1e-24)
        harmonics = np.fft.rfft(means)
        harmonics[0] = harmonics[int(period / 2) + 1 :] = 0
        harmonics[np.abs(harmonics) ** 2 < np.log(period) * error * count] = 0
        profile = np.fft.irfft(harmonics, count)
        # What a change leaks into the swings is clipped, as an outlier.
        rest = swings - profile[phases]
        rest -= rest.mean()
        limit = 3 * np.abs(rest).mean()
        rest = rest.clip(-limit, limit)
    return profile, means - means.mean(), error


def _is_stepped(profile: Floats, means: Floats, error: float, period: float, rise: float) -> bool:
    """Whether levels that each last a while describe a cycle about as briefly as harmonics."""
    count, price = len(means), 2 * np.log(len(means))
    if period < _SHORTEST_LEVEL:
        return False
    start = np.abs(profile - np.roll(profile, 1)).argmax()
    cycle = np.roll(means, -start) + rise * np.arange(count)
    series, cost = Series(cycle[None]), Cost(False, np.array([error]))
    points = series.partition(cost, 3 * price)
    lengths = np.diff(points) * period / count
    lasting = lengths >= _SHORTEST_LEVEL
    harmonics = np.count_nonzero(np.abs(np.fft.rfft(profile)) ** 2 > error)
    smooth = np.sum((means - profile) ** 2) / error + price * harmonics
    stepped = series.misfit(cost, points) + price * len(lengths)
    return bool(stepped < smooth + count and lengths[lasting].sum() > 0.9 * period)
