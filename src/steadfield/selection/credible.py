"""Credible sets: for each effect, the correlated columns among which it lies.

The idea and the purity rule are those of Wang, Sarkar, Carbonetto and Stephens (2020).
"""

import numpy as np

from .._types import Bools, Floats, Ints

# Sets are grown on the draws that judge them, so they are asked for more than their level.
_LEVEL, _COVERAGE = 0.95, 0.97
_MOST_TERMS = 100
#: The correlation above which two columns can be rivals for one effect.
PURITY = 0.5


def credible_sets(present: Bools, inclusion: Floats, gram: Floats, terms: Ints) -> list[Ints]:
    """Disjoint sets, each with its likeliest term first; ``present`` is (draws, columns)."""
    sets, unused = [], np.count_nonzero(present, axis=0) > 0
    order, tried = np.argsort(-inclusion.round(6), kind="stable"), ~unused
    norms = np.sqrt(np.maximum(gram.diagonal(), 1e-200))
    for lead in order[inclusion[order] > 0.02]:
        if tried[lead]:
            continue
        alike = unused & (np.abs(gram[lead]) > PURITY * norms[lead] * norms)
        candidates = order[alike[order]][: 2 * _MOST_TERMS]
        if inclusion[candidates].sum() < _LEVEL:
            continue
        members, coverage = _grow(present, lead, candidates)
        tried[members] = True
        if coverage >= _COVERAGE and inclusion[members].sum() >= _LEVEL:
            columns = np.concatenate([np.flatnonzero(terms == terms[j]) for j in members])
            unused[columns], tried[columns] = False, True
            sets.append(columns)
    return sets


def _grow(present: Bools, lead: int, candidates: Ints) -> tuple[list[int], float]:
    """Add rivals to a column until nearly every draw holds one; also returns the share that do."""
    members, covered, drawn = [lead], present[:, lead].copy(), present[:, candidates]
    totals = drawn.sum(axis=0)
    while covered.mean() < _COVERAGE and len(members) < _MOST_TERMS:
        gains = drawn[~covered].sum(axis=0)
        # A rival is present when the members are not; a separate effect is no more so then.
        gains *= gains * covered.sum() > 1.5 * (totals - gains) * np.sum(~covered)
        if not gains.any():
            break
        members.append(candidates[gains.argmax()])
        covered |= present[:, members[-1]]
    return members, float(covered.mean())
