"""What every imaging method offers to ``localize`` and to the corrections."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ..._types import Bools, Floats, Ints
from ..problem import Problem
from ..result import Result
from .trials import Trials

SILENT = 1e-5  # of a location's strongest field; above the rounding of a single-precision gain


@dataclass(frozen=True, eq=False)
class Fit:
    """A method's solution of ``data = gain @ coef``, and the means to repeat and report it.

    Attributes
    ----------
    problem : Problem
        As solved: a method may have recalibrated its whitener.
    coef : ndarray (columns, times)
        In Am.
    scale : ndarray (columns,)
        The depth weighting: penalties apply to ``coef / scale``.
    refit : callable
        ``refit(gain, columns)`` solves again, with the tuning held, on a whitened ``gain`` that
        stands for those ``columns`` (whole locations) of the problem's.
    report : callable
        ``report(coef)`` gives the ``Result`` for this ``coef`` or a corrected one.
    l1, l2 : float
        The penalties in ``|r|^2 / 2 + l1 |b|_1 + l2 |b|^2 / 2``, for methods of that form.
    """

    problem: Problem
    coef: Floats
    scale: Floats
    refit: Callable[[Floats, Ints], Floats]
    report: Callable[[Floats], Result]
    l1: float = 0.0
    l2: float = 0.0


@dataclass(frozen=True)
class Method(ABC):
    """The settings of an imaging method.

    Parameters
    ----------
    loose : float
        On a surface, the prior variance of currents along it, relative to those across it.
    """

    name: ClassVar[str]
    corrections: ClassVar[tuple[str, ...]] = ("simex",)
    needs_trials: ClassVar[bool] = False

    loose: float = field(default=1.0, kw_only=True)

    @abstractmethod
    def fit(self, problem: Problem, trials: Trials) -> Fit:
        """Tune the method and solve ``problem``."""


def by_location(values: np.ndarray, problem: Problem) -> np.ndarray:
    """View (columns, ...) as (locations, orientations, ...)."""
    return values.reshape(-1, problem.sources.n_orient, *values.shape[1:])


def columns_of(locations: Ints, problem: Problem) -> Ints:
    """The gain's columns for these locations."""
    n_orient = problem.sources.n_orient
    return (locations[:, None] * n_orient + np.arange(n_orient)).ravel()


def visible_axes(fields: Floats, allowed: Bools, cutoff: float = SILENT) -> Floats:
    """Return the principal axes of each location's ``fields`` (locations, orientations, rank).

    They are columns, strongest last. An axis is zero if it is not ``allowed`` or if its field is
    under ``cutoff`` times the strongest, as the radial one is in a sphere.
    """
    values, vectors = np.linalg.eigh(fields @ fields.mT * allowed[:, None] * allowed[:, :, None])
    return vectors * (values > max(cutoff, SILENT) ** 2 * values[:, -1:])[:, None]


def explained_field(problem: Problem, locations: Ints, directions: Floats) -> Floats:
    """The sensor values of the least-squares fit of these dipoles to the data."""
    blocks = by_location(problem.lead_field.T, problem)[locations]
    fields = np.einsum("lo,loc->cl", directions, blocks)
    return fields @ np.linalg.lstsq(problem.whitener @ fields, problem.data)[0]


def active_locations(coef: Floats, problem: Problem) -> Ints:
    """The locations that have a current at any time."""
    return np.flatnonzero(by_location(coef.any(axis=1), problem).any(axis=1))
