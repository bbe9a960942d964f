"""The map that makes a recording's noise white."""

from collections.abc import Sequence

import mne
import numpy as np
from scipy import linalg

from ..._types import Floats
from ...exceptions import InputError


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
        values, vectors = descending_eigh(scaled @ covariance @ scaled.T)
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


def principal_axes(samples: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of the samples' covariance, by the cheaper route."""
    rank, count = samples.shape
    if count >= rank:
        values, vectors = descending_eigh(samples @ samples.T / count)
        return np.maximum(values, 0), vectors
    vectors, singular, _ = np.linalg.svd(samples, full_matrices=False)
    return singular**2 / count, vectors


def descending_eigh(matrix: Floats) -> tuple[Floats, Floats]:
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
    values, vectors = principal_axes(whitener @ data)
    rank = _rank_at_cliff(values)
    # A lower rank means few samples, heavy filtering or no noise, and nothing about space.
    if lowest <= rank < min(len(whitener), samples - 2):
        return vectors[:, :rank].T @ whitener
    return whitener
