"""A small quadratic programme with sign constraints, by a warm-started active-set method."""

import numpy as np

from .._types import Floats, Ints
from .jit import vector_kernel


@vector_kernel
def _forward_substitute(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size):
        total = vector[i]
        for j in range(i):
            total -= factor[i, j] * vector[j]
        vector[i] = total / factor[i, i]


@vector_kernel
def _release(hessian: Floats, factor: Floats, free: Ints, size: int, entering: int) -> None:
    """Append a variable to the Cholesky factor of the free block."""
    row = factor[size]
    for i in range(size):
        row[i] = hessian[entering, free[i]]
    _forward_substitute(factor, row, size)
    pivot = hessian[entering, entering]
    for i in range(size):
        pivot -= row[i] * row[i]
    row[size] = np.sqrt(max(pivot, 1e-14))
    free[size] = entering


@vector_kernel
def _pin(factor: Floats, free: Ints, size: int, place: int) -> None:
    """Delete a row of the factor, and rotate what is left back into a triangle."""
    for i in range(place, size - 1):
        free[i] = free[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for j in range(place, size - 1):
        radius = np.sqrt(factor[j, j] ** 2 + factor[j, j + 1] ** 2)
        cosine, sine = factor[j, j] / radius, factor[j, j + 1] / radius
        for i in range(j, size - 1):
            left, right = factor[i, j], factor[i, j + 1]
            factor[i, j] = cosine * left + sine * right
            factor[i, j + 1] = cosine * right - sine * left


@vector_kernel
def descend_nonnegative(
    hessian: Floats, gradient: Floats, x: Floats, factor: Floats, free: Ints, step: Floats
) -> None:
    """Move ``x`` to the minimum, over ``x >= 0``, of the quadratic with this gradient at ``x``.

    ``hessian`` is positive definite with a unit diagonal. ``gradient`` is overwritten, and the
    last three arguments are workspace.
    """
    count, size = len(x), 0
    for j in range(count):
        if x[j] > 0:
            _release(hessian, factor, free, size, j)
            size += 1
    for _ in range(10 * count):
        for i in range(size):
            step[i] = -gradient[free[i]]
        _forward_substitute(factor, step, size)
        length, blocked = 1.0, -1
        for i in range(size - 1, -1, -1):
            step[i] /= factor[i, i]
            for j in range(i):
                step[j] -= factor[i, j] * step[i]
            if x[free[i]] + length * step[i] < 0:
                length, blocked = -x[free[i]] / step[i], i
        for i in range(size):
            change, row = length * step[i], hessian[free[i]]
            x[free[i]] = max(x[free[i]] + change, 0.0)
            for j in range(count):
                gradient[j] += change * row[j]
        if blocked >= 0:
            x[free[blocked]] = 0.0
            _pin(factor, free, size, blocked)
            size -= 1
            if length == 0:  # only rounding error called for that variable
                return
            continue
        for i in range(size):
            gradient[free[i]] = 0.0
        entering = 0
        for j in range(count):
            if gradient[j] < gradient[entering]:
                entering = j
        if gradient[entering] >= 0:
            return
        _release(hessian, factor, free, size, entering)
        size += 1
