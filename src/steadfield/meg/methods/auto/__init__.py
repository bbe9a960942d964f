"""The default localiser: the sources that stand out from measured noise and head-model error."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ...._checks import as_count
from ...._parallel import single_threaded_blas
from ....exceptions import InputError
from ...problem import Problem
from ...problem.trials import Trials
from ...result import Result
from ..base import Method, MethodFit
from .context import narrowed, widened
from .joint_search import JointSearch
from .model import Model
from .refinement import refined
from .search import SourceSearch
from .summary import summarise

_DIMENSIONS_A_SOURCE = 6  # a source takes up to five numbers from a map, and the noise the rest


@dataclass(frozen=True)
class Auto(Method):
    """Settings of ``method="auto"``.

    Parameters
    ----------
    loose : float
        On a surface, the prior variance of currents along it, relative to those across it.
    max_sources : int
        The search stops here, and the result says so.
    off_grid : bool
        False holds sources at the forward model's locations.
    n_sources : int, optional
        Return exactly so many sources, however improbable the weakest.

    References
    ----------
    The method is ours. López et al. (2012) treat the head's pose as unknown, and Davies (2017),
    section 8.1, poses the problem of structured error.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.Auto(n_sources=2)
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> (result.probabilities > 0.5).tolist()
    [True, False]
    """

    name: ClassVar[str] = "auto"
    corrections: ClassVar[tuple[str, ...]] = ()
    fits_error: ClassVar[bool] = True

    loose: float = 1.0
    max_sources: int = 12
    off_grid: bool = True
    n_sources: int | None = None

    def fit(self, problem: Problem, trials: Trials) -> MethodFit:
        [result] = self.fit_jointly([problem])
        if result.outcome == "no response":
            result = self._second_look(result.problem) or result
        return MethodFit(result.problem, result.currents, lambda _: result)

    def _second_look(self, problem: Problem) -> Result | None:
        wide = widened(problem)
        return None if wide is None else narrowed(self.fit_jointly([wide])[0], problem)

    def fit_jointly(self, problems: list[Problem]) -> list[Result]:
        """Return each problem's result, with sources that they share."""
        room = min(map(_room, problems))
        most, exactly = min(as_count(self.max_sources, "max_sources"), room), bool(self.n_sources)
        if self.n_sources is not None:
            most = as_count(self.n_sources, "`n_sources`")
            if most > (limit := min(room, len(problems[0].sources.positions), 30)):
                raise InputError(f"These data support at most {limit} sources; ask for fewer.")
        # The matrices are small: more threads only add overhead, and change the rounding.
        with single_threaded_blas():
            models = [Model(problem.recalibrated(), self.off_grid) for problem in problems]
            search: Any = (
                JointSearch(models, most, exactly)
                if models[1:]
                else SourceSearch(models[0], most, exactly)
            )
            search.run()
            return summarise(refined(search.fit), search)


def has_sources(problem: Problem) -> bool:
    """Whether the default localiser finds a source in the brain, in a recalibrated problem."""
    with single_threaded_blas():
        model = Model(problem, off_grid=True)
        # One source is enough to say yes, but a weak one may hide in its fellows' misfit.
        for most in sorted({1, min(Auto.max_sources, _room(problem))}):
            search = SourceSearch(model, most)
            search.run()
            if search.fit.state.dipoles:
                return True
    return Auto()._second_look(problem) is not None


def _room(problem: Problem) -> int:
    return max(problem.rank // _DIMENSIONS_A_SOURCE, 1)
