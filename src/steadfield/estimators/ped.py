"""Penalised Euclidean distance regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..selection.tuned_solvers import tune_ped
from ..solvers.euclidean.regression import ped
from ._penalised import PenalisedRegressor


class PED(PenalisedRegressor):
    """Penalised Euclidean distance: sparse, yet correlated features enter together.

    Finds the global minimum of ``|y - Xb| + alpha sqrt(|wb|_1 |wb|_2)`` for each column of ``y``,
    drops the features with ``|w_j b_j| < threshold |wb|_2 / sqrt(n)``, and fits the rest again.

    Parameters
    ----------
    alpha : float, array of shape (targets,) or str
        The penalty, a rule of `ElasticNet`, or ``"xi"``: the fit with the largest
        ``|wb|_2 / |wb|_1``.
    threshold : float, optional
        By default a rule chooses it with the penalty, and a given penalty has none.
    weights : array of shape (features,), optional
        The ``w_j``, all above zero. By default the columns' lengths.
    fit_intercept, cv, prune
        As in `ElasticNet`, whose attributes it has too.

    Attributes
    ----------
    threshold_ : float or ndarray of shape (targets,)

    References
    ----------
    Vasiliu, Dey and Dryden (2014). Davies (2017), section 2.1.6. The solver is ours.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 200))
    >>> y = 2 * X[:, 3] - X[:, 7] + 0.5 * rng.standard_normal(100)
    >>> np.flatnonzero(sf.PED().fit(X, y).coef_)
    array([3, 7])
    """

    def __init__(
        self,
        alpha: ArrayLike | str = "ebic_r",
        *,
        threshold: float | None = None,
        fit_intercept: bool = True,
        weights: ArrayLike | None = None,
        cv: Any = None,
        prune: bool = True,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.fit_intercept = fit_intercept
        self.weights = weights
        self.cv = cv
        self.prune = prune

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit, and return ``self``. The parameters are those of `ElasticNet.fit`."""
        data, splits = self._prepare(X, y, sample_weight, groups)
        if isinstance(self.alpha, str):
            tunings = tune_ped(
                data.X, data.y, self.alpha, threshold=self.threshold, weights=self.weights,
                cv=splits, fit_intercept=self.fit_intercept, prune=self.prune,
            )  # fmt: skip
            self._set_tuned(tunings, data)
            self.threshold_: Any = np.array([tuning.threshold for tuning in tunings])[
                data.target_rows
            ]
            return self
        self.threshold_ = 0.0 if self.threshold is None else self.threshold
        solution = ped(data.X, data.y, self.alpha, threshold=self.threshold_, weights=self.weights)
        self._set_fixed(solution, self.alpha, data)
        return self
