"""Solves a batch of elastic nets on a working set, which grows until every fit is optimal."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_count
from ..._kernels.active_set import FOLLOW, FULL, RESUME, SOLVED, Batch, Features, descend
from ..._types import Bools, Floats, Ints
from ..design import Design, as_design
from ..penalty import as_weights
from .dense import DenseNet
from .separated import FEWEST_SAMPLES, SeparatedNet
from .working_set import SMALL_ENTRIES, WorkingSet

_BLOCK, _PATH_BLOCK = 256, 12
# The Gram matrix of this many features takes 128 MB. Only one target's own needs may exceed it.
_MOST_MEMBERS = 4096
# Screening one fit costs as much as this many columns of the Gram matrix.
_FEATURES_A_SCREEN = 8


class Engine:
    """Minimises ``|y - Xb|^2 / 2n + sum_j w_j (l1 |b_j| + l2 b_j^2 / 2)`` for rows ``y``."""

    def __init__(
        self,
        X: ArrayLike | Design,
        y: ArrayLike,
        weights: ArrayLike | None,
        positive: bool,
        max_iter: int | None = None,
    ) -> None:
        self.design = design = as_design(X)
        self.targets, self.single = targets, _ = design.targets(y)
        self.weights, self.positive = as_weights(weights, design.n_features), bool(positive)
        self.max_iter, self._is_unlimited = 1000 + 100 * design.n_features, max_iter is None
        if max_iter is not None:
            self.max_iter = as_count(max_iter, "max_iter")
        self.energies = np.einsum("ij,ij->i", targets, targets) / design.n_samples
        self._has_dual = design.correction is None and not (positive and self.weights.min() == 0)

    @cached_property
    def correlations(self) -> Floats:
        """``X'y / n`` for each target."""
        return self.design.correlate(self.targets)

    def solve(
        self, l1: Floats, l2: Floats, start: Floats | None = None, is_root: bool = False
    ) -> Batch:
        """Fit each target at its own penalties."""
        return self._run(slice(None), l1, l2, start, is_root, False, self.design.n_features)

    def path(self, target: int, l1: Floats, l2: Floats, max_active: int) -> Batch:
        """Fit one target at each penalty in turn."""
        return self._run(slice(target, target + 1), l1, l2, None, False, True, max_active)

    def _run(
        self,
        which: slice,
        l1: Floats,
        l2: Floats,
        start: Floats | None,
        is_root: bool,
        is_path: bool,
        max_active: int,
    ) -> Batch:
        design, count = self.design, len(l1)
        # A local minimum must not depend on the neighbouring target.
        follows = start is None and (is_path or design.correction is None)
        fits = Batch(
            self.targets[which], self.energies[which], l1, l2, is_root, is_path, max_active,
            self.max_iter,
            coef=np.zeros((count, design.n_features)) if start is None else start,
            state=np.full(count, FOLLOW if follows else RESUME, np.intp),
            steps=np.zeros(count, np.intp), gap=np.ones(count), noise=np.ones(count),
        )  # fmt: skip
        if self._has_dual and not self.positive and not l1.any() and l2.all():
            dense = DenseNet(design, self.weights, self.positive)
            fits.coef[:], fits.gap[:] = dense.ridge(fits.targets, l2)
            fits.state[:] = SOLVED
            return fits
        if count == 1 and start is None and not (is_root or is_path) and self._by_sweeps(fits):
            return fits
        capacity = min(design.n_features, 2 * design.n_samples + 64)
        if start is not None and capacity < design.n_features:
            start[np.count_nonzero(start, axis=1) > capacity] = 0.0
        rest, sweep = np.arange(count), self._sweep_path if is_path else self._sweep
        with design.borrow(WorkingSet) as working:
            is_long = is_path and max_active >= design.n_features
            if is_long and design.n_features <= min(
                _FEATURES_A_SCREEN * count, 2 * len(design.X), _MOST_MEMBERS
            ):
                working.take_whole()
            while True:
                sweep(working, fits, rest, capacity)
                full = (fits.state == FULL).nonzero()[0]
                if not full.size:
                    return fits
                # A ridge term can keep far more variables than there are samples.
                rest = np.arange(full[0], count) if is_path else full
                if self._has_dual and l2[rest].all():
                    self._solve_dense(fits, rest)
                    return fits
                capacity *= 2
                fits.state[full] = RESUME

    def _by_sweeps(self, fits: Batch) -> bool:
        """Try coordinate descent on a lone problem, and say whether it succeeded."""
        design, weights = self.design, self.weights
        if design.n_samples < FEWEST_SAMPLES or design.X.size <= SMALL_ENTRIES:
            return False
        if not (self._has_dual and fits.energies[0] and self._is_unlimited):
            return False
        net = SeparatedNet(
            design, fits.targets[0], fits.l1[0] * weights, fits.l2[0] * weights, self.positive,
            self.correlations[0],
        )  # fmt: skip
        if (solution := net.solve()) is not None:
            fits.coef[0], fits.gap[0] = solution
            fits.state[0], fits.steps[0] = SOLVED, net.sweeps
        return solution is not None

    def _sweep(self, working: WorkingSet, fits: Batch, problems: Ints, capacity: int) -> None:
        """Solve independent problems, a block at a time."""
        blocks = _blocks(problems)
        while blocks:
            pending = blocks.pop()
            resumed = pending[fits.state[pending] == RESUME]
            if not (working.is_whole or self._admit_starts(working, fits.coef[resumed])):
                blocks += np.array_split(pending, 2)
                continue
            c = working.correlate(fits.targets[pending])
            while True:
                self._descend(working, fits, pending, c, capacity)
                fails, needed = self._screen(working, fits, pending)
                if not needed.size:
                    break
                pending, size = pending[fails], len(working)
                fits.state[pending] = RESUME
                if size + len(needed) > _MOST_MEMBERS and len(pending) > 1:
                    blocks += np.array_split(pending, 2)
                    break
                working.add(needed)
                c = np.hstack([c[fails], working.correlate(fits.targets[pending], size)])

    def _sweep_path(self, working: WorkingSet, fits: Batch, problems: Ints, capacity: int) -> None:
        """Solve a few penalties at a time, and go back to the first that lacked a feature."""
        first, end = problems[0], problems[-1] + 1
        while first < end:
            if fits.state[first] == FOLLOW and not working.is_whole:
                fits.coef[first], fits.state[first] = fits.coef[max(first - 1, 0)], RESUME
                self._admit_starts(working, fits.coef[first : first + 1])
            has_all = len(working) == self.design.n_features
            block = np.arange(first, end if has_all else min(first + _PATH_BLOCK, end))
            self._descend(working, fits, block, working.correlate(fits.targets), capacity)
            fails, needed = self._screen(working, fits, block)
            if needed.size:
                first = block[fails.argmax()]
                fits.state[first], fits.state[first + 1 :] = RESUME, FOLLOW
                fits.coef[first + 1 : block[-1] + 1] = 0.0
                working.add(needed)
            elif (
                fits.reached[block[-1]]
                and np.count_nonzero(fits.coef[block[-1]]) <= fits.max_active
            ):
                first = block[-1] + 1
            else:
                return

    def _admit_starts(self, working: WorkingSet, coef: Floats) -> bool:
        """Make the features of these starts members; False if they need too many together."""
        support = np.asarray(coef.any(axis=0))
        size = int(support.sum())
        if len(coef) > 1 and 2 * size > _MOST_MEMBERS:
            return False
        if len(working) > max(0.75 * _MOST_MEMBERS, 2 * size):
            working.clear()
        working.add(working.outside(support))
        return True

    def _screen(self, working: WorkingSet, fits: Batch, problems: Ints) -> tuple[Bools, Ints]:
        fails = fits.reached[problems]
        rows = problems[fails]
        if len(working) == self.design.n_features or not rows.size:
            return fails, rows[:0]
        fails[fails.copy()], needed = working.screen(
            self.design,
            fits.targets[0 * rows if fits.is_path else rows],
            fits.coef,
            rows,
            fits.l1[rows] * fits.noise[rows],
            self.weights,
            self.positive,
        )
        return fails, needed

    def _descend(
        self, working: WorkingSet, fits: Batch, problems: Ints, correlations: Floats, capacity: int
    ) -> None:
        design, members = self.design, working.members
        features = Features(
            design.X, members, working.gram, working.made,
            design.diagonal[members], design.norms[members], self.weights[members], self.positive,
        )  # fmt: skip
        room = min(capacity, len(members)) + 3
        descend(features, fits, problems, correlations, np.empty((room, room)))

    def _solve_dense(self, fits: Batch, problems: Ints) -> None:
        dense = DenseNet(self.design, self.weights, self.positive)
        coef = fits.coef[problems[0]]
        for q in problems:
            target, start = (
                (fits.targets[0], coef) if fits.is_path else (fits.targets[q], fits.coef[q])
            )
            coef, fits.gap[q], steps = dense.solve(target, fits.l1[q], fits.l2[q], start)
            fits.coef[q], fits.state[q] = coef, SOLVED
            fits.steps[q] += steps
            if np.count_nonzero(coef) > fits.max_active:
                return

    def unpenalised(self) -> Floats:
        """Return each target's coefficients when the penalty is too heavy for any it applies to."""
        count = len(self.targets)
        if self.weights.all():
            return np.zeros((count, self.design.n_features))
        # No gradient can exceed the norm of its column times that of the target.
        bound = (self.design.norms / np.where(self.weights > 0, self.weights, np.inf)).max()
        return self.solve(1e3 * bound * np.sqrt(self.energies), np.zeros(count)).coef

    def largest_l1(self) -> Floats:
        """Return, for each target, the smallest l1 that keeps every penalised variable at zero."""
        gradient = self.correlations
        if not self.weights.all():
            free = np.flatnonzero(self.weights == 0)
            gradient = gradient - self.unpenalised()[:, free] @ self.design.columns(free)
        force = gradient if self.positive else np.abs(gradient)
        return (force / np.where(self.weights > 0, self.weights, np.inf)).max(axis=1, initial=0.0)


def _blocks(problems: Ints) -> list[Ints]:
    """Blocks to solve from the last. An even sample comes first, and finds most of the features."""
    if len(problems) <= 32:
        return [problems]
    sample = slice(None, None, max(4, len(problems) // 64))
    rest = np.delete(problems, sample)
    return [*np.array_split(rest, 1 + len(rest) // _BLOCK), problems[sample]]
