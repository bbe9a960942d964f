"""COM-Lasso (Owrang 2018) on the covariance of single trials, for induced activity."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...._checks import as_count
from ...._types import Floats
from ....covariance_matching import com_lasso
from ...problem import Problem
from ...problem.trials import Trials
from ...result import Result
from ..base import Method, MethodFit
from ..blocks import by_location, explained_field, gain_in, visible_axes
from ..peaks import sparse_result

_WEAKEST_AXIS = 0.2  # of a location's strongest field
_POOR_FIT = 1.5
_LEAST_NOISE = 0.01  # of the largest eigenvalue


@dataclass(frozen=True)
class ComLasso(Method):
    """Matches the data's covariance with a few uncorrelated dipoles of fitted orientation.

    The moments are root mean squares over trials: an envelope from Epochs, and constant from
    ``data_cov``.

    Parameters
    ----------
    max_sources : int, optional
        How far to search, in locations.

    References
    ----------
    Owrang (2018).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), trials=30, seed=0)
    >>> method = meg.methods.ComLasso()
    >>> result = meg.localize(run.epochs, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "com_lasso"
    corrections: ClassVar[tuple[str, ...]] = ()
    needs_trials: ClassVar[bool] = True

    max_sources: int | None = None

    def __post_init__(self) -> None:
        if self.max_sources is not None:
            as_count(self.max_sources, "max_sources")

    def fit(self, problem: Problem, trials: Trials) -> MethodFit:
        covariance, count = trials.covariance(problem)
        # No grid models a field perfectly, so the noise is kept above that misfit.
        values = np.linalg.eigvalsh(covariance)
        covariance += max(_LEAST_NOISE * values[-1] - np.median(values), 0) * np.eye(len(values))
        # Filtered samples repeat each other: a band holds twice its width in new ones a second.
        info = problem.info
        snapshots = max(count * min(2 * (info["lowpass"] - info["highpass"]) / info["sfreq"], 1), 2)
        allowed = problem.sources.orientation_scale > 0
        axes = visible_axes(by_location(problem.gain.T, problem), allowed, _WEAKEST_AXIS)
        gain = gain_in(axes, problem.gain)
        found = com_lasso(
            gain,
            covariance=covariance,
            n_snapshots=snapshots,
            group_size=problem.sources.n_orient,
            max_sources=self.max_sources,
        )
        directions = np.einsum("loa,la->lo", axes[found.support], found.orientation)
        fields = np.einsum(
            "lo,loi->li", directions, by_location(problem.gain.T, problem)[found.support]
        )
        # The covariance was whitened as a single trial, and the gain as the average.
        sizes = np.sqrt(found.power * problem.measured.nave)[:, None]
        if trials.epochs is not None and len(fields):
            model = fields.T * found.power @ fields + found.noise_covariance
            sizes = sizes * _envelopes(np.linalg.solve(model, fields.T).T, problem, trials)
        coef = np.zeros((gain.shape[1], len(problem.times)))
        by_location(coef, problem)[found.support] = directions[:, :, None] * sizes[:, None]

        def report(coef: Floats) -> Result:
            remark = "Moments are root mean squares over trials."
            if not len(fields):
                remark = "No location's power stands out from the noise, so no source was found."
            if found.misfit > _POOR_FIT:
                remark += f" A few uncorrelated dipoles fit poorly (misfit {found.misfit:.1f})."
            settings = {"snapshots": float(snapshots), "misfit": found.misfit}
            fitted = explained_field(problem, found.support, directions)
            details: dict[str, Any] = {
                "sensor_field": fitted,
                "settings": settings,
                "remarks": (remark,),
            }
            return sparse_result(problem, self.name, coef, coherent=False, **details)

        return MethodFit(problem, coef, report)


def _envelopes(filters: Floats, problem: Problem, trials: Trials) -> Floats:
    """The root mean square of each filter's output over trials, relative to the window's."""
    filters = filters @ problem.whitener
    windows = trials.windows(problem, problem.times[0], problem.times[-1])
    power = np.mean([(filters @ samples) ** 2 for samples in windows], axis=0)
    return np.sqrt(power / power.mean(axis=1, keepdims=True))
