"""The few columns of a design that a solver works on, and their products."""

import numpy as np

from .._kernels.alignment import aligned_zeros
from .._kernels.gather import gather_columns, round_rows
from .._types import Floats, Ints, Singles

# Pages that are never written cost nothing, while growing costs a copy.
_FIRST_ROOM = 512
# Rounded rows are padded to a multiple of this, so that vector loops have no remainder.
_LANES = 32


class HeldColumns:
    """Copies of the columns ``members`` of ``X``, in the leading rows of ``rows``."""

    def __init__(self, X: Floats) -> None:
        self.X, self.members = X, np.arange(0)
        self.rows, self.gram = np.empty((0, len(X))), np.empty((0, 0))
        self.multiplied = 0
        self._single, self._rounded, self._is_gram = np.empty((0, 0), np.float32), 0, False

    def __len__(self) -> int:
        return len(self.members)

    def clear(self) -> None:
        """Forget every member."""
        self.members, self.multiplied, self._rounded = self.members[:0], 0, 0

    def add(self, features: Ints) -> None:
        """Make these features members."""
        old, new = len(self), len(self) + len(features)
        if new > len(self.rows):
            rows = np.empty((self._room(new), len(self.X)))
            rows[:old] = self.rows[:old]
            self.rows = rows
        gather_columns(self.X, features, np.ones(len(features)), self.rows[old:new])
        self.members = np.concatenate([self.members, features])

    def multiply(self) -> None:
        """Bring the members' ``X'X``, in the leading block of ``gram``, up to date."""
        old, new = self.multiplied, len(self)
        if new == old:
            return
        if new > len(self.gram):
            gram = np.empty((self._room(new),) * 2)
            gram[:old, :old] = self.gram[:old, :old]
            self.gram = gram
        added, block = self.rows[old:new], self.gram[old:new, :new]
        np.matmul(added, self.rows[:old].T, out=block[:, :old])
        np.matmul(added, added.T, out=block[:, old:])
        self._adjust(block, self.members[old:])
        self.gram[:old, old:new] = block[:, :old].T
        self.multiplied = new

    def rounded(self, norms: Floats, is_gram: bool) -> Singles:
        """``gram`` or ``rows`` in single precision, for members divided by their ``norms``."""
        source = self.gram if is_gram else self.rows
        shape = len(source), source.shape[1] + -source.shape[1] % _LANES
        if self._single.shape != shape or is_gram != self._is_gram:
            self._single, self._rounded = aligned_zeros(*shape, np.float32), 0
        if self._rounded < len(self):
            round_rows(source, norms, self._rounded, is_gram, self._single)
        self._rounded, self._is_gram = len(self), is_gram
        return self._single

    def _adjust(self, block: Floats, features: Ints) -> None:
        """Lets a subclass change the products of these new members with all members, in place."""

    def _room(self, count: int) -> int:
        return min(max(count + min(count, 1024 + count // 4), _FIRST_ROOM), self.X.shape[1])
