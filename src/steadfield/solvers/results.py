"""What the solvers return."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Bools, Floats
from ..exceptions import ConvergenceWarning

TOLERANCE = 1e-8
"""The relative duality gap up to which a solution counts as converged."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The coefficients at one penalty.

    Attributes
    ----------
    coef : ndarray of shape (features,) or (targets, features)
    gap : float or ndarray of shape (targets,)
        The duality gap, as a fraction of the objective at zero coefficients. For the group
        lasso it is a fraction of the objective itself, and the targets share one.
    converged : bool or ndarray of shape (targets,)
    n_iter : int
        Steps taken, over all targets.
    """

    coef: Floats
    gap: Any
    converged: Any
    n_iter: int = 0

    @property
    def support(self) -> Bools:
        """Which features have a coefficient in any target."""
        return np.asarray(np.atleast_2d(self.coef).any(axis=0))

    @property
    def note(self) -> str:
        """Why the solution is empty, if it is."""
        if self.coef.any() or not np.all(self.converged):
            return ""
        return "No feature is correlated with the target strongly enough to outweigh the penalty."

    def warn_unless_converged(self, remedy: str) -> None:
        """Issue one warning for all the targets that stopped short."""
        converged = np.asarray(self.converged)
        if not converged.all():
            warnings.warn(
                f"{np.sum(~converged)} of {converged.size} fits stopped short of the optimum "
                f"(relative duality gap up to {np.max(self.gap):.1e}); {remedy}.",
                ConvergenceWarning,
                stacklevel=3,
            )


@dataclass(frozen=True, eq=False)
class Path:
    """Solutions along decreasing penalties; ``path[i]`` is the i-th `Solution`.

    Attributes
    ----------
    alphas : ndarray of shape (alphas,)
    coef : ndarray of shape (alphas, features) or (alphas, targets, features)
    gap, converged : ndarray of shape (alphas,) or (alphas, targets)
    stop : str
        Why the path ended before the smallest penalty asked for; empty if it did not.
    """

    alphas: Floats
    coef: Floats
    gap: Floats
    converged: Bools
    stop: str = ""

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, index: int) -> Solution:
        return Solution(self.coef[index], self.gap[index], self.converged[index])

    @property
    def supports(self) -> Bools:
        """Which features have a coefficient at each penalty, of shape (alphas, features)."""
        nonzero = self.coef != 0
        return nonzero if nonzero.ndim == 2 else nonzero.any(axis=1)
