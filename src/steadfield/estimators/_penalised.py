"""What the estimators with a penalty to choose share."""

from typing import Any

import numpy as np

from ..selection.choice import Tuning
from ..solvers.results import Solution
from ._base import LinearRegressor, TrainingData


class PenalisedRegressor(LinearRegressor):
    """A regressor whose ``alpha`` is a number, or the name of a rule applied to each target."""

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
