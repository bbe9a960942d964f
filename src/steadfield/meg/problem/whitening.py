"""The map that makes a recording's noise white, and its check against the baseline."""

from collections.abc import Sequence

import mne
import numpy as np
from scipy import linalg

from ..._types import Floats, Ints
from ...exceptions import InputError

_FOLDS = 4
_WORTHWHILE = 0.02  # fall in deviance, for each value of the baseline, that justifies a change
_SHARES = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.97, 0.99, 0.999])


def projector(projections: Sequence[mne.Projection], names: list[str], kinds: np.ndarray) -> Floats:
    """Return the SSP operator on these channels.

    It also removes the mean of the EEG, which makes every common reference equivalent.
    """
    rows = {name: row for row, name in enumerate(names)}
    vectors = [(kinds == "eeg").astype(float)]
    for projection in projections:
        columns = projection["data"]["col_names"]
        shared = [column for column, name in enumerate(columns) if name in rows]
        for values in projection["data"]["data"]:
            vectors.append(np.zeros(len(names)))
            vectors[-1][[rows[columns[column]] for column in shared]] = values[shared]
    vectors = [vector / np.linalg.norm(vector) for vector in vectors if vector.any()]
    if not vectors:
        return np.eye(len(names))
    removed = linalg.orth(np.column_stack(vectors), rcond=1e-2)  # MNE's threshold for repeats
    return np.eye(len(names)) - removed @ removed.T


def whitener(
    covariance: Floats, ssp: Floats, kinds: np.ndarray, data: Floats, sss_rank: int | None
) -> Floats:
    """Return W (rank, channels), with W C W' = I on the space that noise and data both span.

    As in MNE, MEG and EEG are whitened apart.
    """
    scale = np.empty(len(kinds))
    for kind in np.unique(kinds):
        scale[kinds == kind] = np.median(np.diag(covariance)[kinds == kind]) ** -0.5
    blocks = []
    for rows, most in ((kinds != "eeg", sss_rank), (kinds == "eeg", None)):
        if not rows.any():
            continue
        scaled = scale[rows, None] * ssp[rows]
        values, vectors = _descending_eigh(scaled @ covariance @ scaled.T)
        if values[-1] < -1e-5 * values[0]:
            raise InputError("The noise covariance is not positive semi-definite; recompute it.")
        rank = min(_rank_at_cliff(values), int(np.sum(values > 1e-12 * values[0])))
        # Regularisation refills the directions that SSS emptied, but leaves them the smallest.
        if most and most < rank and values[most - 1] > 2 * values[most]:
            rank = most
        block = (vectors[:, :rank] / np.sqrt(values[:rank])).T @ scaled
        blocks.append(_within_span(block, data, lowest=(most or rank) // 2))
    return np.vstack(blocks)


def colourer(whitener: Floats) -> Floats:
    """Return the whitener's pseudo-inverse: a square root (channels, rank) of the covariance."""
    norms = np.linalg.norm(whitener, axis=0)  # unit columns keep tesla and volt comparable
    norms[norms == 0] = 1
    unit = whitener / norms
    return np.linalg.solve(unit @ unit.T, unit).T / norms[:, None]


def recalibration(whitener: Floats, baseline: Floats, kinds: np.ndarray) -> tuple[Floats, bool]:
    """Return the matrix that best whitens ``whitener @ baseline``, and if it is more than a scale.

    The covariance moves towards the sensors' variances, then towards the baseline's own
    covariance, each only as far as the baseline's likelihood justifies.
    """
    whitened = whitener @ baseline
    root = colourer(whitener)
    stated = np.sum(root**2, axis=1)
    observed = np.mean((root @ whitened) ** 2, axis=1)
    for kind in np.unique(kinds):
        rows = kinds == kind
        stated[rows] *= np.median(observed[rows] / stated[rows])
    loading = _diagonal_loading(whitened, (whitener * stated) @ whitener.T)
    correction = np.eye(len(whitener)) if loading is None else loading
    correction = correction / np.sqrt(np.mean((correction @ whitened) ** 2))
    shrinkage = _shrinkage(correction @ whitened)
    if shrinkage is not None:
        correction = shrinkage @ correction
    return correction, loading is not None or shrinkage is not None


def _diagonal_loading(samples: Floats, diagonal: Floats) -> Floats | None:
    values, vectors = _descending_eigh(diagonal)
    power = np.mean((vectors.T @ samples) ** 2, axis=1)
    variances = (1 - _SHARES[:, None]) * power.mean() + _SHARES[:, None] * values
    deviance = np.log(np.mean(power / variances, axis=1)) + np.mean(np.log(variances), axis=1)
    if deviance.min() > deviance[0] - _WORTHWHILE:
        return None
    return (vectors / np.sqrt(variances[deviance.argmin()])).T


def _shrinkage(samples: Floats) -> Floats | None:
    rank, count = samples.shape
    deviance, levels = np.zeros((2, len(_SHARES)))
    for held in np.array_split(np.arange(count), _FOLDS):
        # Filtered noise is alike across a fold's edge, and baseline correction ties the folds'
        # means together: a gap and centring keep the held-out samples new.
        gap = len(held) // 4
        kept: Ints = np.r_[: max(held[0] - gap, 0), held[-1] + 1 + gap : count]
        values, vectors = _spectrum(_centred(samples[:, kept]))
        test = _centred(samples[:, held])
        inside = np.mean((vectors.T @ test) ** 2, axis=1)
        outside = max(np.sum(test**2) / len(held) - inside.sum(), 0.0)
        floor = 1 - _SHARES
        variances = floor[:, None] + _SHARES[:, None] * values
        level = (np.sum(inside / variances, axis=1) + outside / floor) / rank
        volume = np.log(variances).sum(axis=1) + (rank - len(values)) * np.log(floor)
        deviance += (np.log(level) + volume / rank) / _FOLDS
        levels += level / _FOLDS
    best = deviance.argmin()
    if deviance[best] > deviance[0] - _WORTHWHILE:
        return None
    share = _SHARES[best]
    values, vectors = _spectrum(samples)
    change = (1 - share + share * values) ** -0.5 - (1 - share) ** -0.5
    inverse_root = np.eye(rank) * (1 - share) ** -0.5 + (vectors * change) @ vectors.T
    return inverse_root * np.sqrt(levels[0] / levels[best])


def _centred(samples: Floats) -> Floats:
    return samples - samples.mean(axis=1, keepdims=True)


def _spectrum(samples: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of the samples' covariance, by the cheaper route."""
    rank, count = samples.shape
    if count >= rank:
        values, vectors = _descending_eigh(samples @ samples.T / count)
        return np.maximum(values, 0), vectors
    vectors, singular, _ = np.linalg.svd(samples, full_matrices=False)
    return singular**2 / count, vectors


def _descending_eigh(matrix: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def _rank_at_cliff(values: Floats) -> int:
    """Where descending eigenvalues drop to rounding error in one step, or their count."""
    cliff = (values[1:] < 1e-7 * values[0]) & (values[1:] < 1e-3 * values[:-1])
    cliff[: min(20, len(values) // 2)] = False  # a few huge values are interference, not the rank
    return int(cliff.argmax()) + 1 if cliff.any() else len(values)


def _within_span(whitener: Floats, data: Floats, lowest: int) -> Floats:
    """Drop directions that ICA or SSS took from the data but not from the covariance."""
    samples = data.shape[1]
    if samples <= lowest + 2:
        return whitener
    values, vectors = _spectrum(whitener @ data)
    rank = _rank_at_cliff(values)
    # A lower rank means few samples, heavy filtering or no noise, and nothing about space.
    if lowest <= rank < min(len(whitener), samples - 2):
        return vectors[:, :rank].T @ whitener
    return whitener
