"""The noise's pattern in time: its variance on each cosine of the window.

Stationary noise has nearly independent cosine coefficients, so dividing by their spreads whitens
time. The spreads are the trials' where there are any. Otherwise the channels are the replicates:
a response fills a few directions of the window, and the noise all of them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, ndimage

from ..._types import Floats, Ints
from .problem import FEWEST_LOCATIONS, Problem

_BAND = 0.98  # of the noise's power, weighted by frequency; the rest is a filter's stop band
_MOST_COSINES = 384
_FEWEST = 4  # samples in which noise can be told from a response
_DRIFT = 10.0  # pi squared: a random walk's variance over a baseline, per unit of its first cosine
_PROBES = 100
_SLOWEST_HZ = 2.5  # that the usual 200 ms of baseline leave in a covariance
_MOST_STRIPPED = 12
_PROMINENT = 2.0  # times the largest singular value of noise, in power
_PRECISION = 1e-4  # no noise is taken to be smaller than this share of the data


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A window on its cosines, in units of the noise.

    Attributes
    ----------
    cosines : ndarray (bins,)
        Which are used: how many half periods each has in the window.
    spreads : ndarray (samples,)
        The noise on every cosine, used or not.
    data : ndarray (rank, bins)
    trials : ndarray (groups, rank, bins) or None
        Noise like that in ``data``.
    """

    cosines: Ints
    spreads: Floats
    data: Floats
    trials: Floats | None

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """Measure the noise of a recalibrated problem."""
        data, probes = cosine_transform(problem.data), dipolar_probes(problem)
        floor = _PRECISION**2 * np.mean(data**2)
        trials = None
        if problem.held_out is not None and problem.deviations is not None:
            trials = cosine_transform(problem.held_out[..., problem.window])
            variances = np.maximum(np.mean((probes @ trials) ** 2, axis=(0, 1)), floor)
            edge = _band_edge(np.mean(trials**2, axis=(0, 1)) + floor)
        else:
            variances, edge = _from_window(data, probes, floor)
            if problem.held_out is None:
                variances = _with_drift(variances, edge, problem.measured.info["sfreq"])
            else:
                measured = np.maximum(_from_baseline(probes @ problem.held_out[0], problem), floor)
                # A response fills a minority of the cosines, and louder noise fills them all.
                louder = (
                    np.quantile((variances / measured)[:edge], 0.3)
                    if data.shape[1] >= _FEWEST
                    else 1
                )
                measured[edge:] = np.maximum(measured, variances)[edge:]
                variances = max(louder, 1.0) * measured
        cosines = _strongest(data[:, :edge] ** 2, variances)
        spreads = np.sqrt(variances)
        if trials is not None:
            trials = trials[..., cosines] / spreads[cosines]
        data = data[:, cosines] / spreads[cosines]
        return cls(cosines, spreads, data, trials)

    def whiten(self, courses: Floats) -> Floats:
        """Take time courses (..., samples) to the coordinates of ``data``."""
        return (cosine_transform(courses) / self.spreads)[..., self.cosines]


def dipolar_probes(problem: Problem) -> Floats:
    """Unit maps (probes, rank) of sources, which gather more brain noise than other maps."""
    fields = problem.typical_fields
    if len(problem.sources.positions) < FEWEST_LOCATIONS:
        return np.eye(problem.rank)
    stride = 3 * (fields.shape[1] // (3 * _PROBES)) + 1  # takes each axis in turn
    probes = (problem.whitener @ fields[:, ::stride]).T
    lengths = np.linalg.norm(probes, axis=1, keepdims=True)
    return (probes / lengths.clip(1e-300))[lengths[:, 0] > 1e-3 * lengths.max()]


def cosine_transform(courses: Floats) -> Floats:
    return fft.dct(courses, norm="ortho")


def smoothed(values: Floats) -> Floats:
    """Average along the last axis, over a band that widens with frequency."""
    index = np.arange(values.shape[-1])
    reach = (index > 0) + index // 6
    starts, ends = index - reach + (index == 1), np.minimum(index + reach + 1, len(index))
    sums = np.cumsum(np.insert(values, 0, 0, axis=-1), axis=-1, dtype=float)
    return (sums[..., ends] - sums[..., starts]) / (ends - starts)


def _from_baseline(baseline: Floats, problem: Problem) -> Floats:
    """The variances on the window's cosines, from the baseline's courses (probes, samples).

    A baseline says nothing of drifts slower than itself, so those are taken to be a random walk.
    """
    length, samples = baseline.shape[1], len(problem.times)
    power = smoothed(np.mean(cosine_transform(baseline) ** 2, axis=0)[1:])
    cosines = np.maximum(np.arange(samples), 0.5) * length / samples
    variances = np.interp(cosines, np.arange(1, length), power) * np.maximum(1 / cosines, 1) ** 2
    # The window's mean holds the error of the baseline's, and the drift between the two.
    lag = (
        abs(problem.window.start - problem.reference.samples.start + (samples - length) / 2)
        / length
    )
    drift = _DRIFT * lag * samples * power[0] / length
    variances[0] += drift
    return variances


def _with_drift(variances: Floats, edge: int, sfreq: float) -> Floats:
    """Allow for drift without a baseline, as far as the noise is coloured like the brain's."""
    hertz = np.maximum(np.arange(len(variances)), 0.35) * sfreq / (2 * len(variances))
    if edge < 3 * _FEWEST:
        return variances
    slope = np.polyfit(np.log(hertz[2:edge]), np.log(variances[2:edge]), 1)[0]
    slowest = max(_SLOWEST_HZ, hertz[2])
    level = np.interp(slowest, hertz, variances)
    drift = level * (slowest / hertz) ** np.clip(-4 * slope, 0, 2)
    return np.where(hertz < slowest, np.maximum(variances, drift), variances)


def _from_window(data: Floats, probes: Floats, floor: float) -> tuple[Floats, int]:
    """The variances that remain without the window's prominent components, and the band's edge."""
    rank, samples = data.shape
    if samples < _FEWEST:  # the covariance stands
        return np.full(samples, float(samples)), samples
    variances, band = np.full(samples, np.mean(data**2)), samples
    for sweep in range(4):
        scaled = data[:, :band] / np.sqrt(variances[:band])
        power, patterns = _leading(scaled, min(_MOST_STRIPPED, rank // 4, band // 3))
        if sweep:
            patterns = patterns[:, power > _PROMINENT * (np.sqrt(rank) + np.sqrt(band)) ** 2]
        courses = patterns.T @ scaled
        courses /= np.linalg.norm(courses, axis=1, keepdims=True).clip(1e-300)
        left = np.ones(samples)
        left[:band] -= np.sum(courses**2, axis=0)
        rest = data - patterns @ (patterns.T @ data)
        variances = _filled(np.sum(rest**2, axis=0) / (rank - len(courses)), left, rank, floor)
        band = _band_edge(variances)
    probes = probes - probes @ patterns @ patterns.T
    dipolar = np.sum((probes @ rest) ** 2, axis=0) / np.sum(probes**2)
    return np.maximum(variances, _filled(dipolar, left, rank / 8, floor)), band


def _filled(power: Floats, left: Floats, freedom: float, floor: float) -> Floats:
    """Where a component took a cosine's noise with it, the neighbours speak for it."""
    left = left.clip(0.01)
    own = np.log(np.maximum(power / left, floor))
    trust = left**2 * freedom / (left**2 * freedom + 100)
    around = ndimage.gaussian_filter1d(np.array([own * trust, trust]), 1.5, mode="reflect")
    return np.exp(trust * own + (1 - trust) * around[0] / around[1])


def _leading(data: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest squared singular values and their left vectors, by the smaller Gram matrix."""
    wide = data.shape[1] > len(data)
    values, vectors = np.linalg.eigh(data @ data.T if wide else data.T @ data)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return values, vectors if wide else np.linalg.qr(data @ vectors).Q


def _band_edge(variances: Floats) -> int:
    """Past a filter's edge the cosines hold only leakage, which is the same few numbers again."""
    weighted = np.cumsum(variances * np.arange(len(variances)))
    edge = int(np.searchsorted(weighted, _BAND * weighted[-1])) + 1
    return len(variances) if edge > 0.9 * len(variances) else edge


def _strongest(power: Floats, variances: Floats) -> Ints:
    """All cosines or, of very many, the slowest and those that stand out most."""
    scores = power.sum(axis=0) / variances[: power.shape[1]]
    scores[: _MOST_COSINES // 2] = np.inf
    return np.sort(np.argsort(-scores, kind="stable")[:_MOST_COSINES])
