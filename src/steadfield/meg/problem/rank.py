"""How many dimensions the data have, and which.

Maxwell filtering, ICA and interpolation empty some directions of the channels. A field's part in
those was never measured, so it must not count as misfit. The header, the covariance and the data
can each show the loss, and the lowest rank stands.
"""

from collections.abc import Callable

import mne
import numpy as np

from ..._types import Bools, Floats
from .consistency.header import maxwell_steps

_INTERFERENCE = 20  # a few huge values are that, and not the rank
_ROUNDING = 1e-7, 1e-3  # of the largest value and of the one before: single precision
_QUANTISED = 1e-2, 0.05  # of the median value and of the one before: 16 bits
_MAGNETOMETER_SCALE = 100.0  # per metre, in MaxFilter and MNE
_FAINT = 0.2  # of the weakest kept value, the mean of those that the header calls empty


def header_rank(info: mne.Info) -> int | None:
    """The dimensions that Maxwell filtering left to MEG."""
    return min((int(step["nfree"]) for step in maxwell_steps(info)), default=None)


def maxwell_filter(info: mne.Info, names: list[str], span: Floats) -> Floats:
    """Return what Maxwell filtering did to these MEG channels, given the ``span`` that it left.

    It fitted that span and the fields from outside together, and kept the first part. The lead
    field must lose the same, which no orthogonal projection takes.
    """
    order = int(maxwell_steps(info)[0].get("out_order") or 3)
    outside = mne.preprocessing.compute_proj_hfc(info, order, names, verbose="error")
    columns = [outside[0]["data"]["col_names"].index(name) for name in names]
    fields = np.vstack([each["data"]["data"][:, columns] for each in outside]).T
    scale = np.where(np.array(info.get_channel_types(names)) == "mag", _MAGNETOMETER_SCALE, 1)[
        :, None
    ]
    inside = np.linalg.qr(scale * span).Q
    both = np.hstack([inside, np.linalg.qr(scale * fields).Q])
    return inside / scale @ np.linalg.pinv(both, 1e-4)[: span.shape[1]] * scale.T


def covariance_rank(values: Floats, header: int | None) -> int:
    """The rank that a covariance's descending eigenvalues show."""
    rank = min(_rank_at_cliff(values, header), int(np.sum(values > 1e-12 * values[0])))
    # Regularisation refills the directions that were emptied, but leaves them the smallest.
    if header and header < rank and values[header - 1] > 2 * values[header]:
        return header
    return rank


def data_span(
    samples: Floats, has_trials: bool, header: int | None, fields: Callable[[], Floats]
) -> Floats | None:
    """Return orthonormal rows that span whitened samples (rank, count), or None if all do.

    Where the header promises more dimensions than the samples show, the strongest of the whitened
    ``fields`` make up the number.
    """
    dimensions, count = samples.shape
    header = header if header and header < dimensions else None
    # In an average, a low rank means few samples, heavy filtering or no noise: nothing about space.
    lowest = min(_INTERFERENCE, dimensions // 2) if has_trials else (header or dimensions) // 2
    if count <= lowest + 2 and not header:
        return None
    values, vectors = principal_axes(samples)
    rank = _rank_at_cliff(values, header)
    # A filtered average fades out by steps of any size. An emptied direction is a fall from noise.
    faded = not (has_trials or header) and values[rank - 1] < _QUANTISED[0] * np.median(values)
    faded = faded and not _is_rounding(values)[rank - 1 : rank].any()
    if faded or not lowest <= rank < min(dimensions, count - 2):
        rank = dimensions
    if rank <= (header or dimensions - 1):
        return vectors[:, :rank].T
    if not header:
        return None
    shown = int(np.sum(values > _ROUNDING[0] * values[0]))
    if shown > header and values[header:].mean() > _FAINT * values[header - 1]:
        return vectors[:, :rank].T if rank < dimensions else None  # noise was added since
    kept, typical = vectors[:, : min(shown, header)], fields()
    others = principal_axes(typical - kept @ (kept.T @ typical))[1]
    return np.hstack([kept, others[:, : header - kept.shape[1]]]).T


def principal_axes(samples: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of the samples' covariance, by the cheaper route."""
    rank, count = samples.shape
    if count >= rank:
        values, vectors = descending_eigh(samples @ samples.T / count)
        return np.maximum(values, 0), vectors
    vectors, singular, _ = np.linalg.svd(samples, full_matrices=False)
    return singular**2 / count, vectors


def descending_eigh(matrix: Floats) -> tuple[Floats, Floats]:
    if np.count_nonzero(matrix) == np.count_nonzero(np.diag(matrix)):
        order = np.argsort(-np.diag(matrix), kind="stable")
        return np.diag(matrix)[order], np.eye(len(matrix))[:, order]
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def _rank_at_cliff(values: Floats, header: int | None) -> int:
    """Where descending eigenvalues drop in one step to what storage adds, or their count."""
    half = min(header or len(values), len(values)) // 2
    rounding = _is_rounding(values)
    rounding[: min(_INTERFERENCE, len(values) // 2)] = False
    quantised = values[1:] < np.minimum(_QUANTISED[0] * values[half], _QUANTISED[1] * values[:-1])
    quantised[:half] = False
    cliff = rounding | quantised
    return int(cliff.argmax()) + 1 if cliff.any() else len(values)


def _is_rounding(values: Floats) -> Bools:
    return (values[1:] < _ROUNDING[0] * values[0]) & (values[1:] < _ROUNDING[1] * values[:-1])
