"""Sparse regression at each time point on its own (Davies 2017, chapter 2)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri, stdtrit

from ..._checks import as_number
from ..._types import Floats, Ints
from ...solvers.lasso_family import elastic_net
from ..problem import Problem
from ..result import Result
from .base import Fit, active_locations, by_location, visible_axes
from .penalised import FALSE_ALARM, LOWEST_PENALTY, Penalised
from .trials import Trials


@dataclass(frozen=True)
class Pointwise(Penalised):
    """A method whose penalty is a threshold on each column's correlation with the residual."""

    corrections: ClassVar[tuple[str, ...]] = ("simex", "conditional_score")

    def fit(self, problem: Problem, trials: Trials) -> Fit:
        problem, scale = self._weighted(problem)
        gain, data = problem.gain * scale, problem.data
        largest = self._largest(gain, data)
        if isinstance(self.penalty, str):
            penalty = max(self._above_noise(gain, data.shape[1]), LOWEST_PENALTY * largest)
        else:
            penalty = self.penalty * largest
        start = self._solve(gain, data, penalty, None)
        describe = self._reporter(problem, penalty / largest)

        def refit(gain: Floats, columns: Ints) -> Floats:
            coef = self._solve(gain * scale[columns], data, penalty, start[:, columns])
            return (coef * scale[columns]).T

        def report(coef: Floats) -> Result:
            return describe(_visible_part(coef, problem))

        coef = np.multiply(start.T, scale[:, None], order="C")
        return Fit(problem, coef, scale, refit, report, penalty, getattr(self, "ridge", 0.0))

    @abstractmethod
    def _largest(self, gain: Floats, data: Floats) -> float:
        """The smallest penalty that gives zero at every time."""

    @abstractmethod
    def _above_noise(self, gain: Floats, samples: int) -> float:
        """The penalty at which a window of noise gives zero, but for a chance of FALSE_ALARM."""

    @abstractmethod
    def _solve(self, gain: Floats, data: Floats, penalty: float, start: Floats | None) -> Floats:
        """The coefficients, (times, columns)."""


@dataclass(frozen=True)
class Lasso(Pointwise):
    """Minimises ``|y - G b|^2 / 2 + t |b|_1`` at each time, on the depth-weighted gain.

    Parameters
    ----------
    penalty : float or "auto"
        ``t``, as a fraction of the smallest that gives no source. By default, just above what
        noise alone reaches anywhere in the window.
    depth : float
        The exponent of the depth weighting. At 1 every location's field has unit norm.
    loose : float
        On a surface, the prior variance of currents along it, relative to those across it.
    """

    name: ClassVar[str] = "lasso"
    corrections: ClassVar[tuple[str, ...]] = ("simex", "conditional_score", "corrected")

    def _largest(self, gain: Floats, data: Floats) -> float:
        return _highest(data.T @ gain)

    def _above_noise(self, gain: Floats, samples: int) -> float:
        return -ndtri(_tail(gain, samples)) * _longest(gain)

    def _solve(self, gain: Floats, data: Floats, penalty: float, start: Floats | None) -> Floats:
        total = penalty + getattr(self, "ridge", 0.0)
        return elastic_net(gain, data, total / len(gain), penalty / total, start=start).coef


@dataclass(frozen=True)
class ElasticNet(Lasso):
    """The `Lasso` with ``ridge |b|^2 / 2`` added, so that neighbours share a source.

    Parameters
    ----------
    ridge : float
        Relative to the squared norm of a location's field.
    """

    name: ClassVar[str] = "elastic_net"

    ridge: float = 0.02

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.ridge, "ridge")


def _tail(gain: Floats, samples: int) -> float:
    return FALSE_ALARM / (2 * gain.shape[1] * samples)


def _longest(gain: Floats) -> float:
    return np.sqrt(np.einsum("ij,ij->j", gain, gain).max())


def _highest(values: Floats) -> float:
    return max(values.max(), -values.min())


def _visible_part(coef: Floats, problem: Problem) -> Floats:
    """Remove what a choice among x, y and z puts on a silent axis, as in a sphere."""
    if problem.sources.n_orient == 1:
        return coef
    active = active_locations(coef, problem)
    fields = by_location(problem.gain.T, problem)[active]
    axes = visible_axes(fields, problem.sources.orientation_scale[active] > 0)
    blocks = np.zeros(by_location(coef, problem).shape)
    blocks[active] = axes @ axes.mT @ by_location(coef, problem)[active]
    return blocks.reshape(coef.shape)
