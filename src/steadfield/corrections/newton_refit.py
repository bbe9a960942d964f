"""The refit that SIMEX repeats for a linear, logistic or Poisson model with at most a ridge."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..solvers.losses import Loss
from ..solvers.newton import newton_fit
from ..solvers.rows import Rows

# The fall in deviance at which the last step is taken. That leaves about its square.
_ENOUGH = 0.1


@dataclass(frozen=True)
class NewtonRefit:
    """Maps a design to coefficients with the intercept last, starting from ``start``.

    It minimises the deviance plus ``ridge |b|^2``. The slow ``refit(y, W)`` takes singular designs.
    Of a ``y`` of two classes, ``event`` is the second; otherwise it is None.
    """

    y: Floats
    start: Floats
    loss: Loss
    event: Any
    ridge: float
    fit_intercept: bool
    refit: Callable[[Floats, Floats], Floats]

    def __call__(self, W: Floats) -> Floats:
        (n, p), y = W.shape, self.y if self.event is None else 1.0 * (self.y == self.event)
        X, rows = np.empty((n, p + self.fit_intercept), order="F"), Rows.plain(n)
        mean = rows.mean(W) * self.fit_intercept
        X[:, p:] = 1.0
        np.subtract(W.T, mean[:, None], out=X.T[:p])
        # Neither a centred constant nor its rounding error may pass for a column.
        if (np.einsum("ij,ij->j", X, X)[:p] <= 1e-20 * n * mean**2).any():
            return self.refit(self.y, W)
        start = np.append(self.start[:p], self.start[p] + mean @ self.start[:p])[: X.shape[1]]
        ridge = np.append(np.full(p, self.ridge), [0.0] * self.fit_intercept)
        # Rates and amounts have units, and so has their deviance.
        coef = newton_fit(X, y, self.loss, rows, ridge, start, _ENOUGH * min(y.mean(), 1)).coef
        return np.append(coef[:p], coef[p:].sum() - mean @ coef[:p])
