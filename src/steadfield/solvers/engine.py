"""Runs the active-set kernel on a batch of elastic nets, and feeds it Gram columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_count
from .._kernels.active_set import FOLLOW, FULL, RESUME, SOLVED, UNBOUNDED, descend
from .._types import Floats, Ints
from .dense_net import DenseNet
from .design import ColumnCache, Design, as_design
from .penalty import as_weights

# Up to this many entries, X is so quick to read that columns are best made one at a time.
_SMALL_DESIGN = 400_000
_BLOCK = 256


@dataclass(frozen=True)
class Fits:
    """A row for each problem. ``curvature`` is d(mean squared residual) / d(l1 squared)."""

    coef: Floats
    state: Ints
    steps: Ints
    gap: Floats
    curvature: Floats

    @classmethod
    def starting_at(cls, coef: Floats, state: int) -> "Fits":
        count = len(coef)
        states, steps = np.full(count, state, np.intp), np.zeros(count, np.intp)
        return cls(coef, states, steps, np.ones(count), np.zeros(count))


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
        self.max_iter = 1000 + 100 * design.n_features
        if max_iter is not None:
            self.max_iter = as_count(max_iter, "max_iter")
        self.correlations = design.correlate(targets)
        self.energies = np.einsum("ij,ij->i", targets, targets) / design.n_samples
        self._has_dual = design.correction is None and not (positive and self.weights.min() == 0)

    def solve(
        self, l1: Floats, l2: Floats, start: Floats | None = None, which: Ints | None = None
    ) -> Fits:
        """Fit the targets ``which`` (by default all), each at its own penalties."""
        which = np.arange(len(l1)) if which is None else which
        if start is None:
            # A local minimum must not depend on the neighbouring target.
            state = FOLLOW if self.design.correction is None else RESUME
            fits = Fits.starting_at(np.zeros((len(l1), self.design.n_features)), state)
        else:
            fits = Fits.starting_at(start, RESUME)
        self._run(fits, which, l1, l2, is_path=False, max_active=self.design.n_features)
        return fits

    def path(self, target: int, l1: Floats, l2: Floats, max_active: int) -> Fits:
        """Fit one target at each penalty in turn, until a fit is unbounded or too large."""
        fits = Fits.starting_at(np.zeros((len(l1), self.design.n_features)), FOLLOW)
        self._run(fits, np.full(len(l1), target, np.intp), l1, l2, True, max_active)
        return fits

    def _run(
        self, fits: Fits, which: Ints, l1: Floats, l2: Floats, is_path: bool, max_active: int
    ) -> None:
        design = self.design
        if self._has_dual and not self.positive and not l1.any() and l2.all():
            dense = DenseNet(design, self.weights, self.positive)
            fits.coef[:], fits.gap[:] = dense.ridge(self.targets[which], l2)
            fits.state[:] = SOLVED
            return
        capacity = min(design.n_features, 2 * design.n_samples + 64)
        with design.cache() as cache:
            for first in range(0, len(l1), len(l1) if is_path else _BLOCK):
                block = np.arange(first, len(l1) if is_path else min(first + _BLOCK, len(l1)))
                self._descend(cache, fits, which, l1, l2, block, is_path, max_active, capacity)
            while (full := np.flatnonzero(fits.state == FULL)).size:
                # A ridge term can keep far more variables than there are samples.
                rest = np.arange(full[0], len(l1)) if is_path else full
                if self._has_dual and l2[rest].all():
                    self._solve_dense(fits, which, l1, l2, rest, is_path, max_active)
                    return
                capacity *= 2
                fits.state[full] = RESUME
                self._descend(cache, fits, which, l1, l2, rest, is_path, max_active, capacity)

    def _descend(
        self,
        cache: ColumnCache,
        fits: Fits,
        which: Ints,
        l1: Floats,
        l2: Floats,
        pending: Ints,
        is_path: bool,
        max_active: int,
        capacity: int,
    ) -> None:
        design, p = self.design, self.design.n_features
        factor = np.empty((capacity + 3, capacity + 3))
        length = max(p + 3, design.n_samples)
        floats, ints = np.empty((4, length)), np.empty((3, length), np.intp)
        is_plain = design.correction is None or design.correction.ndim == 1
        direct = is_plain and design.X.size <= _SMALL_DESIGN
        X = design.X if direct and (is_path or len(pending) < 4) else design.X[:0]
        width = len(pending)
        wanted = fits.coef[pending[:1]].any(axis=0) & (cache.slots < 0)
        while pending.size:
            if wanted.any():
                missing = np.flatnonzero(wanted)
                if cache.count[0] + len(missing) > cache.budget and not is_path and width > 1:
                    width //= 2  # fewer targets at a time need fewer columns
                    missing = missing[:0]
                    cache.keep_only(np.flatnonzero(fits.coef[pending[:width]].any(axis=0)))
                elif cache.count[0] + len(missing) > max(cache.budget, 2 * design.rank):
                    cache.keep_only(np.flatnonzero(fits.coef[pending[0]]))
                cache.add(design, missing)
                wanted[:] = False
            descend(
                X, cache.rows, cache.slots, cache.count, design.diagonal, design.norms,
                self.weights, self.positive, self.correlations, self.energies, which, l1, l2,
                pending[:width], is_path, max_active, self.max_iter,
                fits.coef, fits.state, fits.steps, fits.gap, fits.curvature, wanted,
                factor, floats, ints,
            )  # fmt: skip
            pending = pending[fits.state[pending] < SOLVED]
            if is_path and not wanted.any():
                return

    def _solve_dense(
        self,
        fits: Fits,
        which: Ints,
        l1: Floats,
        l2: Floats,
        problems: Ints,
        is_path: bool,
        max_active: int,
    ) -> None:
        dense = DenseNet(self.design, self.weights, self.positive)
        coef = fits.coef[problems[0]]
        for q in problems:
            coef, fits.gap[q], steps = dense.solve(
                self.targets[which[q]], l1[q], l2[q], coef if is_path else fits.coef[q]
            )
            fits.coef[q], fits.state[q] = coef, SOLVED
            fits.steps[q] += steps
            if np.count_nonzero(coef) > max_active:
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


def reached(fits: Fits) -> np.ndarray:
    """Which problems have a solution, converged or not."""
    return (fits.state >= SOLVED) & (fits.state < UNBOUNDED)
