"""The search over sets of sources."""

import numpy as np

from ..._types import Floats
from .fit import Fit, Model, refine
from .proposals import Scanner

_PROPOSALS = 2
_SCREENING_STEPS = 4
_HOPELESS = 25.0  # fall in log evidence after which no larger model is tried
_ELSEWHERE = 0.01  # metres


def search(model: Model, most: int) -> list[Fit]:
    """Return the best fit found for 0, 1, 2, ... sources, to past the best number."""
    scanner, fits = Scanner(model), [model.empty()]
    while len(fits) <= most:
        last = fits[-1]
        starts = [np.vstack([last.positions, new]) for new in scanner.best(last, _PROPOSALS)]
        leader = max(fit.log_evidence for fit in fits)
        fits.append(_best_of(model, last, starts, leader))
        if fits[-1].log_evidence <= leader:
            break
        fits[-1] = _swapped(model, scanner, fits[-1])
    return fits


def _best_of(model: Model, parent: Fit, starts: list[Floats], rival: float) -> Fit:
    """Screen the starts cheaply, and refine the best in full."""
    screened = [
        refine(model, parent.with_positions(start), steps=_SCREENING_STEPS, with_gains=False)
        for start in starts
    ]
    return refine(model, max(screened, key=lambda fit: fit.log_evidence), rival=rival)


def _swapped(model: Model, scanner: Scanner, fit: Fit) -> Fit:
    """Move each source to the best place that the others leave, where that helps."""
    for source in range(len(fit.positions)):
        others = np.delete(fit.positions, source, axis=0)
        new = scanner.best(fit.with_positions(others), 1)
        if np.linalg.norm(new - fit.positions[source]) > _ELSEWHERE:
            start = np.insert(others, source, new, axis=0)
            moved = refine(model, fit.with_positions(start), rival=fit.log_evidence)
            fit = max(fit, moved, key=lambda fit: fit.log_evidence)
    return fit
