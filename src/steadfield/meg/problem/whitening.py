"""The map that makes a recording's noise white."""

from collections.abc import Sequence
from functools import partial

import mne
import numpy as np
from scipy import linalg

from ..._types import Floats
from ...exceptions import InputError
from .rank import covariance_rank, data_span, descending_eigh

_SAMPLES_A_CHANNEL = 8  # of the trials, that suffice to show their span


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
    covariance: Floats,
    ssp: Floats,
    kinds: np.ndarray,
    data: Floats,
    deviations: Floats | None,
    fields: Floats,
    meg_rank: int | None,
) -> Floats:
    """Return W (rank, channels), with W C W' = I on the space that noise and data both span.

    As in MNE, MEG and EEG are whitened apart.
    """
    scale = np.empty(len(kinds))
    for kind in np.unique(kinds):
        scale[kinds == kind] = np.median(np.diag(covariance)[kinds == kind]) ** -0.5
    if deviations is not None:
        stride = deviations[:, 0].size // (_SAMPLES_A_CHANNEL * len(kinds)) + 1
        data = np.hstack([data, np.hstack(list(deviations))[:, ::stride]])
    blocks = []
    for rows, header in ((kinds != "eeg", meg_rank), (kinds == "eeg", None)):
        if not rows.any():
            continue
        scaled = scale[rows, None] * ssp[rows]
        values, vectors = descending_eigh(scaled @ covariance @ scaled.T)
        if values[-1] < -1e-5 * values[0]:
            raise InputError("The noise covariance is not positive semi-definite; recompute it.")
        rank = covariance_rank(values, header)
        block = (vectors[:, :rank] / np.sqrt(values[:rank])).T @ scaled
        whitened_fields = partial(np.matmul, block, fields)
        span = data_span(block @ data, deviations is not None, header, whitened_fields)
        blocks.append(block if span is None else span @ block)
    return np.vstack(blocks)


def colourer(whitener: Floats) -> Floats:
    """Return the whitener's pseudo-inverse: a square root (channels, rank) of the covariance."""
    norms = np.linalg.norm(whitener, axis=0)  # unit columns keep tesla and volt comparable
    norms[norms == 0] = 1
    unit = whitener / norms
    return np.linalg.solve(unit @ unit.T, unit).T / norms[:, None]
