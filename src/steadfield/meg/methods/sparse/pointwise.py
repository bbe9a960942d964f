"""Sparse regression at each time point on its own (Davies 2017, chapter 2)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import chdtri

from ...._checks import as_number
from ...._types import Floats, Ints
from ....solvers.group.scales import fewer_targets
from ....solvers.l1.net import elastic_net
from ...problem import Problem
from ...problem.trials import Trials
from ..base import MethodFit, PenalisedForm
from ..blocks import SILENT, by_location, columns_of, currents_from, diagonal_basis, gain_in
from .noise import above_measured_noise
from .penalised import FALSE_ALARM, LOWEST_PENALTY, Penalised

_WEAKEST_AXIS = 0.5  # of a location's strongest field: a weaker one is raised no further


@dataclass(frozen=True)
class Pointwise(Penalised):
    """A method whose penalty is a threshold on each column's correlation with the residual."""

    corrections: ClassVar[tuple[str, ...]] = ("simex", "conditional_score")

    def fit(self, problem: Problem, trials: Trials) -> MethodFit:
        problem, scale = self._weighted(problem)
        basis = _data_axes(problem, scale)
        gain, data = gain_in(basis, problem.gain), problem.data
        largest = self._largest(gain, data)
        if isinstance(self.penalty, str):
            penalty = above_measured_noise(problem, self._above_noise(gain, problem), largest)
            penalty = max(penalty, LOWEST_PENALTY * largest)
        else:
            penalty = self.penalty * largest
        start = self._solve(gain, data, penalty, None)

        def refit(gain: Floats, locations: Ints) -> Floats:
            near = start[:, columns_of(locations, problem)]
            solution = self._solve(gain_in(basis[locations], gain), data, penalty, near)
            return currents_from(basis[locations], solution.T)

        solved = PenalisedForm(basis, start.T, penalty, self._ridge)
        report = self._reporter(problem, penalty / largest)
        return MethodFit(problem, currents_from(basis, start.T), report, refit, solved)

    @property
    def _ridge(self) -> float:
        return 0.0

    @abstractmethod
    def _largest(self, gain: Floats, data: Floats) -> float:
        """The smallest penalty that gives zero at every time."""

    @abstractmethod
    def _above_noise(self, gain: Floats, problem: Problem) -> float:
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

    References
    ----------
    Tibshirani (1996).

    Uutela, Hämäläinen and Somersalo (1999).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.Lasso(penalty=0.3)
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "lasso"
    corrections: ClassVar[tuple[str, ...]] = ("simex", "conditional_score", "corrected")

    def _largest(self, gain: Floats, data: Floats) -> float:
        return np.abs(data.T @ gain).max()

    def _above_noise(self, gain: Floats, problem: Problem) -> float:
        return np.sqrt(chdtri(problem.sources.n_orient, chance_each(problem))) * longest(gain)

    def _solve(self, gain: Floats, data: Floats, penalty: float, start: Floats | None) -> Floats:
        total = penalty + self._ridge
        return elastic_net(gain, data, total / len(gain), penalty / total, start=start).coef


@dataclass(frozen=True)
class ElasticNet(Lasso):
    """The `Lasso` with ``ridge |b|^2 / 2`` added, so that neighbours share a source.

    Parameters
    ----------
    ridge : float
        Relative to the squared norm of a location's field.

    References
    ----------
    Zou and Hastie (2005).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.ElasticNet()
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "elastic_net"

    ridge: float = 0.02

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.ridge, "ridge")

    @property
    def _ridge(self) -> float:
        return self.ridge


def chance_each(problem: Problem) -> float:
    """The false alarms that one location may give at one time."""
    return FALSE_ALARM / (len(problem.sources.positions) * len(problem.times))


def longest(gain: Floats) -> float:
    """The largest norm of a column."""
    return np.sqrt(np.einsum("ij,ij->j", gain, gain).max())


def _data_axes(problem: Problem, scale: Floats) -> Floats:
    """Give each location axes of equal field, the first along its best fit to the window.

    A penalty on x, y and z charges an oblique dipole more, and so splits it between two wrong
    locations. On these axes it is one column, whatever the coordinate frame.
    """
    basis, prior = diagonal_basis(scale, problem), problem.sources.orientation_scale
    if problem.sources.n_orient == 1:
        return basis
    rows = np.multiply(problem.gain.T, scale[:, None], order="C")
    fields = by_location(rows, problem)
    power, axes = np.linalg.eigh(fields @ fields.mT)
    # A loose constraint is meant to keep the axes unequal.
    floor = np.where((prior == 1).all(axis=1, keepdims=True), _WEAKEST_AXIS**2, 1) * power[:, -1:]
    visible = power > SILENT**2 * power[:, -1:]
    evened = power.sum(axis=1, keepdims=True) / np.where(visible, np.maximum(power, floor), np.inf)
    axes *= np.sqrt(evened)[:, None]
    scores = axes.mT @ by_location(rows @ fewer_targets(problem.data), problem)
    explained = scores @ scores.mT
    # Where the data leave axes undecided, as one time point does, the fields decide.
    explained += 1e-8 * np.trace(explained, axis1=1, axis2=2)[:, None, None] * np.diag([0, 1, 2])
    return basis @ axes @ np.linalg.eigh(explained)[1]
