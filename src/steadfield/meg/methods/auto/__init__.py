"""The default localiser: the sources that stand out from measured noise and head-model error."""

from dataclasses import dataclass
from typing import ClassVar

from ...._checks import as_count
from ...._parallel import single_threaded_blas
from ....exceptions import InputError
from ...problem import Problem
from ...problem.trials import Trials
from ..base import Fit, Method
from .model import Model
from .refinement import refined
from .search import Search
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
    """

    name: ClassVar[str] = "auto"
    corrections: ClassVar[tuple[str, ...]] = ()
    fits_error: ClassVar[bool] = True

    loose: float = 1.0
    max_sources: int = 12
    off_grid: bool = True
    n_sources: int | None = None

    def fit(self, problem: Problem, trials: Trials) -> Fit:
        room = _room(problem)
        most = min(as_count(self.max_sources, "max_sources"), room)
        if self.n_sources is not None:
            most = as_count(self.n_sources, "n_sources")
            if most > (limit := min(room, len(problem.sources.positions), 30)):
                raise InputError(f"These data support at most {limit} sources; ask for fewer.")
        # The matrices are small: more threads only add overhead, and change the rounding.
        with single_threaded_blas():
            model = Model(problem.recalibrated(), self.off_grid)
            search = Search(model, most, exactly=self.n_sources is not None)
            search.run()
            result = summarise(refined(search.fit), search)
        return Fit(model.problem, result.currents, lambda _: result)


def has_sources(problem: Problem) -> bool:
    """Whether the default localiser finds a source in the brain, in a recalibrated problem."""
    with single_threaded_blas():
        model = Model(problem, off_grid=True)
        # One source is enough to say yes, but a weak one may hide in its fellows' misfit.
        for most in sorted({1, min(Auto.max_sources, _room(problem))}):
            search = Search(model, most)
            search.run()
            if search.fit.state.dipoles:
                return True
    return False


def _room(problem: Problem) -> int:
    return max(problem.rank // _DIMENSIONS_A_SOURCE, 1)
