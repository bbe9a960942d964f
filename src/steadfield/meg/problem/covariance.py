"""The noise's pattern in space, from a stated covariance and the noise that was measured.

The covariance moves towards the sensors' variances, then towards that of activity spread over the
whole brain, then towards the measured one: each only as far as the likelihood justifies.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._types import Floats
from .rank import descending_eigh, principal_axes
from .whitening import colourer

_FOLDS = 4
_SIGNAL_COMPONENTS = 8
_WORTHWHILE = 0.02  # fall in deviance, for each value of the noise, that justifies a change
_SHARES = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.97, 0.99, 0.999])

# The other folds' variances and their axes; then the held fold's variance on each, and in all.
Fold = tuple[Floats, Floats, Floats, float]


@dataclass(frozen=True, eq=False)
class Recalibration:
    correction: Floats  # (rank, rank), to apply after the whitener
    reshaped: bool  # whether it is more than a scale
    held_out: Floats  # the segments, each corrected by what the others showed


def recalibration(
    whitener: Floats, segments: Floats, kinds: np.ndarray, diffuse: Floats | None
) -> Recalibration:
    """Mend a whitener, given whitened noise (segments, rank, samples) and diffuse brain fields."""
    count = segments[:, 0].size
    axis = 0 if len(segments) > 1 else 2
    parts = np.array_split(segments, _FOLDS, axis)
    grams = np.array([(flat := np.hstack(list(part))) @ flat.T for part in parts])
    second_moment = grams.sum(axis=0) / count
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
    grams = correction @ grams @ correction.T
    if len(segments) > 1:
        folds, new = list(_other_trials(segments, grams, correction)), np.inf
    else:
        # Filtered samples repeat each other, so a short stretch predicts itself too well.
        samples = correction @ segments[0]
        folds, new = list(_other_stretches(samples)), _independent_samples(samples)
    share, scale = _likeliest_share(folds, 1 / (1 + len(whitener) / new))
    transforms = [correction] * _FOLDS
    if share:
        whole = descending_eigh(grams.sum(axis=0) / count)
        # A filter passes through the whitener too, so held samples must meet neither factor.
        root = scale * _mixture(share, 0.5, *whole)
        transforms = [root @ _mixture(share, -1, *fold[:2]) @ correction for fold in folds]
        correction, reshaped = scale * _mixture(share, -0.5, *whole) @ correction, True
    held_out = np.empty(segments.shape)
    for each, part, out in zip(
        transforms, parts, np.array_split(held_out, _FOLDS, axis), strict=True
    ):
        np.matmul(each, part, out=out)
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


def _likeliest_share(folds: list[Fold], most: float) -> tuple[float, float]:
    """The share of the measured covariance that best predicts held samples, and its scale."""
    deviance, levels = np.zeros((2, len(_SHARES)))
    for values, vectors, inside, total in folds:
        rank, floor = len(vectors), 1 - _SHARES
        variances = floor[:, None] + _SHARES[:, None] * values
        level = (np.sum(inside / variances, axis=1) + max(total - inside.sum(), 0) / floor) / rank
        volume = np.log(variances).sum(axis=1) + (rank - len(values)) * np.log(floor)
        deviance += (np.log(level) + volume / rank) / _FOLDS
        levels += level / _FOLDS
    best = np.where(most >= _SHARES, deviance, np.inf).argmin()
    best *= deviance[best] <= deviance[0] - _WORTHWHILE
    return _SHARES[best], np.sqrt(levels[0] / levels[best])


def _mixture(share: float, power: float, values: Floats, vectors: Floats) -> Floats:
    """A power of the identity mixed with the covariance that has these axes."""
    change = (1 - share + share * values.clip(0)) ** power - (1 - share) ** power
    return np.eye(len(vectors)) * (1 - share) ** power + (vectors * change) @ vectors.T


def _other_trials(segments: Floats, grams: Floats, correction: Floats) -> Iterator[Fold]:
    total, samples = segments.sum(axis=0), segments.shape[2]
    for part, gram in zip(np.array_split(segments, _FOLDS), grams, strict=True):
        # Deviations sum to zero, so unless centred the kept ones would give away the held.
        kept, others = len(segments) - len(part), correction @ (total - part.sum(axis=0))
        scatter = grams.sum(axis=0) - gram - others @ others.T / kept
        values, vectors = descending_eigh(scatter / (kept * samples))
        held = gram / (len(part) * samples)
        yield values.clip(0), vectors, np.sum(vectors * (held @ vectors), axis=0), np.trace(held)


def _other_stretches(samples: Floats) -> Iterator[Fold]:
    """A gap parts them, as noise is filtered. Baseline correction ties their means together."""
    count = samples.shape[1]
    for held in np.array_split(np.arange(count), _FOLDS):
        gap = len(held) // 4
        kept = np.r_[: max(held[0] - gap, 0), held[-1] + 1 + gap : count]
        values, vectors = principal_axes(_centred(samples[:, kept]))
        test = _centred(samples[:, held])
        yield values, vectors, np.mean((vectors.T @ test) ** 2, axis=1), np.sum(test**2) / len(held)


def _independent_samples(samples: Floats) -> float:
    power = np.sum(np.abs(np.fft.rfft(samples)) ** 2, axis=0)
    return float(2 * power.sum() ** 2 / np.sum(power**2))


def _centred(samples: Floats) -> Floats:
    return samples - samples.mean(axis=1, keepdims=True)
