"""The noise's pattern in space, from a stated covariance and the noise that was measured.

The covariance moves towards the sensors' variances, then towards that of activity spread over the
whole brain, then towards the measured one: each only as far as the likelihood justifies.
"""

from dataclasses import dataclass

import numpy as np

from ..._types import Floats, Ints
from .rank import descending_eigh, principal_axes
from .whitening import colourer

_FOLDS = 4
_SIGNAL_COMPONENTS = 8
_WORTHWHILE = 0.02  # fall in deviance, for each value of the noise, that justifies a change
_SHARES = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.97, 0.99, 0.999])


@dataclass(frozen=True, eq=False)
class Recalibration:
    correction: Floats  # (rank, rank), to apply after the whitener
    reshaped: bool  # whether it is more than a scale
    held_out: Floats  # the segments, each corrected by what the others showed


def recalibration(
    whitener: Floats, segments: Floats, kinds: np.ndarray, diffuse: Floats | None
) -> Recalibration:
    """Mend a whitener, given whitened noise (segments, rank, samples) and diffuse brain fields."""
    samples = segments.transpose(1, 0, 2).reshape(len(whitener), -1)
    second_moment = samples @ samples.T / samples.shape[1]
    root = colourer(whitener)
    stated = np.sum(root**2, axis=1)
    observed = np.sum(root @ second_moment * root, axis=1)
    for kind in np.unique(kinds):
        rows = kinds == kind
        stated[rows] *= np.median(observed[rows] / stated[rows])

    correction = np.eye(len(whitener)) / np.sqrt(np.trace(second_moment) / len(whitener))
    loading = _loaded(
        correction @ whitener, correction @ second_moment @ correction.T, stated, diffuse
    )
    if reshaped := loading is not None:
        correction = loading @ correction
        correction /= np.sqrt(np.sum(correction @ second_moment * correction) / len(whitener))
    samples = correction @ samples
    shrinkage = _shrinkage(samples, len(segments))
    if shrinkage is not None:
        correction, samples, reshaped = shrinkage[0] @ correction, shrinkage[1], True
    held_out = samples.reshape(len(whitener), len(segments), -1).transpose(1, 0, 2)
    return Recalibration(correction, reshaped, held_out)


def overfit_remedy(
    whitener: Floats, window: Floats, diffuse: Floats | None, has_baseline: bool
) -> Floats | None:
    """Return a correction for a covariance from too few samples, or None if it needs none.

    The baseline may be among those samples, and then looks white. The whitened ``window`` is not,
    and without its leading components it is noise. ``diffuse`` fields are tried on it only where a
    baseline is lacking or misleads, since they would take up some of a response.
    """
    skipped = min(_SIGNAL_COMPONENTS, window.shape[1] // 3)
    if skipped < 2:
        return None
    values, vectors = principal_axes(window)
    if values[skipped:].sum() <= 1e-9 * values[0]:  # simulated without noise
        return None
    values[:skipped] = values[skipped : skipped + 1]
    variances = np.sum(colourer(whitener) ** 2, axis=1)
    second_moment = vectors * values @ vectors.T
    if has_baseline and _loaded(whitener, second_moment, variances, None) is None:
        return None
    return _loaded(whitener, second_moment, variances, diffuse)


def _loaded(
    whitener: Floats, second_moment: Floats, variances: Floats, diffuse: Floats | None
) -> Floats | None:
    """The correction that adds sensor noise, then diffuse fields, as far as either is likelier."""
    correction = None
    for fields in (whitener * np.sqrt(variances), None if diffuse is None else whitener @ diffuse):
        if fields is None:
            continue
        if correction is not None:
            fields = correction @ fields
            second_moment = correction @ second_moment @ correction.T
        if (step := _loading(second_moment, fields @ fields.T)) is not None:
            correction = step if correction is None else step @ correction
    return correction


def _loading(second_moment: Floats, target: Floats) -> Floats | None:
    """The whitener of the likeliest mixture of the identity and ``target``, if that is better."""
    values, vectors = descending_eigh(target)
    power = np.sum(vectors * (second_moment @ vectors), axis=0)
    variances = 1 - _SHARES[:, None] + _SHARES[:, None] * values.clip(0) / values.mean()
    levels = np.mean(power / variances, axis=1)
    deviance = np.log(levels) + np.mean(np.log(variances), axis=1)
    best = deviance.argmin()
    if deviance[best] > deviance[0] - _WORTHWHILE:
        return None
    return (vectors * np.sqrt((1 - _SHARES[best]) / variances[best])).T


def _shrinkage(samples: Floats, segments: int) -> tuple[Floats, Floats] | None:
    """The whitener of the best cross-validated mixture with the samples' own covariance.

    Also the samples, each fold whitened by the mixture with the other folds' covariance.
    """
    rank, count = samples.shape
    deviance, levels = np.zeros((2, len(_SHARES)))
    folds = []
    for held, kept in _folds(count, segments):
        train, test = samples[:, kept], samples[:, held]
        if segments == 1:  # baseline correction ties the folds' means together
            train, test = _centred(train), _centred(test)
        else:  # and deviations sum to zero, so the held ones would follow from the kept
            train = train.reshape(rank, -1, count // segments)
            train = (train - train.mean(axis=1, keepdims=True)).reshape(rank, -1)
        values, vectors = principal_axes(train)
        scores = vectors.T @ test
        folds.append(((values, vectors), samples[:, held]))
        inside = np.mean(scores**2, axis=1)
        outside = max(np.sum(test**2) / len(held) - inside.sum(), 0.0)
        floor = 1 - _SHARES
        variances = floor[:, None] + _SHARES[:, None] * values
        level = (np.sum(inside / variances, axis=1) + outside / floor) / rank
        volume = np.log(variances).sum(axis=1) + (rank - len(values)) * np.log(floor)
        deviance += (np.log(level) + volume / rank) / _FOLDS
        levels += level / _FOLDS
    # Filtered samples repeat each other, so a short stretch predicts itself better than the rest.
    new = _independent_samples(samples) if segments == 1 else np.inf
    best = np.where(1 / (1 + rank / new) >= _SHARES, deviance, np.inf).argmin()
    if deviance[best] > deviance[0] - _WORTHWHILE:
        return None
    share, scale = _SHARES[best], np.sqrt(levels[0] / levels[best])

    def mixture(power: float, values: Floats, vectors: Floats) -> Floats:
        change = (1 - share + share * values) ** power - (1 - share) ** power
        return np.eye(rank) * (1 - share) ** power + (vectors * change) @ vectors.T

    # A filter passes through the whitener too, so held samples must meet neither of its factors.
    whole = principal_axes(samples)
    root = scale * mixture(0.5, *whole)
    held_out = np.hstack([root @ mixture(-1, *axes) @ test for axes, test in folds])
    return scale * mixture(-0.5, *whole), held_out


def _independent_samples(samples: Floats) -> float:
    power = np.sum(np.abs(np.fft.rfft(samples)) ** 2, axis=0)
    return float(2 * power.sum() ** 2 / np.sum(power**2))


def _folds(count: int, segments: int) -> list[tuple[Ints, Ints]]:
    """Held and kept samples: whole segments, or else stretches with a gap, as noise is filtered."""
    index = np.arange(count)
    units = index.reshape(segments, -1) if segments > 1 else index
    folds = []
    for part in np.array_split(units, _FOLDS):
        held = part.ravel()
        gap = len(held) // 4 if segments == 1 else 0
        folds.append((held, np.r_[: max(held[0] - gap, 0), held[-1] + 1 + gap : count]))
    return folds


def _centred(samples: Floats) -> Floats:
    return samples - samples.mean(axis=1, keepdims=True)
