"""Least squares on many subsets of a few variables, from their unit-diagonal Gram matrix."""

import numpy as np

from .._types import Bools, Floats
from .jit import vector_kernel

# A variable counts as dependent when the others leave less than this share of it unexplained.
DEPENDENT = 1e-10


@vector_kernel
def refit_subsets(gram: Floats, xty: Floats, members: Bools, coef: Floats, log_det: Floats) -> None:
    """Fill ``coef`` and ``log_det`` for each row of ``members``, clearing dependent members.

    The Cholesky factor's leading rows are kept from one subset to the next.
    """
    width = len(xty)
    factor = np.empty((width, width))
    solved = np.empty(width)
    work = np.empty(width)
    order = np.empty(width, np.intp)
    held = np.zeros(width, np.bool_)
    size = 0
    for row in range(len(members)):
        kept = 0
        while kept < size and members[row, order[kept]]:
            kept += 1
        for a in range(kept, size):
            held[order[a]] = False
        size = kept
        for j in range(width):
            if held[j] or not members[row, j]:
                continue
            pivot, rest = gram[j, j], xty[j]
            for a in range(size):
                value = gram[j, order[a]]
                for b in range(a):
                    value -= factor[a, b] * factor[size, b]
                value /= factor[a, a]
                factor[size, a] = value
                pivot -= value * value
                rest -= value * solved[a]
            if pivot < DEPENDENT:
                members[row, j] = False
                continue
            factor[size, size] = np.sqrt(pivot)
            solved[size] = rest / factor[size, size]
            order[size], held[j] = j, True
            size += 1
        for a in range(size):
            work[a] = solved[a]
        for a in range(size - 1, -1, -1):
            value = work[a] / factor[a, a]
            coef[row, order[a]] = value
            log_det[row] += 2 * np.log(factor[a, a])
            for b in range(a):
                work[b] -= factor[a, b] * value


@vector_kernel
def deletion_order(inverse: Floats, coef: Floats, signed: bool) -> np.ndarray:
    """Delete the variable of least t-value until none is left; overwrites both arrays."""
    size = len(coef)
    order = np.empty(size, np.intp)
    gone = np.zeros(size, np.bool_)
    for step in range(size):
        weakest, least = -1, np.inf
        for j in range(size):
            if not gone[j]:
                t = (coef[j] if signed else abs(coef[j])) / np.sqrt(inverse[j, j])
                if weakest < 0 or t < least:
                    weakest, least = j, t
        order[step], gone[weakest] = weakest, True
        for j in range(size):
            if not gone[j]:
                ratio = inverse[j, weakest] / inverse[weakest, weakest]
                coef[j] -= ratio * coef[weakest]
                for i in range(size):
                    inverse[j, i] -= ratio * inverse[weakest, i]
    return order
