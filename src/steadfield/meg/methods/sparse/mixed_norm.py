"""The group lasso over orientations and time: one set of locations for the whole window."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...._types import Floats, Ints
from ....solvers.group.net import GroupRegression, group_lasso
from ....solvers.group.scales import fewer_targets
from ...problem import Problem
from ...problem.trials import Trials
from ..base import MethodFit, PenalisedForm
from ..blocks import by_location, columns_of, diagonal_basis
from .noise import above_measured_noise
from .penalised import FALSE_ALARM, LOWEST_PENALTY, Penalised

_PASSES = 3


@dataclass(frozen=True)
class MixedNorm(Penalised):
    """Minimises ``|Y - G B|^2 / 2 + t sum_l |B_l|``, with ``B_l`` a location's whole time course.

    Parameters
    ----------
    penalty, depth, loose
        As in `Lasso`.
    debias : bool
        Undo the shrinkage, by fitting one non-negative factor to each location's time course.

    References
    ----------
    Ou, Hämäläinen and Golland (2009).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.MixedNorm()
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "mixed_norm"
    corrections: ClassVar[tuple[str, ...]] = ("simex", "conditional_score")

    debias: bool = True

    def fit(self, problem: Problem, trials: Trials) -> MethodFit:
        problem, scale = self._weighted(problem)
        gain, data, n_orient = problem.gain * scale, problem.data, problem.sources.n_orient
        regression = GroupRegression(gain, data, n_orient)
        if isinstance(self.penalty, str):
            alpha = _above_noise(regression, by_location(regression.search.rows, problem))
            alpha = above_measured_noise(problem, alpha, regression.alpha_max)
        else:
            alpha = self.penalty * regression.alpha_max
        start = regression.solution(alpha).coef

        def restored(gain: Floats, coef: Floats) -> Floats:
            return _debiased(gain, coef, data, n_orient) if self.debias and coef.any() else coef

        def refit(gain: Floats, locations: Ints) -> Floats:
            columns = columns_of(locations, problem)
            gain = gain * scale[columns]
            solution = group_lasso(gain, data, alpha, groups=n_orient, start=start[:, columns])
            return restored(gain, solution.coef.T) * scale[columns, None]

        report = self._reporter(problem, alpha / regression.alpha_max)
        weights = restored(gain, start.T)
        solved = PenalisedForm(diagonal_basis(scale, problem), weights)
        return MethodFit(problem, weights * scale[:, None], report, refit, solved)


def _above_noise(regression: GroupRegression, fields: Floats) -> float:
    """The penalty that noise alone exceeds at any location with a chance under FALSE_ALARM.

    A location's squared score is a weighted sum of chi-squares, bounded as in Laurent and Massart
    (2000). The weights are products of the eigenvalues of its Gram matrix and of the noise's
    covariance in time. Filtering makes those few and large; they are read from the residual.
    """
    rank, samples = regression.Y.shape
    spatial = np.linalg.eigvalsh(fields @ fields.mT)
    surprise = np.log(len(fields) / FALSE_ALARM)
    for remaining in reversed(range(_PASSES)):
        residual = fewer_targets(regression.search.residual)
        temporal = np.linalg.eigvalsh(residual.T @ residual)
        temporal *= samples / temporal.sum()
        spread = np.linalg.norm(spatial, axis=1) * np.linalg.norm(temporal)
        bounds = spatial.sum(axis=1) * samples + 2 * np.sqrt(surprise) * spread
        bounds += 2 * surprise * spatial[:, -1] * temporal[-1]
        alpha = max(np.sqrt(bounds.max()) / rank, LOWEST_PENALTY * regression.alpha_max)
        if remaining:
            regression.solve(alpha, tol=1e-3)
    return alpha


def _debiased(gain: Floats, coef: Floats, data: Floats, n_orient: int) -> Floats:
    active = np.repeat(coef.reshape(len(coef) // n_orient, -1).any(axis=1), n_orient)
    fields, moments = gain[:, active], coef[active]
    count = len(moments) // n_orient
    gram = (fields.T @ fields) * (moments @ moments.T)
    gram = gram.reshape(count, n_orient, count, n_orient).sum(axis=(1, 3))
    overlap = ((fields.T @ data) * moments).reshape(count, -1).sum(axis=1)
    norms = np.sqrt(np.diag(gram))
    root = np.linalg.cholesky(gram / np.outer(norms, norms) + 1e-10 * np.eye(count))
    from scipy.optimize import nnls  # slow to load

    factors = nnls(root.T, np.linalg.solve(root, overlap / norms))[0] / norms
    debiased = np.zeros(coef.shape)
    debiased[active] = moments * np.repeat(factors, n_orient)[:, None]
    return debiased
