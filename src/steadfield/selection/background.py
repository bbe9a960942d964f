"""Effects of every column that are each too small to find, as one Gaussian term of unknown size.

They predict where no support can, and they take what a mere proxy for many columns would claim.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Floats, Ints

#: The largest matrix whose eigenvectors are worth their time.
LARGEST_SPECTRUM = 2500
# The t^2 that a background effect may be expected to add. Larger effects belong in the support.
STRONGEST, STEP = 1.5, 3.0
# The variance of the weakest background, over the noise's.
WEAKEST = 0.3
#: Among fewer columns, the support can hold every effect that there is.
FEWEST_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class Unsampled:
    """All the columns of a design, for a sampler that works on only some."""

    X: Floats
    sampled: Ints

    @cached_property
    def kernel(self) -> Floats:
        """``X X'``."""
        return self.X @ self.X.T


@dataclass(frozen=True)
class Background:
    """The spectrum of the background's columns, and the prior variances to choose among.

    Attributes
    ----------
    variances : (sizes,)
        Of each effect, over the noise's. The first is 0.
    values : (rank,)
        The squared singular values.
    projections, responses : (rank, columns), (rank, 2)
        The sampled columns and the targets on the left singular vectors.
    basis : (n, rank) or None
        Those vectors, if the background holds columns that are not sampled.
    shape : (int, int)
        The background's rows and columns.
    """

    variances: Floats
    values: Floats
    projections: Floats
    responses: Floats
    basis: Floats | None = None
    shape: tuple[int, int] = (1, 1)

    @classmethod
    def none(cls, width: int) -> "Background":
        """No effects but the support's."""
        return cls(np.zeros(1), np.empty(0), np.empty((0, width)), np.empty((0, 2)))

    @cached_property
    def shares(self) -> Floats:
        """The part of each singular direction that each size of background takes."""
        signal = np.outer(self.variances, self.values)
        return signal / (1 + signal)

    @property
    def is_concentrated(self) -> bool:
        """See the function of this name."""
        return is_concentrated(self.shape, self.values.sum(), float(self.values @ self.values))

    @property
    def signals(self) -> Floats:
        """The variance that each size gives the target, over the noise's."""
        return self.variances * self.values.sum() / self.shape[0]

    @property
    def log_weights(self) -> Floats:
        """Each size's log prior, with half on none, less half its log determinant."""
        prior = np.where(self.variances > 0, -np.log(max(len(self.variances) - 1, 1)), 0.0)
        return prior - np.log1p(np.outer(self.variances, self.values)).sum(axis=1) / 2


def is_concentrated(shape: tuple[int, ...], total: float, squares: float) -> bool:
    """Whether columns span under half the directions that independent ones would.

    ``total`` and ``squares`` are the sums of their squared singular values, and of those squared.
    """
    n, p = shape
    return bool(total**2 < 0.5 * n * p / (n + p) * squares)


def background_variances(rows: int, columns: int, energy: float) -> Floats:
    """Zero, then from the strongest to the weakest; ``energy`` is a column's."""
    strongest = min(STRONGEST, 30 * rows / columns)
    weakest = min(WEAKEST * rows / columns, strongest / STEP**2)
    count = int(np.log(strongest / weakest) / np.log(STEP) + 1.01)
    return np.append(0.0, strongest / STEP ** np.arange(count)) / energy


def spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """The positive eigenvalues of a covariance, and their vectors."""
    values, vectors = np.linalg.eigh(matrix)
    real = values > 1e-10 * max(values[-1], 1e-200)
    return values[real], vectors[:, real]
