"""The group elastic net for one target: block descent on a growing set of groups."""

import numpy as np

from ..._kernels.block_descent import LeastSquares, descend_blocks, relative_gap
from ..._types import Floats, Ints
from ..design import Design
from ..held_columns import HeldColumns
from .curvature import SharedDirections, joined
from .scales import group_sums

_ENTRANTS = 20
# A group is taken on if its last score was this share of its next threshold.
_NEAR = 0.95
# Sweeps after which shared directions are looked for.
_PATIENCE = 20
# Multiplying a column by all the others takes as long as sweeping over it, per this many others.
_COLUMNS_A_SWEEP = 12
_SMALL_GRAM, _LARGEST_GRAM = 1024, 4096
# Passes over the design after which a copy in single precision has paid for itself.
_DOUBLE_PASSES = 6


class GroupDescent:
    """Solves ``|y - X b|^2 / 2 + sum_g t_g |b_g| + ridge |b|^2 / 2``, each time from the last.

    ``members`` lists the columns group by group, ``sizes`` to a group.

    Attributes
    ----------
    scores : ndarray of shape (groups,)
        ``|X_g' r|``, or a little more, for the groups that are not held.
    stalled : bool
        Whether the last solution was given up, since Newton's method would be quicker.
    """

    def __init__(self, design: Design, members: Ints, sizes: Ints, target: Floats) -> None:
        self.design, self.members, self.sizes, self.target = design, members, sizes, target
        self.rows = design.X.T
        self.starts, self.widest = sizes.cumsum() - sizes, int(sizes.max())
        self.held, self.groups = HeldColumns(design.X), np.arange(0)
        self.outside = np.ones(len(sizes), bool)
        self.coef = self.norms = self.correlations = np.empty(0)
        self.shared, self.width_when_shared = SharedDirections(self.held.rows, self.norms), 0
        self.curvature = self.shared.curvature(self.held.rows, sizes[:0], self.widest)
        self.solved: list[tuple[float, Floats]] = []
        self.rounds = self.sweeps = self.n_active = 0
        self.stalled, self.energy = False, float(target @ target)
        self._residual: Floats | None = target
        self.initial = target @ design.X
        self.scores = self._group_norms(self.initial)

    @property
    def residual(self) -> Floats:
        """``y - X b``, as a column."""
        if self._residual is None:
            self._residual = self.target - self.coef @ self.held.rows[: len(self.held)]
        return self._residual[:, None]

    def start_from(self, coef: Floats, thresholds: Floats) -> None:
        """Begin the next solution at ``coef`` (columns, 1)."""
        self._hold(np.flatnonzero(self.outside & (self._group_norms(coef[:, 0]) > 0)))
        self.coef, self.solved = coef[self.held.members, 0], []
        self.scores = np.zeros(len(self.sizes))

    def solve(self, thresholds: Floats, ridge: float, tol: float, max_iter: int) -> float:
        """Update the solution with up to ``max_iter`` working sets; return the relative gap."""
        gap, ratios = 1.0, self.scores / thresholds * self.outside
        if len(self.solved) == 2 and self.design.n_features <= min(len(self.target), _SMALL_GRAM):
            self._hold(np.flatnonzero(self.outside))  # on a path, this spares all further passes
            ratios[:] = 0.0
        for attempt in range(max_iter):
            entrants = np.flatnonzero(ratios > _NEAR)
            most = max(_ENTRANTS, self.n_active) * (2 if self.solved else 1)
            is_rough = False
            if len(entrants) > most:
                entrants = np.sort(entrants[np.argpartition(-ratios[entrants], most)[:most]])
                # Precision is wasted on a working set that is still likely to change.
                is_rough = ratios[entrants].min() > 1 and attempt + 1 < max_iter
            self._hold(entrants)
            if attempt == 0:
                self._extrapolate(thresholds[0])
            misfit, penalty, work, ratio = self._descend(
                thresholds, ridge, max(tol, 1e-2 * is_rough)
            )
            if self.stalled:
                return np.inf
            if self.outside.any():
                self._score()
            ratios = self.scores / thresholds * self.outside
            gap = relative_gap(misfit, penalty, work, max(ratio, ratios.max()))
            if gap <= tol and not is_rough:
                break
        self.solved = [*self.solved[-1:], (thresholds[0], self.coef.copy())]
        return gap

    def solution(self, thresholds: Floats, ridge: float) -> tuple[Ints, Floats]:
        """Return the active columns and their coefficients (columns, 1)."""
        active = self.coef.nonzero()[0]
        return self.held.members[active], self.coef[active, None]

    def _hold(self, groups: Ints) -> None:
        if not len(groups):
            return
        sizes, old = self.sizes[groups], len(self.held)
        offsets = np.repeat(self.starts[groups] - sizes.cumsum() + sizes, sizes)
        self.held.add(self.members[offsets + np.arange(len(offsets))])
        self.groups, self.outside[groups] = np.concatenate([self.groups, groups]), False
        self.coef = np.concatenate([self.coef, np.zeros(len(offsets))])
        self.norms = self.design.norms[self.held.members] * np.sqrt(len(self.target))
        self.correlations = self.initial[self.held.members]
        added = self.shared.curvature(self.held.rows[old : len(self.held)], sizes, self.widest)
        self.curvature = joined(self.curvature, added)

    def _extrapolate(self, level: float) -> None:
        """Carry on in a straight line from the last two solutions."""
        if len(self.solved) < 2:
            return
        (first, before), (second, last) = self.solved
        if 0 < second - level <= 2 * (first - second):
            step = last.copy()
            step[: len(before)] -= before
            self.coef[: len(last)] += (second - level) / (first - second) * step * (last != 0)

    def _descend(self, thresholds: Floats, ridge: float, tol: float) -> list[float]:
        """Solve on the held groups, and return the arguments of `relative_gap`."""
        n, width = len(self.target), len(self.held)
        rows, start = self.held.rows[:width], self.coef.copy()
        # About what a few steps of Newton's method cost.
        budget = 300 + 2 * min(n, width)
        may_share = width >= 2 * self.width_when_shared
        self.rounds += 1
        for max_sweeps in (_PATIENCE, budget) if may_share else (budget,):
            loss = self._loss()
            residual = np.empty(len(loss.target))
            sweeps, self.n_active, *terms = descend_blocks(
                loss, self.curvature, thresholds[self.groups], ridge, self.coef, residual, tol,
                max_sweeps,
            )  # fmt: skip
            self.sweeps += sweeps
            self._residual = None if loss.is_gram else residual
            if relative_gap(*terms) <= tol:
                return terms
            if max_sweeps == _PATIENCE:
                self.shared, self.width_when_shared = SharedDirections(rows, self.norms), width
                self.curvature = self.shared.curvature(rows, self.sizes[self.groups], self.widest)
        self.stalled, self.coef = True, start
        return terms

    def _loss(self) -> LeastSquares:
        """The loss on the held columns: by their Gram matrix, once the sweeps have paid for it."""
        held, width = self.held, len(self.held)
        affordable = max(_COLUMNS_A_SWEEP * self.sweeps, _SMALL_GRAM * (len(self.solved) == 2))
        is_gram = width <= min(len(self.target), _LARGEST_GRAM, affordable)
        if is_gram:
            held.multiply()
        rows, target = (held.gram, self.correlations) if is_gram else (held.rows, self.target)
        single = held.rounded(self.norms, is_gram)
        return LeastSquares(rows, single, target, is_gram, self.energy, self.norms)

    def _score(self) -> None:
        residual, (n, p) = self.residual[:, 0], self.design.X.shape
        if self.rounds < _DOUBLE_PASSES or p < n:
            self.scores = self._group_norms(residual @ self.design.X)
        else:
            self.scores = self._group_norms(self.design.correlation_bounds(residual))

    def _group_norms(self, values: Floats) -> Floats:
        return np.sqrt(group_sums(values[self.members] ** 2, self.sizes))
