"""The few features that a solver works on, and the search among the others for those it needs."""

import numpy as np

from ..._kernels.screening import find_violations, subtract_fits
from ..._types import Bools, Floats, Ints
from ..design import SINGLE_ROUNDING, Design
from ..held_columns import HeldColumns

# A design this small is taken whole, and the kernel makes each Gram column as it is needed.
_SMALL_FEATURES, SMALL_ENTRIES = 1024, 200_000
# From this many residuals on, it pays to screen in single precision.
_MANY = 6


class WorkingSet(HeldColumns):
    """Some features of a design, with their Gram matrix in the leading block of ``gram``."""

    def __init__(self, design: Design) -> None:
        super().__init__(design.X)
        self.correction, self.diagonal, p = design.correction, design.diagonal, design.n_features
        is_plain = self.correction is None or self.correction.ndim == 1
        self.is_whole = is_plain and p <= _SMALL_FEATURES and self.X.size <= SMALL_ENTRIES
        self.made = np.full(p, not self.is_whole)
        if self.is_whole:
            self.members, self.gram = np.arange(p), np.empty((p, p))

    def take_whole(self) -> None:
        """Make every feature a member, for good."""
        if not self.is_whole:
            self.members, self.is_whole = np.arange(self.X.shape[1]), True
            self.gram = self.X.T @ self.X
            self._adjust(self.gram, self.members)

    def outside(self, features: Bools) -> Ints:
        """Return those of the marked features that are not members; overwrites the marks."""
        features[self.members] = False
        return features.nonzero()[0]

    def add(self, features: Ints) -> None:
        """Make these features members."""
        if len(features):
            super().add(features)
            self.multiply()

    def _adjust(self, block: Floats, features: Ints) -> None:
        block /= len(self.X)
        if self.correction is not None and self.correction.ndim == 2:
            block -= self.correction[np.ix_(features, self.members)]
        np.fill_diagonal(block[:, -len(features) :], self.diagonal[features])

    def correlate(self, targets: Floats, first: int = 0) -> Floats:
        """Return ``X'y / n`` for each row ``y``, over the members from the ``first`` on."""
        columns = self.X if self.is_whole else self.rows[first : len(self)].T
        return (targets / len(self.X)) @ columns

    def screen(
        self,
        design: Design,
        targets: Floats,
        coef: Floats,
        rows: Ints,
        l1: Floats,
        weights: Floats,
        positive: bool,
    ) -> tuple[Bools, Ints]:
        """Return which fits ``coef[rows]`` may need other features, and the likeliest features.

        ``targets`` is overwritten. Rounding is allowed for, so a fit that passes is optimal.
        """
        n, p = self.X.shape
        sizes = np.sqrt(np.einsum("ij,ij->i", targets, targets) * n)
        most_active = self._subtract_fits(coef, rows, targets)
        lengths = np.sqrt(np.einsum("ij,ij->i", targets, targets) * n) + 1e-12 * sizes
        lengths[sizes == 0] = 1.0
        targets /= lengths[:, None]
        divisors = np.where(design.norms > 0, design.norms, design.norms.max() or 1.0)
        prices = weights / divisors
        unit = prices.max() or 1.0
        levels = np.minimum(n * l1 * unit / lengths, 1e30) * (1 - 8 * SINGLE_ROUNDING)
        error = (n + 8) * SINGLE_ROUNDING
        if len(rows) >= _MANY and levels.min() > 100 * error:
            cosines = targets.astype(np.float32) @ design.unit_single
        else:
            cosines, error = (targets @ self.X / divisors).astype(np.float32), 0.0
        if self.correction is not None and self.correction.ndim == 2:
            pull = coef[np.ix_(rows, self.members)] @ self.correction[self.members]
            cosines += n * pull / lengths[:, None] / divisors

        # A gradient that is itself rounding error, as after an exact fit, calls for no feature.
        margins = np.where(sizes > 0, error - 1e-12 * sizes / lengths, -1.0)
        barred = np.where(design.norms > 0, np.float32(0), np.float32(np.inf))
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

    def _subtract_fits(self, coef: Floats, rows: Ints, targets: Floats) -> int:
        """Turn ``targets`` into residuals, and return the most non-zeros in any of the fits."""
        if len(rows) < _MANY or 3 * np.count_nonzero(coef[rows[-1], self.members]) < len(self):
            return subtract_fits(self.rows, self.members, coef, rows, targets)
        dense = coef[np.ix_(rows, self.members)]
        targets -= dense @ self.rows[: len(self)]
        return int(np.count_nonzero(dense, axis=1).max())
