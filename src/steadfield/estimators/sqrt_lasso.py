"""The square-root lasso."""

from typing import Any, Self

from numpy.typing import ArrayLike

from .._checks import as_choice
from ..selection.tuned_solvers import tune_sqrt_lasso
from ..selection.tuning import RULES
from ..solvers.design import Design
from ..solvers.l1.square_root import pivotal_penalty, sqrt_lasso
from ._penalised import PenalisedRegressor


class SqrtLasso(PenalisedRegressor):
    """A lasso whose penalty does not depend on the noise level.

    Minimises ``|y - Xb| / sqrt(n) + alpha sum_j w_j |b_j|`` for each column of ``y``.

    Parameters
    ----------
    alpha : float, array of shape (targets,) or str
        ``"pivotal"`` is ``1.1 Phi^-1(1 - 0.05 / 2p) / sqrt(n)``, with each weight multiplied by
        the root mean square of its column. The other rules are those of `ElasticNet`.
    fit_intercept, weights, positive, cv, prune
        As in `ElasticNet`, whose attributes it has too.

    Attributes
    ----------
    weights_ : ndarray of shape (features,) or None
        The weights that go with ``alpha_``.

    References
    ----------
    Belloni, Chernozhukov and Wang (2011). Davies (2017), section 2.1.5.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 200))
    >>> y = 2 * X[:, 3] - X[:, 7] + 0.5 * rng.standard_normal(100)
    >>> np.flatnonzero(sf.SqrtLasso().fit(X, y).coef_)
    array([3, 7])
    """

    def __init__(
        self,
        alpha: ArrayLike | str = "pivotal",
        *,
        fit_intercept: bool = True,
        weights: ArrayLike | None = None,
        positive: bool = False,
        cv: Any = None,
        prune: bool = True,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.weights = weights
        self.positive = positive
        self.cv = cv
        self.prune = prune

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit, and return ``self``. The parameters are those of `ElasticNet.fit`."""
        data, splits = self._prepare(X, y, sample_weight, groups)
        alpha, self.weights_ = self.alpha, self.weights
        if isinstance(alpha, str):
            rule = as_choice(alpha, "alpha, if not a number,", ("pivotal", *RULES))
            if rule != "pivotal":
                tunings = tune_sqrt_lasso(
                    data.X, data.y, rule, weights=self.weights, positive=self.positive,
                    cv=splits, fit_intercept=self.fit_intercept, prune=self.prune,
                )  # fmt: skip
                self._set_tuned(tunings, data)
                return self
        design = Design(data.X)
        if isinstance(alpha, str):
            alpha, self.weights_ = pivotal_penalty(design, self.weights)
        solution = sqrt_lasso(design, data.y, alpha, weights=self.weights_, positive=self.positive)
        self._set_fixed(solution, alpha, data)
        return self
