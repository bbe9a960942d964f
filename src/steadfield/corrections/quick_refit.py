"""The refit that SIMEX repeats for a lasso or an elastic net, with no estimator around it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.polish import polish
from .._types import Floats
from ..solvers.design import centre
from ..solvers.l1.net import elastic_net

# Of the l1 penalty. About scikit-learn's default accuracy, and far below the simulation's noise.
_SLACK = 1e-3


@dataclass(frozen=True)
class ElasticNetRefit:
    """Maps a design to coefficients with the intercept last, starting from ``start``."""

    y: Floats
    start: Floats
    alpha: float | Floats
    l1_ratio: float | Floats
    weights: Floats
    positive: bool
    fit_intercept: bool

    def __call__(self, W: Floats) -> Floats:
        if self._penalties is not None:
            coef, (l1, l2, slack) = self.start.copy(), self._penalties
            if polish(np.ascontiguousarray(W), self.y, l1, l2, self.fit_intercept, slack, coef):
                return coef
        y, means, level = self.y, np.zeros(W.shape[1]), np.zeros(self.y.shape[1:])
        if self.fit_intercept:
            (W, means), (y, level) = centre(W), centre(y)
        coef = elastic_net(
            W, y, self.alpha, self.l1_ratio,
            weights=self.weights, positive=self.positive, start=self.start[..., :-1],
        ).coef  # fmt: skip
        return np.concatenate([coef, np.expand_dims(level - coef @ means, -1)], axis=-1)

    @cached_property
    def _penalties(self) -> tuple[Floats, Floats, float] | None:
        """What `polish` takes, if it applies: to one target, with an l1 term and either sign."""
        l1 = np.ravel(self.alpha * self.l1_ratio)[0]
        if self.y.ndim > 1 or self.positive or not l1:
            return None
        return l1 * self.weights, (self.alpha - l1) * self.weights, _SLACK * float(l1)
