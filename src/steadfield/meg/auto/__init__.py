"""The default localiser: a few dipoles, chosen by their evidence under lead-field error."""

from dataclasses import dataclass

from mne.bem import ConductorModel

from ..._checks import as_count
from ..._parallel import single_threaded_blas
from ...exceptions import InputError
from ..field_model import FieldModel
from ..forward_error import ForwardError
from ..problem import Problem
from ..result import Result
from .components import Components
from .fit import refine
from .noise_gains import gains_from_noise
from .posterior import Model
from .search import Search
from .summary import summarise


@dataclass(frozen=True)
class Auto:
    """Settings of ``method="auto"``.

    Parameters
    ----------
    loose : float
        On a surface, the prior variance of currents along it, relative to those across it.
    max_sources : int
        The search stops here, and the result says so.
    off_grid : bool
        False holds sources at the forward model's locations.
    """

    loose: float = 1.0
    max_sources: int = 12
    off_grid: bool = True

    def solve(
        self, problem: Problem, error: ForwardError | None = None, bem: ConductorModel | None = None
    ) -> Result:
        """Localise; ``error`` defaults to ``ForwardError()``."""
        if not isinstance(bem, ConductorModel | None):
            raise InputError(
                f"bem must be a sphere or a BEM solution, not {type(bem).__name__}; "
                "see mne.make_sphere_model, mne.make_bem_solution and mne.read_bem_solution."
            )
        if not problem.measured.data.any():
            raise InputError("The data are zero throughout the window; choose another.")
        error = error or ForwardError()
        # Each source takes up to six numbers from a component, and the noise needs the rest.
        most = min(as_count(self.max_sources, "max_sources"), max(problem.rank // 8, 1))
        # The matrices are small: more threads only add overhead, and change the rounding.
        with single_threaded_blas():
            problem = problem.recalibrated()
            components = Components.of(problem, gains_from_noise(problem, error.gain))
            fields = FieldModel(problem)
            model = Model(components, fields, error, self.off_grid)
            search = Search(model, most)
            search.run()
            best = search.best
            if bem is not None and best.point is not None:
                pose = model.pose_root @ best.state.pose
                patches = fields.anchored(best.point.patches, best.state.positions, pose, bem)
                best = refine(model, best.state, patches=patches)
            evidence = [search.fits[count].log_evidence for count in sorted(search.fits)]
            return summarise(model, best, evidence)
