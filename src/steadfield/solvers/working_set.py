"""The few features that a solver works on, and the search among the others for those it needs."""

from functools import cached_property

import numpy as np

from .._kernels.screening import find_violations, subtract_fits
from .._types import Bools, Floats, Ints
from .design import Design

# A design this small is taken whole, and the kernel makes each Gram column as it is needed.
_SMALL_FEATURES, _SMALL_ENTRIES = 1024, 200_000
# From this many residuals on, it pays to screen in single precision.
_MANY = 6
_SINGLE = 2.0**-24


class WorkingSet:
    """Some features of a design, with their Gram matrix in the leading block of ``gram``."""

    def __init__(self, design: Design) -> None:
        self.X, self.correction = design.X, design.correction
        self.all_norms, self.all_diagonal = design.norms, design.diagonal
        p = design.n_features
        is_plain = self.correction is None or self.correction.ndim == 1
        self.is_lazy = is_plain and p <= _SMALL_FEATURES and self.X.size <= _SMALL_ENTRIES
        room = p if self.is_lazy else min(p, 512)
        self.members = np.arange(p if self.is_lazy else 0)
        self.gram, self.made = np.empty((room, room)), np.full(p, not self.is_lazy)
        self.columns = np.empty((0 if self.is_lazy else room, design.n_samples))

    def __len__(self) -> int:
        return len(self.members)

    def clear(self) -> None:
        """Forget every member."""
        self.members = self.members[:0]

    def outside(self, features: Bools) -> Ints:
        """Return those of the marked features that are not members; overwrites the marks."""
        features[self.members] = False
        return features.nonzero()[0]

    def add(self, features: Ints) -> None:
        """Make these features members."""
        old, new = len(self), len(self) + len(features)
        if new == old:
            return
        if new > len(self.gram):
            room = min(2 * new if new < 1024 else new + new // 4, self.X.shape[1])
            gram, columns = np.empty((room, room)), np.empty((room, len(self.X)))
            gram[:old, :old], columns[:old] = self.gram[:old, :old], self.columns[:old]
            self.gram, self.columns = gram, columns
        self.members = np.concatenate([self.members, features])
        added, block = self.columns[old:new], self.gram[old:new, :new]
        added[:] = self.X.take(features, axis=1).T
        np.matmul(added, self.columns[:old].T, out=block[:, :old])
        np.matmul(added, added.T, out=block[:, old:])
        block /= len(self.X)
        if self.correction is not None and self.correction.ndim == 2:
            block -= self.correction[np.ix_(features, self.members)]
        np.fill_diagonal(block[:, old:], self.all_diagonal[features])
        self.gram[:old, old:new] = block[:, :old].T

    def correlate(self, targets: Floats, first: int = 0) -> Floats:
        """Return ``X'y / n`` for each row ``y``, over the members from the ``first`` on."""
        columns = self.X if self.is_lazy else self.columns[first : len(self)].T
        return (targets / len(self.X)) @ columns

    def screen(
        self, targets: Floats, coef: Floats, rows: Ints, l1: Floats, weights: Floats, positive: bool
    ) -> tuple[Bools, Ints]:
        """Return which fits ``coef[rows]`` may need other features, and the likeliest features.

        ``targets`` is overwritten. Rounding is allowed for, so a fit that passes is optimal.
        """
        n, p = self.X.shape
        sizes = np.sqrt(np.einsum("ij,ij->i", targets, targets) * n)
        most_active = subtract_fits(self.columns, self.members, coef, rows, targets)
        lengths = np.sqrt(np.einsum("ij,ij->i", targets, targets) * n) + 1e-12 * sizes
        lengths[sizes == 0] = 1.0
        targets /= lengths[:, None]
        prices = weights / self._divisors
        unit = prices.max() or 1.0
        levels = np.minimum(n * l1 * unit / lengths, 1e30) * (1 - 8 * _SINGLE)
        error = (n + 8) * _SINGLE
        if len(rows) >= _MANY and levels.min() > 100 * error:
            cosines = targets.astype(np.float32) @ self._unit_single
        else:
            cosines, error = (targets @ self.X / self._divisors).astype(np.float32), 0.0
        if self.correction is not None and self.correction.ndim == 2:
            pull = coef[np.ix_(rows, self.members)] @ self.correction[self.members]
            cosines += n * pull / lengths[:, None] / self._divisors

        # A gradient that is itself rounding error, as after an exact fit, calls for no feature.
        margins = np.where(sizes > 0, error - 1e-12 * sizes / lengths, -1.0)
        barred = np.where(self.all_norms > 0, np.float32(0), np.float32(np.inf))
        barred[self.members] = np.inf
        scores, worst = np.full(p, -np.inf, np.float32), np.empty(len(rows), np.intp)
        find_violations(
            cosines, levels.astype(np.float32),
            margins.astype(np.float32), (prices / unit).astype(np.float32), barred, positive,
            scores, worst,
        )  # fmt: skip
        fails = worst >= 0
        if not fails.any():
            return fails, worst[:0]
        # The runners-up are taken too, and a few that come close, to save rounds.
        count = min(max(48, most_active, 2 * fails.sum()), np.sum(scores > 0) + 24, p)
        likeliest = np.argpartition(scores, p - count)[p - count :]
        return fails, np.union1d(likeliest[scores[likeliest] > -np.inf], worst[fails])

    @cached_property
    def _divisors(self) -> Floats:
        return np.where(self.all_norms > 0, self.all_norms, self.all_norms.max() or 1.0)

    @cached_property
    def _unit_single(self) -> np.ndarray:
        single = np.empty(self.X.shape, np.float32)
        return np.multiply(self.X, 1 / self._divisors, out=single, casting="same_kind")
