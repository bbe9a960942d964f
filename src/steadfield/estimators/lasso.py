"""The lasso and the elastic net."""

from typing import Any, Self

from numpy.typing import ArrayLike

from ..selection.tuned_solvers import tune_elastic_net, unit_free_l1_ratio
from ..solvers.design import Design
from ..solvers.l1.net import elastic_net, unshrinking
from ._penalised import PenalisedRegressor


class ElasticNet(PenalisedRegressor):
    """Linear regression with l1 and squared l2 penalties, solved exactly.

    Minimises ``|y - Xb|^2 / 2n + alpha sum_j w_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2)``,
    which is scikit-learn's scaling, for each column of ``y``.

    Parameters
    ----------
    alpha : float, array of shape (targets,) or str
        The penalty, or the rule that chooses one for each target: ``"cv"``, or one of the criteria
        ``"aic"``, ``"bic"``, ``"ric"``, ``"fic"``, ``"ebic"``, ``"efic"`` and ``"ebic_r"``.
    l1_ratio : float
        1 gives the lasso and 0 ridge regression. Under a rule it applies to ``X`` and ``y`` scaled
        to a mean square of one, so that units do not matter.
    fit_intercept : bool
    weights : array of shape (features,), optional
        The ``w_j``. A feature of weight zero is not penalised.
    positive : bool
        Allow no negative coefficient.
    rescale : bool
        Undo the ridge term's shrinkage after the fit, as Zou and Hastie do.
    cv : int, splitter or list of (train, test), optional
        By default five folds that do not depend on the order of the rows.
    prune : bool
        Let a criterion also choose among subsets of the path's largest support.
    max_iter : int, optional
        The most steps for one target at a given ``alpha``.
    warm_start : bool
        At a given ``alpha``, start from the last fit.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
    intercept_, alpha_, l1_ratio_, dual_gap_, converged_ : a value, or one for each target
        ``alpha_`` and ``l1_ratio_`` are in the data's own units, and the gap is relative.
    tuning_ : Tuning, a list with one for each target, or None
        The path and its scores, with a ``plot`` method.
    note_ : str
        Why no feature was selected, if none was.

    References
    ----------
    Zou and Hastie (2005). Friedman, Hastie and Tibshirani (2010), for the scaling.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 200))
    >>> y = 2 * X[:, 3] - X[:, 7] + 0.5 * rng.standard_normal(100)
    >>> np.flatnonzero(sf.ElasticNet("ebic_r").fit(X, y).coef_)
    array([3, 7])
    """

    def __init__(
        self,
        alpha: ArrayLike | str = "cv",
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        weights: ArrayLike | None = None,
        positive: bool = False,
        rescale: bool = False,
        cv: Any = None,
        prune: bool = True,
        max_iter: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.weights = weights
        self.positive = positive
        self.rescale = rescale
        self.cv = cv
        self.prune = prune
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Choose the penalty if ``alpha`` names a rule, and fit.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (samples, features)
        y : array of shape (samples,) or (samples, targets)
        sample_weight : array of shape (samples,), optional
            Only their ratios matter.
        groups : array of shape (samples,), optional
            Rows with the same label stay in one fold of the cross-validation.

        Returns
        -------
        self
        """
        data, splits = self._prepare(X, y, sample_weight, groups)
        options: dict[str, Any] = {"weights": self.weights, "positive": self.positive}
        self.l1_ratio_ = self.l1_ratio
        if isinstance(self.alpha, str):
            data, unit = self._safe_units(data)
            options |= {"cv": splits, "fit_intercept": self.fit_intercept, "prune": self.prune}
            self._set_tuned(
                tune_elastic_net(data.X, data.y, self.alpha, self.l1_ratio, **options), data
            )
            self.l1_ratio_ = unit_free_l1_ratio(data.X, data.y, self.l1_ratio)[data.target_rows]
            if self.rescale:
                l2 = self.alpha_ * (1 - self.l1_ratio_)
                self._set_coef(self.coef_ * unshrinking(Design(data.X), self.weights, l2), data)
            self._restore_units(unit)
            return self
        options["start"] = self._last_coef(data) if self.warm_start else None
        options |= {"rescale": self.rescale, "max_iter": self.max_iter}
        self._set_fixed(
            elastic_net(data.X, data.y, self.alpha, self.l1_ratio, **options), self.alpha, data
        )
        return self


class Lasso(ElasticNet):
    """Linear regression with an l1 penalty, solved exactly.

    Minimises ``|y - Xb|^2 / 2n + alpha sum_j w_j |b_j|``, which is scikit-learn's scaling, for each
    column of ``y``.

    Parameters
    ----------
    alpha : float, array of shape (targets,) or str
        The penalty, or the rule that chooses it: ``"cv"`` to predict, ``"ebic_r"`` to select.
    fit_intercept, weights, positive, cv, prune, max_iter, warm_start
        As in `ElasticNet`, whose attributes it has too.

    References
    ----------
    Tibshirani (1996). Efron, Hastie, Johnstone and Tibshirani (2004), for the path.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 200))
    >>> y = 2 * X[:, 3] - X[:, 7] + 0.5 * rng.standard_normal(100)
    >>> np.flatnonzero(sf.Lasso("ebic_r").fit(X, y).coef_)
    array([3, 7])
    >>> sf.Lasso().fit(X, y).score(X, y) > 0.9  # by cross-validation
    True
    """

    def __init__(
        self,
        alpha: ArrayLike | str = "cv",
        *,
        fit_intercept: bool = True,
        weights: ArrayLike | None = None,
        positive: bool = False,
        cv: Any = None,
        prune: bool = True,
        max_iter: int | None = None,
        warm_start: bool = False,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            weights=weights,
            positive=positive,
            cv=cv,
            prune=prune,
            max_iter=max_iter,
            warm_start=warm_start,
        )
