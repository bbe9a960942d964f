"""Coordinate descent on the change of a residual, in single precision."""

import numpy as np

from .._types import Floats, Singles
from .jit import vector_kernel

# How far single precision lets the steps shrink.
_REDUCTION = 1e-5


@vector_kernel
def sweep_coordinates(
    rows: Singles,
    gradient: Floats,
    l1: Floats,
    l2: Floats,
    positive: bool,
    coef: Floats,
    shift: Singles,
    tol: float,
    max_sweeps: int,
) -> int:
    """Improve ``coef`` for ``|y - Xb|^2 / 2 + sum_j (l1_j |b_j| + l2_j b_j^2 / 2)``.

    ``rows`` is ``X'``, with unit rows. ``gradient`` is ``X'r`` at the start, and the change of
    ``r`` is added to ``shift``. Returns the number of sweeps after which no step is above ``tol``,
    or above what this precision allows; or 0 if ``max_sweeps`` are too few.
    """
    is_full = True
    for sweeps in range(1, max_sweeps + 1):
        largest = 0.0
        for j in range(len(coef)):
            if coef[j] == 0 and not is_full:
                continue
            cosine = np.float32(0.0)
            for i in range(len(shift)):
                cosine += rows[j, i] * shift[i]
            pull = gradient[j] + cosine + coef[j]
            excess = max((pull if positive else abs(pull)) - l1[j], 0.0) / (1 + l2[j])
            value = excess if pull > 0 else 0.0 - excess
            step, coef[j] = np.float32(value - coef[j]), value
            if step != 0:
                largest = max(largest, abs(float(step)))
                for i in range(len(shift)):
                    shift[i] -= step * rows[j, i]
        tol = max(tol, _REDUCTION * largest)
        if largest <= tol and is_full:
            return sweeps
        # Idle columns are looked at early on, and when the next sweep is likely to be the last.
        is_full = sweeps == 2 or largest <= 8 * tol
    return 0


@vector_kernel
def residual_correlations(X: Floats, y: Floats, coef: Floats, out: Floats) -> None:
    """``out = X'(y - X coef)``, in one pass over ``X``."""
    for j in range(len(out)):
        out[j] = 0.0
    last = len(X) - 1
    for first in range(0, len(X), 4):
        i0, i1, i2, i3 = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a, b, c, d = y[i0], y[i1], y[i2], y[i3]
        for j in range(len(out)):
            a -= X[i0, j] * coef[j]
            b -= X[i1, j] * coef[j]
            c -= X[i2, j] * coef[j]
            d -= X[i3, j] * coef[j]
        b, c, d = b * (i1 > i0), c * (i2 > i1), d * (i3 > i2)
        for j in range(len(out)):
            out[j] += a * X[i0, j] + b * X[i1, j] + c * X[i2, j] + d * X[i3, j]
