"""Real or complex arrays: checks and column-wise products."""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_covariance, as_floats, check_finite
from .._types import Floats
from ..exceptions import InputError


def as_matrix(values: ArrayLike, name: str, ndim: int | tuple[int, ...] = 2) -> np.ndarray:
    """Like `as_floats`, but complex values stay complex."""
    if not np.iscomplexobj(values):
        return as_floats(values, name, ndim)
    array = np.asarray(values, dtype=complex)
    check_finite(array, name)
    as_floats(array.real[..., :1], name, ndim)
    return array


def as_hermitian(values: ArrayLike, name: str, sensors: int) -> np.ndarray:
    """Return a positive semi-definite (sensors, sensors) matrix."""
    matrix = as_matrix(values, name)
    if matrix.shape != (sensors, sensors):
        raise InputError(f"{name} has shape {matrix.shape}; A's rows need {(sensors, sensors)}.")
    if not np.iscomplexobj(matrix):
        return as_covariance(matrix, name)
    as_covariance(np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]]), name)
    return (matrix + matrix.conj().T) / 2


def squared(values: np.ndarray) -> Floats:
    """Squared moduli."""
    squares = np.square(values.real)
    if np.iscomplexobj(values):
        squares += np.square(values.imag)
    return squares


def column_products(left: np.ndarray, right: np.ndarray) -> Floats:
    """The real part of the inner product of each column of ``left`` with that of ``right``."""
    products = np.einsum("ij,ij->j", left.real, right.real)
    if np.iscomplexobj(left) and np.iscomplexobj(right):
        products += np.einsum("ij,ij->j", left.imag, right.imag)
    return products


def quadratic_forms(matrix: np.ndarray, columns: np.ndarray) -> Floats:
    """``a^H matrix a`` for each column ``a``, a block at a time to bound the memory."""
    blocks = np.array_split(columns, columns.shape[1] // 2048 + 1, axis=1)
    return np.concatenate([column_products(block, matrix @ block) for block in blocks])
