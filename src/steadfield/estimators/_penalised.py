"""What the estimators with a penalty to choose share."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats
from ..selection.choice import Tuning
from ..selection.folds import Splits
from ..solvers.results import Solution
from ._base import LinearRegressor, TrainingData
from ._sample import tuning_rows


class PenalisedRegressor(LinearRegressor):
    """A regressor whose ``alpha`` is a number, or the name of a rule applied to each target."""

    alpha: Any
    cv: Any
    l1_ratio_: Any
    #: Makes ``SelectFromModel`` keep every non-zero coefficient, not only those above the mean.
    penalty = "l1"

    def _prepare(
        self, X: ArrayLike, y: ArrayLike, sample_weight: Any, groups: Any
    ) -> tuple[TrainingData, Splits | None]:
        """Validate, weight and centre. The splits are None unless they are needed."""
        X, y = self._validate(X, y)
        rows, weights, splits = tuning_rows(self, X, y, sample_weight, groups)
        return TrainingData.of(X[rows], y[rows], self.fit_intercept, weights), splits

    def _last_coef(self, data: TrainingData) -> Floats | None:
        """Those of the last fit, if these data can start from them."""
        last = getattr(self, "coef_", np.empty(0))
        return last if last.shape == (*data.y.shape[1:], data.X.shape[1]) else None

    def _set_fixed(self, solution: Solution, alpha: object, data: TrainingData) -> None:
        self._set_solution(solution, data)
        self.alpha_: Any = alpha
        self.tuning_: Any = None

    def _set_tuned(self, tunings: list[Tuning], data: TrainingData) -> None:
        solutions, rows = [tuning.solution for tuning in tunings], data.target_rows
        solution = Solution(
            np.array([solution.coef for solution in solutions])[rows],
            np.array([solution.gap for solution in solutions])[rows],
            np.array([solution.converged for solution in solutions])[rows],
        )
        solution.warn_unless_converged("pass a larger number as alpha")
        self._set_solution(solution, data)
        self.alpha_ = np.array([tuning.alpha for tuning in tunings])[rows]
        self.tuning_ = tunings[rows]

    def _safe_units(self, data: TrainingData, shared: bool = False) -> tuple[TrainingData, Any]:
        """Shrink targets that dwarf ``X``, whose ``1 - l1_ratio_`` would be lost to rounding."""
        sizes = np.sqrt(np.mean(data.y**2, axis=None if shared else 0))
        ratio = sizes / (np.linalg.norm(data.X) / np.sqrt(data.X.size) or 1.0)
        unit = np.where(ratio > 1e3, ratio, 1.0)
        return replace(data, y=data.y / unit, y_mean=data.y_mean / unit), unit

    def _restore_units(self, unit: Any) -> None:
        """Undo `_safe_units` in a tuned fit: the l1 term grows with the target, the ridge not."""
        if (unit == 1).all():
            return
        growth = self.l1_ratio_ * unit + (1 - self.l1_ratio_)
        self.coef_, self.intercept_ = (self.coef_.T * unit).T, self.intercept_ * unit
        self.alpha_, self.l1_ratio_ = self.alpha_ * growth, self.l1_ratio_ * unit / growth
        if unit.ndim:
            self.tuning_ = list(map(Tuning.rescaled, self.tuning_, unit, growth))
        else:
            self.tuning_ = self.tuning_.rescaled(float(unit), float(growth))
