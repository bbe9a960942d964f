"""Changes of power between two windows: in which band, where, and whether they are real."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ...._types import Floats
from ....exceptions import InputError
from ...problem import Problem
from ...problem.baseline import time_window
from ...problem.channels import kind_mean
from ...problem.response import sign_flips
from ...problem.trials import Trials
from ...problem.whitening import colourer

Band = tuple[float, float]
FEWEST_TRIALS = 8  # with fewer, no change can reach the level
_LEVEL, _FLIPS = 0.05, 1000
_MOST_LOADING = 10.0
_CONCENTRATION = 0.98  # of a sequence's power in the band; alpha is strong enough to leak past less
_MOST_PEAKS = 10
_LONGEST_SEGMENT = 2000  # samples
_PIECE = 10**6  # values of the filters' outputs that are held at once


@dataclass(frozen=True)
class Change:
    """A place at which the power differs between the windows."""

    location: int
    direction: Floats  # (orientations,)
    weights: Floats  # (rank,), its unit-gain filter
    relative: float  # the active window's power over the control's, less one
    p: float  # allows for all locations


def on_the_sensors(problem: Problem) -> Problem:
    """Return the problem with each kind of channel scaled by its noise, but not whitened.

    A covariance of the trials holds the rhythm itself. Whitening by it would be a beamformer with
    no regularisation, in which any error of the lead field cancels the source.
    """
    root = colourer(problem.whitener, problem.projector)
    root /= np.sqrt(kind_mean(np.sum(root**2, axis=1), problem.kinds))[:, None]
    return replace(problem, whitener=np.linalg.qr(root).R @ problem.whitener)


def over_the_noise(active: Floats, control: Floats) -> tuple[Floats, Floats]:
    """Both covariances, in units of a typical direction's variance, which is the band's noise."""
    moments = second_moment(active), second_moment(control)
    values = np.linalg.eigvalsh((moments[0] + moments[1]) / 2)
    level = np.median(values[values > 1e-10 * values[-1]])
    return moments[0] / level, moments[1] / level


def paired_samples(
    trials: Trials, problem: Problem, control: tuple[float, float], band: Band | None
) -> tuple[Floats, Floats]:
    """Return each trial's whitened samples (trials, rank, n) in the window and in the control.

    With a band they are its Slepian coefficients, so nothing is filtered across the windows'
    edges. Both are cut into segments of one length, or other bands would leak into them unequally.
    In either case, the mean of their squares is the power.
    """
    assert trials.epochs is not None
    spans = [(problem.times[0], problem.times[-1]), control]
    windows = [time_window(trials.epochs.times, *span, name="control") for span in spans]
    if min(w.stop for w in windows) - max(w.start for w in windows) > 1:
        raise InputError(
            "The window and its `control` overlap; give `tmin` and `tmax` apart from it."
        )
    length = min(*(window.stop - window.start for window in windows), _LONGEST_SEGMENT)
    basis = None if band is None else _band_basis(band, length, problem.info["sfreq"])
    whitener = problem.whitener / np.sqrt(problem.measured.nave)

    def coefficients(samples: Floats) -> Floats:
        if basis is not None:
            count = round(samples.shape[1] / length + 0.25)
            starts = np.linspace(0, samples.shape[1] - length, count).astype(int)
            samples = np.hstack([samples[:, start : start + length] @ basis for start in starts])
        return whitener @ samples

    active, rest = (
        np.array([*map(coefficients, trials.windows(problem, *span))]) for span in spans
    )
    return active, rest


def second_moment(samples: Floats) -> Floats:
    return np.tensordot(samples, samples, ([0, 2], [0, 2])) / samples[:, 0].size


def loading(active: Floats, control: Floats) -> float:
    """Ledoit and Wolf's share of the mean variance, for the diagonal of these samples' covariance.

    A band has few samples, and a filter that is fitted to their noise cancels its own source.
    """
    samples = np.concatenate([active, control], axis=2)
    moment, squares = second_moment(samples), np.sum(samples**2, axis=1)
    error = (np.mean(squares**2) - np.sum(moment**2)) / squares.size
    structure = np.sum(moment**2) - np.trace(moment) ** 2 / len(moment) - error
    return float(error / max(structure, error / _MOST_LOADING, 1e-300))


def real_changes(
    gain: Floats,
    active: Floats,
    control: Floats,
    beamform: Callable[[Floats, Floats], tuple[Floats, Floats]],
) -> list[Change]:
    """Return the places whose change no swap of the windows within trials would give.

    A beamformer's map spreads one change over a wide area. So the strongest is taken, its fields
    are projected out of data and gain, and the test is repeated on what is left.
    ``beamform(gain, covariance)`` gives unit-gain weights and orientations.
    """
    flips = sign_flips(len(active), _FLIPS) * np.sqrt(len(active))
    moments = [second_moment(active), second_moment(control)]
    changes: list[Change] = []
    kept = np.eye(len(gain))
    while len(changes) < _MOST_PEAKS and len(kept) > len(gain) / 2:
        common = kept @ (moments[0] + moments[1]) @ kept.T / 2
        weights, directions = beamform(kept @ gain, common)
        weights = weights @ kept
        powers = [_powers(weights, samples) for samples in (active, control)]
        differences = np.log(powers[0].clip(1e-300) / powers[1].clip(1e-300))
        # Sums of differences over their norms: a monotone function of the paired t.
        scaled = differences / np.linalg.norm(differences, axis=0).clip(1e-300)
        scores, by_chance = np.abs(scaled.sum(axis=0)), np.abs(flips @ scaled).max(axis=1)
        real = scores > np.quantile(by_chance, 1 - _LEVEL)
        if not real.any():
            break
        noise = np.sum(weights**2, axis=1).clip(1e-300)
        pseudo_t = np.abs(np.mean(powers[0] - powers[1], axis=0)) / noise
        best = int(np.where(real, pseudo_t, -1).argmax())
        relative = powers[0][:, best].mean() / powers[1][:, best].mean() - 1
        p = (1 + np.sum(by_chance >= scores[best])) / (1 + _FLIPS)
        changes.append(Change(best, directions[best], weights[best], float(relative), float(p)))
        # The data's own pattern of the change is exact where the model's field is not.
        pattern = (moments[0] - moments[1]) @ weights[best]
        field = gain.reshape(len(gain), len(weights), -1)[:, best] @ directions[best]
        kept = (
            linalg.null_space(
                np.array([pattern / linalg.norm(pattern), field / linalg.norm(field)]) @ kept.T
            ).T
            @ kept
        )
    return changes


def power_over_time(
    trials: Trials, problem: Problem, weights: Floats, band: Band | None, control: Band
) -> Floats:
    """Return the filters' power (k, all times) over its mean in the control window, less one."""
    assert trials.epochs is not None
    times, filters = trials.epochs.times, weights @ problem.whitener
    outputs = np.array([filters @ trial for trial in trials.windows(problem, *times[[0, -1]])])
    if band is not None:
        padded = np.pad(outputs, ((0, 0), (0, 0), (len(times) - 1,) * 2), mode="reflect")
        hertz = np.fft.fftfreq(padded.shape[2], 1 / problem.info["sfreq"])
        # Soft edges, or the envelope would ring; only positive frequencies, for the envelope.
        passed = np.exp(-(((2 * hertz - sum(band)) / (band[1] - band[0])) ** 4)) * (hertz > 0)
        outputs = np.fft.ifft(np.fft.fft(padded) * passed)[..., len(times) - 1 : 2 * len(times) - 1]
    power = np.mean(np.abs(outputs) ** 2, axis=0)
    return power / power[:, time_window(times, *control)].mean(axis=1, keepdims=True) - 1


def _band_basis(band: Band, length: int, sfreq: float) -> Floats:
    """The sequences (length, n) that lie mostly in the band, scaled so that squares are power."""
    if band[1] >= sfreq / 2:
        raise InputError(f"`band` must lie below {sfreq / 2:g} Hz, half of the sampling rate.")
    low, high = (2 * edge / sfreq for edge in band)
    lags = np.arange(length)
    kernel = linalg.toeplitz(high * np.sinc(high * lags) - low * np.sinc(low * lags))
    # An offset or a drift is no oscillation, however short the window.
    slow = np.linalg.qr(np.vander(lags / length, 2)).Q
    kernel = kernel - slow @ (slow.T @ kernel)
    shares, sequences = np.linalg.eigh(kernel - kernel @ slow @ slow.T)
    inside = shares > _CONCENTRATION * shares[-1]
    if shares[-1] < 0.5:
        raise InputError(
            f"Windows of {length / sfreq:.3g} s cannot tell {band[0]:g}-{band[1]:g} Hz from other "
            "frequencies; lengthen the window and its `control`, or widen the `band`."
        )
    return sequences[:, inside] * np.sqrt(shares.sum() / length)


def _powers(weights: Floats, samples: Floats) -> Floats:
    """(trials, locations)."""
    scale = np.linalg.norm(weights, axis=1).clip(1e-300)
    unit, (trials, rank, count) = (weights / scale[:, None]).astype(np.float32).T, samples.shape
    rows = samples.transpose(0, 2, 1).reshape(-1, rank).astype(np.float32)
    powers, step = np.zeros((trials, len(weights))), max(_PIECE // len(weights), 1)
    for start in range(0, len(rows), step):
        outputs = (rows[start : start + step] @ unit) ** 2
        owners, firsts = np.unique(np.arange(start, start + len(outputs)) // count, True)
        powers[owners] += np.add.reduceat(outputs, firsts)
    return powers * scale**2 / count
