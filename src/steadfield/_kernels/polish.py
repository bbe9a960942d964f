"""A few sweeps of coordinate descent, for an elastic net whose design has changed a little.

No Gram column can be kept from one SIMEX refit to the next, so this beats the exact solver there.
"""

import numpy as np

from .._types import Floats
from .jit import vector_kernel

_MAX_SWEEPS = 300
# Columns this near to entering join the working set at once, which saves passes over X.
_NEAR = 0.9
# Over-relaxation: it saves sweeps when there are many active columns.
_OVERSHOOT = 1.35


@vector_kernel
def polish(
    X: Floats, y: Floats, l1: Floats, l2: Floats, centre: bool, slack: float, coef: Floats
) -> bool:
    """Improve ``coef`` (p + 1,), intercept last, until no gradient is off by more than ``slack``.

    ``l1`` and ``l2`` are each column's penalties. Returns False if that takes too long.
    """
    n, p = X.shape
    columns, means, squares = np.empty((p, n)), np.empty(p), np.empty(p)
    working, size = np.empty(p, np.intp), 0
    held, gradient, residual = np.zeros(p, np.bool_), np.zeros(p), np.empty(n)
    level = 0.0
    for i in range(n):
        level += y[i] / n if centre else 0.0
    for i in range(n):
        residual[i] = y[i] - level
    sweeps = 0
    for turn in range(_MAX_SWEEPS):
        violated = turn < 2
        for j in range(p):
            if held[j] or (coef[j] == 0 and abs(gradient[j]) <= _NEAR * n * l1[j]):
                continue
            violated |= abs(gradient[j]) > n * (l1[j] + slack)
            column, mean, square = columns[size], 0.0, 0.0
            for i in range(n):
                column[i] = X[i, j] - X[0, j] if centre else X[i, j]
                mean += column[i]
            mean = mean / n if centre else 0.0
            for i in range(n):
                column[i] -= mean
                square += column[i] * column[i]
                residual[i] -= coef[j] * column[i]
            means[size], squares[size] = mean + X[0, j] if centre else 0.0, square / n
            working[size], held[j] = j, True
            size += 1
        if not violated:
            break
        largest = np.inf
        # The first round only has to show which other columns matter.
        while largest > (slack if turn else 50 * slack):
            largest, sweeps = 0.0, sweeps + 1
            if sweeps > _MAX_SWEEPS:
                return False
            for a in range(size):
                j, column, pull = working[a], columns[a], 0.0
                for i in range(n):
                    pull += column[i] * residual[i]
                pull = pull / n + squares[a] * coef[j]
                excess, curvature = abs(pull) - l1[j], squares[a] + l2[j]
                value = (excess if pull > 0 else -excess) / curvature if excess > 0 else 0.0
                stride = coef[j] + _OVERSHOOT * (value - coef[j])
                if sweeps > 3 and value * coef[j] > 0 and stride * value > 0:
                    value = stride
                change = value - coef[j]
                if change != 0:
                    for i in range(n):
                        residual[i] -= change * column[i]
                    coef[j], largest = value, max(largest, abs(change) * curvature)
        gradient = np.dot(residual, X)
    for a in range(size):
        level -= means[a] * coef[working[a]]
    coef[p] = level
    return True
