"""The columns of a design that is stored row by row: their sizes, and copies for the solvers."""

import numpy as np
from numpy import uintp

from .._types import Floats, Ints, Singles
from .jit import vector_kernel

_TILE = 32


@vector_kernel
def column_squares(X: Floats) -> Floats:
    """The sum of the squares of each column."""
    sums, whole = np.zeros(X.shape[1]), len(X) - len(X) % 4
    for i in range(0, whole, 4):
        for j in range(len(sums)):
            sums[j] += X[i, j] ** 2 + X[i + 1, j] ** 2 + X[i + 2, j] ** 2 + X[i + 3, j] ** 2
    for i in range(whole, len(X)):
        for j in range(len(sums)):
            sums[j] += X[i, j] ** 2
    return sums


@vector_kernel
def gather_columns(X: Floats, features: Ints, scales: Floats, out: Floats | Singles) -> None:
    """``out[:] = (X[:, features] * scales).T``, a few rows at a time so that they stay in cache."""
    whole = len(X) - len(X) % _TILE
    for first in range(0, whole, _TILE):
        for k in range(uintp(len(features))):
            j, scale = uintp(features[k]), scales[k]
            for i in range(_TILE):
                out[k, uintp(first + i)] = X[uintp(first + i), j] * scale
    for i in range(whole, len(X)):
        for k in range(len(features)):
            out[k, i] = X[i, features[k]] * scales[k]


@vector_kernel
def round_rows(rows: Floats, norms: Floats, first: int, is_gram: bool, out: Singles) -> None:
    """Copy ``X'`` or ``X'X`` as it is for unit columns, given that of the ``first`` columns."""
    inverses = np.empty(len(norms))
    for j in range(len(norms)):
        inverses[j] = 1 / norms[j] if norms[j] > 0 else 0.0
    for j in range(0 if is_gram else first, len(norms)):
        if is_gram:
            for i in range(uintp(first if j < first else 0), uintp(len(norms))):
                out[j, i] = rows[j, i] * inverses[j] * inverses[i]
        else:
            for i in range(rows.shape[1]):
                out[j, i] = rows[j, i] * inverses[j]
