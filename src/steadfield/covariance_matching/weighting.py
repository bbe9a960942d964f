"""The subspace that the data fill, and whitening within it."""

import numpy as np

from ..exceptions import InputError
from .arrays import column_products
from .between import along_a_curve, unit_columns

_NULL = 1e-6  # eigenvalues of a correlation matrix that single precision cannot tell from zero
_ROUNDING = 1e-12


def data_range(
    A: np.ndarray, covariance: np.ndarray, snapshots: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return standardised coordinates (rank, sensors) of the data, and the covariance to match."""
    deviations = np.sqrt(covariance.diagonal().real)
    live = deviations > 0
    if not live.any():
        raise InputError("The data are all zero; pass snapshots that hold a signal or noise.")
    deviations = deviations[live]
    rows = np.eye(len(live))[live] / deviations[:, None]
    values, vectors = np.linalg.eigh(rows @ covariance @ rows.T)
    null = values < _NULL
    rank, mostly_null = len(values) - null.sum(), 2 * null.sum() >= len(values)
    if null.any() and rank < snapshots - 1 and not (mostly_null and values[0] > _ROUNDING):
        if mostly_null and _spanned_by_few(vectors[:, null], rows @ A):
            # Not projected but noise-free: a trace of noise makes the weight exist.
            covariance = covariance + _NULL * deviations.min() ** 2 * np.eye(len(live))
        elif deviations.max() > 1e4 * deviations.min():  # sensors in different units
            rows = vectors[:, ~null].conj().T @ rows
        else:  # projectors are orthogonal in the sensors' own unit
            span = np.linalg.qr(deviations[:, None] * vectors[:, ~null])[0]
            rows = (span.conj().T * deviations) @ rows
    return rows, covariance


def inverse_root(matrix: np.ndarray, floor: float = 1e-15) -> np.ndarray:
    """``F`` with ``F matrix F^H = I``, after raising eigenvalues to ``floor`` of the largest."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors / np.sqrt(values.clip(floor * values[-1]))).conj().T


def _spanned_by_few(null: np.ndarray, columns: np.ndarray) -> bool:
    """Whether some columns lie in the data's range while most are far outside it."""
    outside, sizes = null.conj().T @ columns, column_products(columns, columns)
    leaks = column_products(outside, outside)[sizes > 0] / sizes[sizes > 0]
    # On a curve the source may lie between two columns, which are then only near the range.
    near = 1e-5 if along_a_curve(unit_columns(columns)[0]) is None else np.median(leaks) / 4
    return bool(leaks.size and leaks.min() < near and np.median(leaks) > 1e-2)
