"""SIMEX around any imaging method (Davies 2017, chapter 5)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...._checks import as_choice, as_count
from ...._types import Floats, Ints
from ....corrections.simex import EXTRAPOLANTS, LEVELS, simex
from ....error_models import AdditiveError, MeasurementError, MultiplicativeError
from ....error_models.structured import StructuredError
from ...fields.model import FieldModel
from ...problem import Problem
from ...problem.forward_error import ForwardError
from ...problem.limits import check_draws
from ..base import MethodFit
from ..blocks import columns_of
from .correction import Correction
from .entry_errors import StatedGain


@dataclass(frozen=True)
class Simex(Correction):
    """Refit on lead fields with more error, and extrapolate the currents back to none.

    The method's tuning and depth weighting stay as they were for the uncorrected fit.

    Parameters
    ----------
    n_draws : int
        Refits at each level.
    levels : tuple of float
        Added error variances, as multiples of the stated one.
    extrapolant : {"linear", "quadratic", "rational"}
    seed, n_jobs : int
        The result depends on the seed alone.
    selected_only : bool
        Keep to the locations that the uncorrected fit selected.

    References
    ----------
    Cook and Stefanski (1994).

    Davies (2017), who applies it to MEG.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> error = meg.methods.relative_error(run.forward, 0.1, "additive")
    >>> inputs = run.evoked, run.forward, run.noise_cov
    >>> result = meg.localize(*inputs, "lasso", meg.methods.Simex(n_draws=3), error=error)
    >>> result.settings["correction"]
    'simex'
    """

    name: ClassVar[str] = "simex"
    errors: ClassVar[tuple[type, ...]] = (ForwardError, AdditiveError, MultiplicativeError)
    action: ClassVar[str] = "extrapolates currents that change smoothly with the lead field"

    n_draws: int = 50
    levels: tuple[float, ...] = LEVELS
    extrapolant: str = "quadratic"
    seed: int | None = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        check_draws(as_count(self.n_draws, "n_draws"), "n_draws")
        as_choice(self.extrapolant, "extrapolant", EXTRAPOLANTS)

    def _correct(self, fit: MethodFit, error: Any, locations: Ints, remarks: list[str]) -> Floats:
        columns = columns_of(locations, fit.problem)
        if isinstance(error, MeasurementError):
            stated = StatedGain.of(fit.problem, error, locations)
        else:
            stated = _structured(fit.problem, error, locations)
        return simex(
            lambda values: fit.refit(stated.whitened(values), locations),
            stated.values,
            stated.error,
            naive=fit.coef[columns],
            levels=self.levels,
            n_draws=self.n_draws,
            extrapolant=self.extrapolant,
            seed=self.seed,
            n_jobs=self.n_jobs,
        ).estimate


def _structured(problem: Problem, error: ForwardError, locations: Ints) -> StatedGain:
    whole = FieldModel(problem).structured_error(error)
    rows, columns = np.argsort(problem.measured.ch_names), columns_of(locations, problem)
    slopes = whole.derivatives[:, rows[:, None], columns]
    part = StructuredError(slopes, whole.covariance, whole.row_gain)
    unturned = np.tile(np.eye(problem.sources.n_orient), (len(locations), 1, 1))
    values = problem.lead_field[np.ix_(rows, columns)]
    return StatedGain(values, part, problem.whitener[:, rows], unturned)
