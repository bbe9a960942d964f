"""The group lasso and group elastic net."""

from typing import Any, Self

from numpy.typing import ArrayLike

from .._types import Floats
from ..selection.pruning import largest_support
from ..selection.tuned_solvers import unit_free_l1_ratio
from ..selection.tuning import tune
from ..solvers.group.net import Groups, group_elastic_net, group_path
from ..solvers.results import Path
from ._penalised import PenalisedRegressor


class GroupLasso(PenalisedRegressor):
    """Linear regression that selects whole groups of features, the same ones for every target.

    Minimises, with Frobenius norms and scikit-learn's scaling::

        |Y - X B|^2 / (2 n) + alpha l1_ratio sum_g w_g |B_g| + alpha (1 - l1_ratio) |B|^2 / 2

    Parameters
    ----------
    alpha : float or str
        The penalty, or the rule that chooses one for all targets, as in `ElasticNet`.
    groups : int, array or list of lists, optional
        The size of consecutive groups (one for all, or one each), a label for each feature, or
        each group's features. By default every feature is a group: the multi-task lasso.
    l1_ratio : float
        Above zero. Under a rule it applies to ``X`` and ``y`` scaled to a mean square of one.
    weights : array of shape (groups,), optional
        The ``w_g``, ones by default. A group of weight zero is not penalised.
    fit_intercept : bool
    cv : int, splitter or list of (train, test), optional
        By default five folds that do not depend on the order of the rows.
    warm_start : bool
        At a given ``alpha``, start from the last fit.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
    intercept_ : float or ndarray of shape (targets,)
    alpha_, l1_ratio_, dual_gap_, converged_, tuning_, note_
        As in `ElasticNet`, but one for all targets.

    References
    ----------
    Yuan and Lin (2006).

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 200))
    >>> y = 2 * X[:, 3] - X[:, 7] + 0.5 * rng.standard_normal(100)
    >>> np.flatnonzero(sf.GroupLasso(0.5, groups=2).fit(X, y).coef_)
    array([2, 3, 6, 7])
    """

    def __init__(
        self,
        alpha: float | str = "cv",
        *,
        groups: Groups = None,
        l1_ratio: float = 1.0,
        weights: ArrayLike | None = None,
        fit_intercept: bool = True,
        cv: Any = None,
        warm_start: bool = False,
    ) -> None:
        self.alpha = alpha
        self.groups = groups
        self.l1_ratio = l1_ratio
        self.weights = weights
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.warm_start = warm_start

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit, and return ``self``. The parameters are those of `ElasticNet.fit`."""
        data, splits = self._prepare(X, y, sample_weight, groups)
        options: dict[str, Any] = {"groups": self.groups, "weights": self.weights}
        if not isinstance(self.alpha, str):
            options["start"] = self._last_coef(data) if self.warm_start else None
            solution = group_elastic_net(data.X, data.y, self.alpha, self.l1_ratio, **options)
            self._set_fixed(solution, self.alpha, data)
            self.l1_ratio_ = self.l1_ratio
            return self

        data, unit = self._safe_units(data, shared=True)
        ratio = float(unit_free_l1_ratio(data.X, data.y.ravel(), self.l1_ratio)[0])
        n, p = data.X.shape
        options["eps"] = 1e-2 if p > n else 1e-4
        if self.alpha.lower() != "cv":  # no criterion judges more
            options["max_active"] = largest_support(n - self.fit_intercept, p) + 1

        def fit_path(X: Floats, y: Floats, alphas: Floats | None) -> Path:
            return group_path(X, y, 50 if alphas is None else alphas, ratio, **options)

        tuning = tune(
            fit_path,
            data.X,
            data.y,
            self.alpha,
            cv=splits,
            fit_intercept=self.fit_intercept,
            prune=False,
        )
        self._set_fixed(tuning.solution, tuning.alpha, data)
        self.l1_ratio_, self.tuning_ = ratio, tuning
        self._restore_units(unit)
        return self
