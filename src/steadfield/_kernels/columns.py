"""Statistics of each column of a design."""

import numpy as np

from .._types import Floats, Ints
from .jit import vector_kernel


@vector_kernel
def score_variances(
    X: Floats, residual: Floats, order: Ints, ends: Ints
) -> tuple[Floats, Floats, Floats]:
    """Each column's sandwich variance of ``x'r`` over ``x'x``, its concentration and its skew.

    The column's own slope is taken out of the residual first. Clusters are the runs of ``order``
    that stop at ``ends``. Concentration is the sum of their squared shares of ``x'x``, and skew
    is the sum of the cubes of the column at unit length.
    """
    width = X.shape[1]
    sums = np.zeros((8, width))
    score, energy, scores, energies = sums[0], sums[1], sums[2], sums[3]
    score_squares, products, energy_squares, cubes = sums[4], sums[5], sums[6], sums[7]
    start = 0
    for end in ends:
        for i in order[start:end]:
            row, value = X[i], residual[i]
            for j in range(width):
                score[j] += row[j] * value
                energy[j] += row[j] * row[j]
                cubes[j] += row[j] * row[j] * row[j]
        for j in range(width):
            s, e = score[j], energy[j]
            scores[j] += s
            energies[j] += e
            score_squares[j] += s * s
            products[j] += s * e
            energy_squares[j] += e * e
            score[j] = energy[j] = 0.0
        start = end
    for j in range(width):
        total = max(energies[j], 1e-100)
        slope, energy[j] = scores[j] / total, energy_squares[j] / total**2
        spread = score_squares[j] - 2 * slope * products[j] + slope**2 * energy_squares[j]
        score[j] = spread / (total * max(1 - energy[j], 1e-3))
        cubes[j] /= total**1.5
    return score, energy, cubes


@vector_kernel
def regress_on_neighbours(
    gram: Floats, targets: Ints, rows: float, strict: float, lenient: float, most: int
) -> tuple[Ints, Floats, Floats]:
    """Forward selection of each target column among the others, from their correlations.

    A column enters if its ``t^2`` is above ``strict``, or above ``lenient`` if on its own it passes
    ``strict``. Returns the columns (padded with -1), their coefficients and the share unexplained.
    """
    width = len(gram)
    chosen = np.full((len(targets), most), -1, np.intp)
    coef, unexplained = np.zeros((len(targets), most)), np.ones(len(targets))
    factor = np.empty((most, width))
    reach, pivots, bars = np.empty(width), np.empty(width), np.empty(width)
    for t, target in enumerate(targets):
        for j in range(width):
            reach[j], pivots[j] = gram[target, j], 1.0
            related = rows * reach[j] ** 2 > strict * (1 - reach[j] ** 2)
            bars[j] = lenient if related else strict
        pivots[target], rest, size = 0.0, 1.0, 0
        while size < most and rest > 1e-10:
            best, largest = -1, 0.0
            for j in range(width):
                # Near ties go to the first, so that rounding has no say.
                if pivots[j] > 1e-8 and reach[j] ** 2 > largest * pivots[j] * (1 + 1e-9):
                    gain = reach[j] ** 2 / pivots[j]
                    if gain * (rows - size) > bars[j] * (rest - gain):
                        best, largest = j, gain
            if best < 0:
                break
            root, row = np.sqrt(pivots[best]), factor[size]
            for j in range(width):
                row[j] = gram[best, j] / root
            for a in range(size):
                weight = factor[a, best] / root
                for j in range(width):
                    row[j] -= weight * factor[a, j]
            chosen[t, size], coef[t, size] = best, reach[best] / root
            for j in range(width):
                reach[j] -= coef[t, size] * row[j]
                pivots[j] -= row[j] ** 2
            rest -= largest
            size += 1
        for a in range(size - 1, -1, -1):
            for b in range(a + 1, size):
                coef[t, a] -= factor[a, chosen[t, b]] * coef[t, b]
            coef[t, a] /= factor[a, chosen[t, a]]
        unexplained[t] = max(rest, 0.0)
    return chosen, coef, unexplained
