"""The corrected lasso, elastic net and ridge regression."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice
from .._types import Floats, Ints
from ..corrections.corrected import CorrectedNet, corrected_loss
from ..error_models import MeasurementError
from ..error_models.base import error_moments
from ..error_models.moments import in_units
from ..exceptions import InputError
from ..selection.choice import Tuning
from ..selection.tuned_solvers import tune_elastic_net, unit_free_l1_ratio
from ..selection.tuning import RULES, HeldOutLoss, cross_validate, tune
from ..solvers.design import column_sizes
from ..solvers.results import Path
from ._base import TrainingData
from ._noisy import NoisyRegressor
from ._penalised import PenalisedRegressor
from ._sample import tuning_rows


class CorrectedElasticNet(NoisyRegressor, PenalisedRegressor):
    """The elastic net on a loss from which the error in ``X`` has been taken out.

    Finds the local minimum, reached from zero, of
    ``(|y - Xb|^2 / n - b'Su b) / 2 + alpha (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2)``.
    Small penalties may have none: a rule then passes over them, and a given ``alpha`` is raised,
    with a warning. `predict` is for true inputs.

    Parameters
    ----------
    error : AdditiveError or MultiplicativeError, optional
    alpha : float, array of shape (targets,) or str
        As in `ElasticNet`. ``"cv"`` scores held-out rows by the corrected loss.
    l1_ratio : float
        1, the default, is the corrected lasso, since a ridge term puts back the shrinkage that the
        correction takes out. 0 is corrected ridge regression.
    standardize : bool
        Penalise the coefficients of columns scaled to a mean square of one. Use this in place of
        a scaler, which would change the error. ``coef_`` stays in the units of ``X``.
    fit_intercept, cv
        As in `ElasticNet`, whose attributes it has too.

    References
    ----------
    Davies (2017), chapter 6, after the corrected lasso of Loh and Wainwright (2012) and Sørensen,
    Frigessi and Thoresen (2015).

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((2000, 3))
    >>> y, W = 2 * X[:, 0] + rng.standard_normal(2000), X + rng.normal(0, 0.5, X.shape)
    >>> print(sf.CorrectedElasticNet(sf.AdditiveError(0.25)).fit(W, y).coef_[0].round(1))
    2.0
    """

    def __init__(
        self,
        error: MeasurementError | None = None,
        alpha: ArrayLike | str = "cv",
        *,
        l1_ratio: float = 1.0,
        standardize: bool = False,
        fit_intercept: bool = True,
        cv: Any = None,
    ) -> None:
        self.error = error
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.cv = cv

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit, and return ``self``. The parameters are those of `ElasticNet.fit`."""
        W, y = self._validate_noisy(X, y)
        moments = error_moments(self.error_, W)
        rows, weights, splits = tuning_rows(self, W, y, sample_weight, groups)
        moments = moments if isinstance(rows, slice) else moments.of_rows(rows)
        data = TrainingData.of(moments.design, y[rows], self.fit_intercept, weights)
        scale = column_sizes(data.X) if self.standardize else np.ones(W.shape[1])
        scaled = data.X / scale if self.standardize else data.X
        covariance = in_units(moments.averaged(weights), scale)

        def held_out_loss(X_test: Floats, y_test: Floats, path: Path, test: Ints) -> Floats:
            error = moments.of_rows(test).averaged(weights[test] / weights[test].mean())
            return corrected_loss(X_test, y_test, in_units(error, scale), path.coef)

        self.l1_ratio_ = self.l1_ratio
        if isinstance(self.alpha, str):
            data, unit = self._safe_units(replace(data, X=scaled))
            ratios = unit_free_l1_ratio(scaled, data.y, self.l1_ratio)
            self._set_tuned(
                self._tune(scaled, data.y, covariance, ratios, splits, held_out_loss), data
            )
            self.l1_ratio_ = ratios[data.target_rows]
            self._set_coef(self.coef_ / scale, data)
            self._restore_units(unit)
        else:
            solution = CorrectedNet(scaled, covariance, self.l1_ratio).solve(data.y, self.alpha)
            self._set_fixed(solution, solution.alpha, data)
            self._set_coef(self.coef_ / scale, data)
        return self

    def _tune(
        self,
        X: Floats,
        y: Floats,
        covariance: Floats,
        ratios: Floats,
        splits: Any,
        held_out_loss: HeldOutLoss,
    ) -> list[Tuning]:
        rule, Y = as_choice(self.alpha, "alpha, if not a number,", RULES), y.reshape(len(y), -1)
        options = {"cv": splits, "fit_intercept": self.fit_intercept}
        if not covariance.any():
            return tune_elastic_net(X, y, rule, self.l1_ratio, **options)
        prepare = partial(CorrectedNet, covariance=covariance, l1_ratio=self.l1_ratio)

        if rule == "cv":
            paths = [partial(CorrectedNet.path, l1_ratio=ratio) for ratio in ratios]
            return cross_validate(paths, X, Y, loss=held_out_loss, prepare=prepare, **options)
        if self.l1_ratio == 0:
            raise InputError(f"Ridge regression selects no features for {rule} to score; use 'cv'.")

        def fit_path(X: Floats, y: Floats, alphas: Floats | None, ratio: float) -> Path:
            return prepare(X).path(y, alphas, l1_ratio=ratio)

        return [
            tune(partial(fit_path, ratio=ratio), X, target, rule, **options)
            for target, ratio in zip(Y.T, ratios, strict=True)
        ]
