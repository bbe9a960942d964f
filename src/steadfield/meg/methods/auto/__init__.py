"""The default localiser: a few dipoles, chosen by their evidence under lead-field error."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from mne.bem import ConductorModel

from ...._checks import as_count
from ...._parallel import single_threaded_blas
from ...fields.model import FieldModel
from ...problem import Problem
from ...problem.trials import Trials
from .. import base
from .components import Components
from .fit import Fit, refine
from .hedge import hedged
from .noise_gains import gains_from_noise
from .posterior import Model
from .search import Search
from .summary import summarise

_ANCHORINGS = 3
_ANCHOR_REACH = 0.002  # metres


@dataclass(frozen=True)
class Auto(base.Method):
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

    name: ClassVar[str] = "auto"
    corrections: ClassVar[tuple[str, ...]] = ()
    fits_error: ClassVar[bool] = True

    loose: float = 1.0
    max_sources: int = 12
    off_grid: bool = True

    def fit(self, problem: Problem, trials: Trials) -> base.Fit:
        error, bem = problem.error, problem.bem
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
            best = search.best if bem is None else _made_exact(model, search.best, bem)
            evidence = [search.fits[count].log_evidence for count in sorted(search.fits)]
            result = summarise(model, hedged(best), evidence)
        return base.Fit(problem, result.currents, lambda _: result)


def _made_exact(model: Model, fit: Fit, bem: ConductorModel) -> Fit:
    """Refit with the conductor's own fields, again if that moves a source far."""
    for _ in range(_ANCHORINGS):
        if fit.point is None:
            break
        start = fit.state
        pose = model.pose_root @ start.pose
        patches = [model.fields.patch(position) for position in start.positions]
        fit = refine(
            model, start, patches=model.fields.anchored(patches, start.positions, pose, bem)
        )
        if np.abs(fit.state.positions - start.positions).max() < _ANCHOR_REACH:
            break
    return fit
