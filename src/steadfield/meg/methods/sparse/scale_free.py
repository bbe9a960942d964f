"""Pointwise methods whose loss is the residual's length, so that they need no noise level."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import betainccinv

from ...._checks import as_number
from ...._types import Floats
from ....solvers.euclidean.regression import ped
from ....solvers.l1.square_root import sqrt_lasso
from ...problem import Problem
from .pointwise import Pointwise, chance_each, longest


@dataclass(frozen=True)
class SqrtLasso(Pointwise):
    """Minimises ``|y - G b| + t |b|_1`` at each time; the parameters are those of `Lasso`.

    References
    ----------
    Belloni, Chernozhukov and Wang (2011).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.SqrtLasso()
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "sqrt_lasso"

    def _largest(self, gain: Floats, data: Floats) -> float:
        return _likeness(gain, data).max()

    def _above_noise(self, gain: Floats, problem: Problem) -> float:
        # The share of a random direction that lies in a location's span follows a beta law.
        inside = min(problem.sources.n_orient, problem.rank - 1)
        share = betainccinv(inside / 2, (problem.rank - inside) / 2, chance_each(problem))
        return np.sqrt(share) * longest(gain)

    def _solve(self, gain: Floats, data: Floats, penalty: float, start: Floats | None) -> Floats:
        return sqrt_lasso(gain, data, penalty / np.sqrt(len(gain)), start=start).coef


@dataclass(frozen=True)
class PED(SqrtLasso):
    """Minimises ``|y - G b| + t sqrt(|b|_1 |b|_2)`` at each time, on screened columns.

    On a whole lead field this penalty gives a dense map that peaks too deep. The screen keeps the
    columns that `SqrtLasso` selects or nearly does, among which PED shares out each source.

    Parameters
    ----------
    penalty, depth, loose
        As in `SqrtLasso`.
    screen : float
        Keep columns whose correlation with that method's residual is this fraction of ``t`` or
        more. Zero keeps all of them.
    threshold : float
        Drop columns with ``|b_j| < threshold |b|_2 / sqrt(rank)``, and fit the rest again.

    References
    ----------
    Vasiliu, Dey and Dryden (2014).

    Davies (2017), who applies it to MEG.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.PED()
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "ped"

    screen: float = 0.99
    threshold: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.screen, "screen", 0, 0.999)
        as_number(self.threshold, "threshold")

    def _solve(self, gain: Floats, data: Floats, penalty: float, start: Floats | None) -> Floats:
        if self.screen == 0:
            screened = np.ones((data.shape[1], gain.shape[1]), bool)
        elif start is not None:  # a refit holds the screen, as it does the penalty
            screened = start != 0
        else:
            first = super()._solve(gain, data, penalty, None)
            close = _likeness(gain, data - gain @ first.T) >= self.screen * penalty
            screened = (first != 0) | (close & first.any(axis=1, keepdims=True))
        coef = np.zeros(screened.shape)
        for time in np.flatnonzero(screened.any(axis=1)):
            kept = screened[time]
            fields, y, ones = gain[:, kept], data[:, time], np.ones(kept.sum())
            coef[time, kept] = ped(fields, y, penalty, threshold=self.threshold, weights=ones).coef
        return coef


def _likeness(gain: Floats, data: Floats) -> Floats:
    """The size of each column's product with each time point's direction, (times, columns)."""
    lengths = np.linalg.norm(data, axis=0)
    return np.abs((data / np.where(lengths > 0, lengths, 1)).T @ gain)
