"""The settings, depth weighting and report that the penalised methods share."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from ...._checks import as_choice, as_number
from ...._types import Floats
from ...problem import Problem
from ...result import Result
from ..base import Method
from ..peaks import sparse_result

FALSE_ALARM = 0.05
# Of the largest useful penalty. What a smaller one adds is the grid's misfit, and no source.
LOWEST_PENALTY = 0.03
# By depth weighting. Silent locations, raised further, mimic any two distant sources.
_MOST_RAISED = 10.0


@dataclass(frozen=True)
class Penalised(Method):
    """A sparse method with one penalty for the whole window."""

    penalty: float | str = "auto"
    depth: float = 1.0

    def __post_init__(self) -> None:
        if isinstance(self.penalty, str):
            as_choice(self.penalty, "penalty, if not a number,", ["auto"])
        else:
            as_number(self.penalty, "penalty (a fraction of the largest)", 0, 1, above_low=True)
        as_number(self.depth, "depth", 0, 1)

    def _weighted(self, problem: Problem) -> tuple[Problem, Floats]:
        """The problem to solve, and the scale of its columns."""
        if isinstance(self.penalty, str):  # set by the noise, so the covariance must be right
            problem = problem.recalibrated()
        return problem, problem.column_scale(self.depth, _MOST_RAISED)

    def _reporter(self, problem: Problem, fraction: float) -> Callable[[Floats], Result]:
        settings = asdict(self) | {"penalty": float(fraction)}
        reason = (
            "stands out from the noise"
            if isinstance(self.penalty, str)
            else "outweighs the penalty"
        )

        def report(coef: Floats) -> Result:
            remarks = () if coef.any() else (f"No location {reason}, so no source was found.",)
            return sparse_result(problem, self.name, coef, settings=settings, remarks=remarks)

        return report
