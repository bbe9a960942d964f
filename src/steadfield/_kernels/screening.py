"""The search, outside a working set, for features that break their optimality conditions."""

import numpy as np

from .._types import Floats, Ints, Singles
from .jit import vector_kernel


@vector_kernel
def subtract_fits(columns: Floats, members: Ints, coef: Floats, rows: Ints, out: Floats) -> int:
    """``out -= coef[rows][:, members] @ columns``; returns the most non-zeros in any row."""
    most = 0
    for i in range(len(rows)):
        count = 0
        for j in range(len(members)):
            value = coef[rows[i], members[j]]
            if value != 0:
                count += 1
                for sample in range(out.shape[1]):
                    out[i, sample] -= value * columns[j, sample]
        most = max(most, count)
    return most


@vector_kernel
def find_violations(
    cosines: Singles,
    levels: Singles,
    margins: Singles,
    prices: Singles,
    barred: Singles,
    positive: bool,
    scores: Singles,
    worst: Ints,
) -> None:
    """Compare each row with ``level * prices + barred``, less its margin.

    ``worst`` gets the column that exceeds this most, or -1 if none does. ``scores`` is raised to
    the excess of each such row, which also overwrites that row.
    """
    mirror = np.float32(1.0 if positive else -1.0)
    for i in range(len(cosines)):
        row, level, margin, count = cosines[i], levels[i], margins[i], 0
        for j in range(len(row)):
            row[j] = max(row[j], mirror * row[j]) - level * prices[j] - barred[j] + margin
            count += row[j] > 0
        worst[i], best = -1, np.float32(0.0)
        if count:
            for j in range(len(row)):
                scores[j] = max(scores[j], row[j])
            for j in range(len(row)):
                if row[j] > best:
                    worst[i], best = j, row[j]
