"""Which groups are active: working sets, under bounds that spare most groups a second look."""

import numpy as np

from ..._types import Bools, Floats, Ints
from .scales import (
    Blocks,
    fewer_targets,
    group_norms,
    group_sums,
    minimise_scales,
    relative_gap,
)

_ENTRANTS = 20
_NEWTON_STEPS = 50
_CANCELLATION = 1e-9  # far above the relative rounding error of a difference of squares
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
        self.scores = self.first = self._score(np.ones(len(sizes), bool))

    @property
    def n_active(self) -> int:
        """The number of groups in the solution."""
        return int(np.count_nonzero(self.scales))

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
        active = self.scales > 0
        doubtful = ~active & (self.scores > thresholds)
        if 3 * self.sizes[active].sum() < residual.shape[1] < self.sizes[doubtful].sum():
            lower, upper = self._bracket(doubtful, self._blocks(active, thresholds, ridge))
            self.scores[doubtful] = upper
            doubtful[doubtful] = (lower <= thresholds[doubtful]) & (upper > thresholds[doubtful])
        self.scores[active | doubtful] = self._score(active | doubtful)

    def _score(self, groups: Bools) -> Floats:
        return np.sqrt(self._products(groups, self.residual, 0))

    def _bracket(self, groups: Bools, active: Blocks) -> tuple[Floats, Floats]:
        """Scores from ``R R' = Y Y' - X B (Y + R)'``: quick for few columns, but it cancels."""
        variances = active.variances(self.scales[self.scales > 0])
        coef = variances[:, None] * (active.rows @ self.residual)
        both = np.hstack([active.rows.T, (self.reduced + self.residual) @ coef.T])
        squares = self.first[groups] ** 2 - self._products(groups, both, len(coef))
        margin = _CANCELLATION * self.reach[groups] ** 2 * np.sum(self.reduced**2)
        return np.sqrt(np.maximum(squares - margin, 0)), np.sqrt(np.maximum(squares, 0) + margin)

    def _products(self, groups: Bools, right: Floats, shift: int) -> Floats:
        """Sum, over each group, the entries of ``X' right`` times those ``shift`` columns on."""
        columns = self.columns(groups)
        # Gathering most of the columns takes longer than multiplying all of them.
        gather = 3 * len(columns) < len(self.rows)
        sums = np.empty(len(columns) if gather else len(self.rows))
        for start in range(0, len(sums), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            part = self.rows[columns[chunk] if gather else chunk] @ right
            sums[chunk] = np.einsum("ij,ij->i", part[:, : part.shape[1] - shift], part[:, shift:])
        return group_sums(sums if gather else sums[columns], self.sizes[groups])
