"""Corrections that take the error's share out of the Gram matrix (Davies 2017, chapters 4, 6)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._types import Floats, Ints
from ...error_models import AdditiveError, MeasurementError, MultiplicativeError
from ...error_models.base import restrict
from ...solvers.design import Design
from ...solvers.lasso_family import elastic_net
from .base import Fit, columns_of
from .correction import Correction
from .entry_errors import StatedGain

# A correction may take this share of the curvature in any direction, and so at most double it.
_MOST_REMOVED = 0.5
_PENALTY_STEP = 1.25


@dataclass(frozen=True)
class MomentCorrection(Correction):
    def _correct(
        self, fit: Fit, error: MeasurementError, locations: Ints, remarks: list[str]
    ) -> Floats | None:
        stated = StatedGain.of(fit.problem, error, locations)
        gain, excess = stated.moments()
        if not excess.any() and np.array_equal(gain, stated.whitened(stated.values)):
            return None
        columns = columns_of(locations, fit.problem)
        scale = fit.scale[columns]
        excess = excess * (scale**2 if excess.ndim == 1 else np.outer(scale, scale))
        naive = fit.coef[columns] / np.where(scale > 0, scale, 1.0)[:, None]
        return scale[:, None] * self._solve(fit, gain * scale, excess, naive, remarks)

    @abstractmethod
    def _solve(
        self, fit: Fit, gain: Floats, excess: Floats, naive: Floats, remarks: list[str]
    ) -> Floats:
        """The same as ``_correct``, with every argument and the result depth-weighted."""


@dataclass(frozen=True)
class Corrected(MomentCorrection):
    """The corrected elastic net, lasso or minimum norm: ``G'G`` less the error's share of it.

    The penalties are the uncorrected fit's, raised where the objective would have no minimum.

    Parameters
    ----------
    selected_only : bool
        Keep to the locations that the uncorrected fit selected.
    """

    name: ClassVar[str] = "corrected"
    errors: ClassVar[tuple[type, ...]] = (AdditiveError, MultiplicativeError)
    basis: ClassVar[str] = "mends the squared loss of a minimum norm, lasso or elastic net"

    def _solve(
        self, fit: Fit, gain: Floats, excess: Floats, naive: Floats, remarks: list[str]
    ) -> Floats:
        data = fit.problem.data
        if not fit.l1:
            ridge = CorrectedRidge(gain, excess)
            penalty = max(fit.l2, ridge.excess.max() / _MOST_REMOVED)
            if penalty > fit.l2:
                remarks.append(
                    f"lambda2 was raised {penalty / fit.l2:.2g}-fold for the correction."
                )
            return ridge.coef(ridge.solve(data, penalty, 1.0))
        design, coef = Design(gain, excess / len(gain)), naive.T.copy()
        pending, l1, raised = np.arange(len(coef)), fit.l1, 0
        while len(pending):  # ends, since a large enough penalty gives zero
            total, start = l1 + fit.l2, None if raised else coef
            solution = elastic_net(
                design, data[:, pending], total / len(gain), l1 / total, start=start, warn=False
            )
            coef[pending] = solution.coef
            pending, l1 = pending[~solution.converged], l1 * _PENALTY_STEP
            raised = raised or len(pending)
        if raised:
            remarks.append(f"The correction needed a higher penalty at {raised} time points.")
        return coef.T


@dataclass(frozen=True)
class ConditionalScore(MomentCorrection):
    """The conditional score with a ridge, on the columns that the uncorrected fit selected.

    It solves ``(G'G - c S + ridge I) b = G'y``, where ``S`` is the error's share of ``G'G`` and
    ``c = |y - G b|^2 / (n + b'S b)``, since the whitened noise has unit variance.
    """

    name: ClassVar[str] = "conditional_score"
    errors: ClassVar[tuple[type, ...]] = (AdditiveError,)
    basis: ClassVar[str] = "re-estimates the currents of a regression"

    def _solve(
        self, fit: Fit, gain: Floats, excess: Floats, naive: Floats, remarks: list[str]
    ) -> Floats:
        shared: dict[bytes, list[int]] = {}
        for time, support in enumerate(naive.T != 0):
            shared.setdefault(np.packbits(support).tobytes(), []).append(time)
        coef = np.zeros(naive.shape)
        for times in shared.values():
            if not len(support := np.flatnonzero(naive[:, times[0]])):
                continue
            block = np.ix_(support, times)
            fields, data = gain[:, support], fit.problem.data[:, times]
            # A sparse fit has no ridge to lend, so take the one that its own sizes imply.
            implied = np.mean((data - fields @ naive[block]) ** 2) / np.mean(naive[block] ** 2)
            penalty = fit.l2 if fit.l2 and not fit.l1 else max(implied, 1e-10)
            coef[block] = CorrectedRidge(fields, restrict(excess, support)).score(data, penalty)
        return coef


class CorrectedRidge:
    """Solves ``(G'G - share S + penalty I) b = G'y`` on the axes in which ``S`` is diagonal."""

    def __init__(self, gain: Floats, excess: Floats) -> None:
        self.gain, self.excess, self.axes = gain, excess, None
        if excess.ndim == 2:
            self.excess, self.axes = np.linalg.eigh(excess)
            self.gain = gain @ self.axes
        self.gram = self.gain.T @ self.gain if gain.shape[1] <= len(gain) else None

    def coef(self, solution: Floats) -> Floats:
        """Return a result of `solve` on the original axes."""
        return solution if self.axes is None else self.axes @ solution

    def solve(self, data: Floats, penalty: float, share: float) -> Floats:
        diagonal = penalty - share * self.excess
        if self.gram is not None:
            return np.linalg.solve(self.gram + np.diag(diagonal), self.gain.T @ data)
        spread = self.gain / diagonal
        return spread.T @ np.linalg.solve(spread @ self.gain.T + np.eye(len(data)), data)

    def score(self, data: Floats, penalty: float) -> Floats:
        """Return the coefficients at the share that the conditional score asks for."""
        # The largest part of the curvature, in any direction, that a share of one takes away.
        removed = self.excess.max() / penalty
        if self.gram is not None:
            root = np.sqrt(self.excess.clip(0))
            inverse = np.linalg.inv(self.gram + penalty * np.eye(len(root)))
            removed = np.linalg.eigvalsh(inverse * np.outer(root, root))[-1]
        share, most = 0.0, _MOST_REMOVED / max(removed, 1e-300)
        for _ in range(50):
            solution = self.solve(data, penalty, share)
            expected = data.size + self.excess @ np.einsum("jt,jt->j", solution, solution)
            previous, share = (
                share,
                min(np.sum((data - self.gain @ solution) ** 2) / expected, most),
            )
            if abs(share - previous) <= 1e-6 * share:
                break
        return self.coef(solution)
