"""Which groups are active: working sets, under bounds that spare most groups a second look."""

import numpy as np

from .._types import Bools, Floats, Ints
from .group_scales import (
    Blocks,
    fewer_targets,
    group_norms,
    group_sums,
    minimise_scales,
    relative_gap,
)

_ENTRANTS = 20
_NEWTON_STEPS = 50
_CHUNK = 2048  # columns whose correlations with the residual are held at once


class GroupSearch:
    """Solves ``|Y - X B|^2 / 2 + sum_g t_g |B_g| + ridge |B|^2 / 2``, each time from the last.

    ``rows`` is ``X'``, and ``members`` lists its rows group by group, ``sizes`` to a group.
    """

    def __init__(self, rows: Floats, members: Ints, sizes: Ints, targets: Floats) -> None:
        self.rows, self.members, self.sizes, self.targets = rows, members, sizes, targets
        self.reduced = self.residual = fewer_targets(targets)
        self.scales = np.zeros(len(sizes))
        self.rounds = 0
        self.reach = np.sqrt(group_sums(np.einsum("ij,ij->i", rows, rows)[members], sizes))
        # |X_g' R| for every group that could be active, and an upper bound on it for the rest.
        self.scores = self._score(np.ones(len(sizes), bool))

    def columns(self, groups: Bools) -> Ints:
        """The columns of the marked groups, group by group."""
        return self.members[np.repeat(groups, self.sizes)]

    def start_from(self, coef: Floats, thresholds: Floats) -> None:
        """Begin the next solution at ``coef`` (columns, targets)."""
        self.scales = group_norms(coef[self.members], self.sizes) / thresholds

    def solve(self, thresholds: Floats, ridge: float, tol: float, max_iter: int) -> float:
        """Update the solution with up to ``max_iter`` working sets; return the relative gap."""
        working = self.scales > 0
        if working.any():
            self._improve(working, thresholds, ridge, max(tol / 2, 1e-3))
        for attempt in range(max_iter + 1):
            active = self.scales > 0
            misfit = np.sum(self.residual**2)
            gap = relative_gap(self.scales, self.scores, thresholds, ridge, misfit)
            if gap <= tol or attempt == max_iter:
                break
            excess = np.where(active, 0.0, self.scores / thresholds - 1)
            entrants = np.flatnonzero(excess > 0)
            entrants = entrants[np.argsort(-excess[entrants])[: max(_ENTRANTS, active.sum())]]
            working, before = active, self.scales.copy()
            working[entrants] = True
            # Precision is wasted on a working set that is still likely to change.
            self._improve(working, thresholds, ridge, max(tol / 2, gap / 100 * (excess > 0).any()))
            if np.array_equal(before, self.scales):
                break
        return gap

    def solution(self, thresholds: Floats, ridge: float) -> tuple[Ints, Floats]:
        """Return the active columns and their coefficients (columns, targets)."""
        active = self.scales > 0
        blocks = self._blocks(active, thresholds, ridge)
        return self.columns(active), blocks.coefficients(self.scales[active], self.targets)

    def _blocks(self, groups: Bools, thresholds: Floats, ridge: float) -> Blocks:
        rows = self.rows[self.columns(groups)]
        return Blocks(rows, self.sizes[groups], thresholds[groups], ridge)

    def _improve(self, working: Bools, thresholds: Floats, ridge: float, tol: float) -> None:
        blocks = self._blocks(working, thresholds, ridge)
        self.scales[working], residual = minimise_scales(
            blocks, self.reduced, self.scales[working], tol, _NEWTON_STEPS
        )
        self.scores = self.scores + self.reach * np.linalg.norm(residual - self.residual)
        self.residual = residual
        self.rounds += 1
        doubtful = (self.scales > 0) | (self.scores > thresholds)
        self.scores[doubtful] = self._score(doubtful)

    def _score(self, groups: Bools) -> Floats:
        columns = self.columns(groups)
        squares = np.empty(len(columns))
        for start in range(0, len(columns), _CHUNK):
            part = self.rows[columns[start : start + _CHUNK]] @ self.residual
            squares[start : start + _CHUNK] = np.einsum("ij,ij->i", part, part)
        return np.sqrt(group_sums(squares, self.sizes[groups]))
