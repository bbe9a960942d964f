"""Corrections that take the error's share out of the Gram matrix (Davies 2017, chapters 4, 6)."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np

from ...._types import Floats, Ints
from ....corrections.corrected import CorrectedNet
from ....corrections.ridge import CorrectedRidge
from ....error_models import AdditiveError, MeasurementError, MultiplicativeError
from ....error_models.moments import restrict, times
from ..base import MethodFit, PenalisedForm
from ..blocks import columns_of, currents_from
from .correction import Correction
from .entry_errors import StatedGain

# The objective must stay convex at this multiple of a correction, which so at most doubles a fit.
_MARGIN = 2.0
_MOST_FITS = 30


@dataclass(frozen=True)
class MomentCorrection(Correction):
    """Carries the error into the method's own basis, and the solution back."""

    def _correct(
        self, fit: MethodFit, error: MeasurementError, locations: Ints, remarks: list[str]
    ) -> Floats | None:
        stated = StatedGain.of(fit.problem, error, locations)
        regression, columns = fit.regression, columns_of(locations, fit.problem)
        basis = regression.basis[locations]
        gain, excess = stated.moments(basis)
        if not excess.any() and np.array_equal(
            stated.error.moments(stated.values).design, stated.values
        ):
            return None
        if regression.solution is not None:
            regression = replace(regression, solution=regression.solution[columns])
        solution = self._solve(regression, gain, excess / len(gain), fit.problem.data, remarks)
        return currents_from(basis, solution.T)

    @abstractmethod
    def _solve(
        self,
        naive: PenalisedForm,
        gain: Floats,
        covariance: Floats,
        data: Floats,
        remarks: list[str],
    ) -> Floats:
        """The corrected solution (times, columns), given the error covariance of a row of gain."""


@dataclass(frozen=True)
class Corrected(MomentCorrection):
    """The corrected elastic net, lasso or minimum norm: ``G'G`` less the error's share of it.

    The penalties are the uncorrected fit's, raised where the objective would have no minimum.

    Parameters
    ----------
    selected_only : bool
        Keep to the locations that the uncorrected fit selected.

    References
    ----------
    Loh and Wainwright (2012).

    Davies (2017), who extends it to the elastic net.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> error = meg.methods.relative_error(run.forward, 0.1, "additive")
    >>> inputs = run.evoked, run.forward, run.noise_cov
    >>> result = meg.localize(*inputs, "lasso", meg.methods.Corrected(), error=error)
    >>> result.settings["correction"]
    'corrected'
    """

    name: ClassVar[str] = "corrected"
    errors: ClassVar[tuple[type, ...]] = (AdditiveError, MultiplicativeError)
    action: ClassVar[str] = "mends the squared loss of a minimum norm, lasso or elastic net"

    def _solve(
        self,
        naive: PenalisedForm,
        gain: Floats,
        covariance: Floats,
        data: Floats,
        remarks: list[str],
    ) -> Floats:
        alpha = (naive.l1 + naive.l2) / len(gain)
        if naive.solution is None:
            ridge = CorrectedRidge(gain, covariance)
            if (needed := ridge.smallest_alpha(_MARGIN)) > alpha:
                remarks.append(f"The correction needed {needed / alpha:.3g} times the lambda2.")
            return cast(Floats, ridge.solve(data.T, max(alpha, needed)))
        net = CorrectedNet(gain, covariance, naive.l1 / (naive.l1 + naive.l2))
        solution = net.solve(data, alpha, warn=False)
        if raised := np.count_nonzero(solution.alpha > alpha):
            remarks.append(f"The correction needed a higher penalty at {raised} time points.")
        return solution.coef


@dataclass(frozen=True)
class ConditionalScore(MomentCorrection):
    """The conditional score with a ridge, on the columns that the uncorrected fit selected.

    It solves ``(G'G - c S + ridge I) b = G'y``, where ``S`` is the error's share of ``G'G`` and
    ``c = |y - G b|^2 / (n + b'S b)``, since the whitened noise has unit variance.

    References
    ----------
    Stefanski and Carroll (1987).

    Davies (2017), who applies it to MEG.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> error = meg.methods.relative_error(run.forward, 0.1, "additive")
    >>> inputs = run.evoked, run.forward, run.noise_cov
    >>> result = meg.localize(*inputs, "lasso", meg.methods.ConditionalScore(), error=error)
    >>> result.settings["correction"]
    'conditional_score'
    """

    name: ClassVar[str] = "conditional_score"
    errors: ClassVar[tuple[type, ...]] = (AdditiveError,)
    action: ClassVar[str] = "re-estimates the currents of a regression"

    def _solve(
        self,
        naive: PenalisedForm,
        gain: Floats,
        covariance: Floats,
        data: Floats,
        remarks: list[str],
    ) -> Floats:
        if naive.solution is None:
            return _score_root(gain, covariance, data.T, naive.l2 / len(gain))
        shared: dict[bytes, list[int]] = {}
        for time, support in enumerate(naive.solution.T != 0):
            if support.any():
                shared.setdefault(np.packbits(support).tobytes(), []).append(time)
        coef = np.zeros(naive.solution.T.shape)
        for samples in shared.values():
            support = np.flatnonzero(naive.solution[:, samples[0]])
            block = np.ix_(np.array(samples), support)
            fields, targets, first = gain[:, support], data.T[samples], naive.solution.T[block]
            # The ridge is a Gaussian prior with each location as wide as the sparse fit found it.
            owner = np.unique(support // naive.basis.shape[1], return_inverse=True)[1]
            widths = np.sqrt(np.bincount(owner, np.mean(first**2, axis=0)))[owner]
            noise = max(np.mean((targets - first @ fields.T) ** 2), 1e-8 * np.mean(targets**2))
            spread = restrict(covariance, support)
            spread = spread * (widths**2 if spread.ndim == 1 else np.outer(widths, widths))
            coef[block] = widths * _score_root(fields * widths, spread, targets, noise / len(gain))
        return coef


def _score_root(gain: Floats, covariance: Floats, targets: Floats, alpha: float) -> Floats:
    """Iterate on ``c``, one for all the rows of ``targets``, with the ridge held."""
    ridge, weight, capped = CorrectedRidge(gain, covariance), 0.0, False
    for _ in range(_MOST_FITS):
        coef = cast(Floats, ridge.solve(targets, alpha, weight))
        expected = 1 + np.vdot(times(coef, covariance), coef) / len(coef)
        previous, weight = weight, np.mean((targets - coef @ gain.T) ** 2) / expected
        if capped or abs(weight - previous) <= 1e-4 * weight:
            break
        while ridge.smallest_alpha(_MARGIN * weight) > alpha:
            weight, capped = 0.8 * weight, True
    return coef
