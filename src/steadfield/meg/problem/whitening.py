"""The map that makes a recording's noise white."""

from collections.abc import Sequence
from functools import partial

import mne
import numpy as np
from scipy import linalg

from ..._types import Floats
from ...exceptions import InputError
from .rank import covariance_rank, data_span, descending_eigh, header_rank, maxwell_filter

_OUTSIDE_FIELDS = 15  # that Maxwell filtering usually fits
_STORAGE = 0.05  # of the data, the most that saving them adds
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


def projected(ssp: Floats, values: Floats) -> Floats:
    """Apply a projector to values (..., channels, samples); many recordings have none."""
    return values if np.trace(ssp) == len(ssp) else ssp @ values


def whitener(
    covariance: Floats,
    ssp: Floats,
    info: mne.Info,
    names: list[str],
    data: Floats,
    deviations: Floats | None,
    fields: Floats,
) -> tuple[Floats, Floats]:
    """Return W (rank, channels), with W C W' = I on the space that noise and data both span.

    As in MNE, MEG and EEG are whitened apart. Also returns ``ssp`` with whatever else emptied
    directions of the data, such as Maxwell filtering or ICA.
    """
    kinds = np.array(info.get_channel_types(names))
    scale = np.empty(len(kinds))
    for kind in np.unique(kinds):
        scale[kinds == kind] = np.median(np.diag(covariance)[kinds == kind]) ** -0.5
    if deviations is not None:
        stride = deviations[:, 0].size // (_SAMPLES_A_CHANNEL * len(kinds)) + 1
        data = np.hstack([data, np.hstack(list(deviations))[:, ::stride]])
    is_diagonal = np.count_nonzero(covariance) <= len(kinds)
    blocks, filtered = [], np.eye(len(kinds))
    for rows, header in ((kinds != "eeg", header_rank(info)), (kinds == "eeg", None)):
        if not rows.any():
            continue
        scaled = scale[rows, None] * ssp[rows]
        # Variances alone say nothing of where a lost dimension pointed, so they do not tilt it.
        spanning = np.diag(scale**-2) if is_diagonal else covariance
        values, vectors = descending_eigh(scaled @ spanning @ scaled.T)
        if values[-1] < -1e-5 * values[0]:
            raise InputError("The noise covariance is not positive semi-definite; recompute it.")
        rank = covariance_rank(values, header)
        block = (vectors[:, :rank] / np.sqrt(values[:rank])).T @ scaled
        span = data_span(
            block @ data, deviations is not None, header, partial(np.matmul, block, fields)
        )
        block = block if span is None else span @ block
        if len(block) < round(np.trace(ssp[np.ix_(rows, rows)])):
            kept = (ssp @ spanning @ block.T)[rows]
            if header and len(block) <= header < rows.sum() - _OUTSIDE_FIELDS:
                meg = np.array(names)[rows].tolist()
                filtered[np.ix_(rows, rows)] = maxwell_filter(info, meg, kept)
                block = block @ filtered
            elif _lies_in(scale[rows, None] * kept, block @ data, scale[rows, None] * data[rows]):
                filtered[rows] = kept @ block
        if is_diagonal:
            values, vectors = descending_eigh(block @ covariance @ block.T)
            block = (vectors / np.sqrt(values)).T @ block
        blocks.append(block)
    return np.vstack(blocks), filtered @ ssp


def _lies_in(span: Floats, coordinates: Floats, data: Floats) -> bool:
    """Whether the data were cleaned of the rest, and not merely left without a measure of it."""
    return bool(np.linalg.norm(data - span @ coordinates) < _STORAGE * np.linalg.norm(data))


def colourer(whitener: Floats, projector: Floats | None = None) -> Floats:
    """Return the whitener's pseudo-inverse: a square root (channels, rank) of the covariance."""
    norms = np.linalg.norm(whitener, axis=0)  # unit columns keep tesla and volt comparable
    norms[norms == 0] = 1
    unit = whitener / norms
    inverse = np.linalg.solve(unit @ unit.T, unit).T / norms[:, None]
    return inverse if projector is None else projector @ inverse
