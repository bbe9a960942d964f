"""What every imaging method offers to ``localize`` and to the corrections."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ..._types import Bools, Floats, Ints
from ..problem import Problem
from ..result import Result
from .trials import Trials

SILENT = 1e-5  # of a location's strongest field; above the rounding of a single-precision gain
_CLUSTER = 0.02  # metres


@dataclass(frozen=True, eq=False)
class Regression:
    """The penalised regression that a method solved, for the corrections that alter it.

    Attributes
    ----------
    basis : ndarray (locations, orientations, orientations)
        Each location's currents are its matrix times its part of ``solution``. This is the depth
        weighting, with any change of axes.
    solution : ndarray (columns, times) or None
        None for the minimum norm, which selects nothing.
    l1, l2 : float
        The penalties in ``|r|^2 / 2 + l1 |b|_1 + l2 |b|^2 / 2``, for methods of that form.
    """

    basis: Floats
    solution: Floats | None = None
    l1: float = 0.0
    l2: float = 0.0


@dataclass(frozen=True, eq=False)
class Fit:
    """A method's solution of ``data = gain @ coef``, and the means to repeat and report it.

    Attributes
    ----------
    problem : Problem
        As solved: a method may have recalibrated its whitener.
    coef : ndarray (columns, times)
        In Am.
    report : callable
        ``report(coef)`` gives the ``Result`` for this ``coef`` or a corrected one.
    refit : callable, optional
        ``refit(gain, locations)`` solves again, with the tuning held, on a whitened ``gain`` that
        stands for the problem's at those ``locations``.
    regression : Regression, optional
    selected : ndarray, optional
        The locations that the method singles out, if not all those with a current.
    """

    problem: Problem
    coef: Floats
    report: Callable[[Floats], Result]
    refit: Any = None
    regression: Any = None
    selected: Ints | None = None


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


def diagonal_basis(scale: Floats, problem: Problem) -> Floats:
    """The basis that only scales each column."""
    return by_location(scale, problem)[:, None] * np.eye(problem.sources.n_orient)


def gain_in(basis: Floats, gain: Floats) -> Floats:
    """The fields of the basis vectors."""
    blocks = gain.reshape(len(gain), len(basis), -1).transpose(1, 0, 2) @ basis
    return blocks.transpose(1, 0, 2).reshape(len(gain), -1)


def currents_from(basis: Floats, solution: Floats) -> Floats:
    """The currents (columns, times) that a solution in this basis stands for."""
    return (basis @ solution.reshape(*basis.shape[:2], -1)).reshape(solution.shape)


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
    return np.flatnonzero(by_location(np.any(coef, axis=1), problem).any(axis=1))


def peaks_of(problem: Problem, sizes: Floats) -> Ints:
    """The locations at which a map (locations,) peaks, highest first."""
    coef = np.zeros((problem.lead_field.shape[1], 1))
    by_location(coef, problem)[:, 0, 0] = sizes
    return problem.sources.tree.query(Result.from_map(problem, "", coef).positions)[1]


def sparse_result(problem: Problem, name: str, coef: Floats, **details: Any) -> Result:
    """Report a sparse map by its peaks, each with the currents around it.

    Those are one source, which lies off the grid. Peaks are judged by their field and not their
    current, which would be largest wherever the sensors see least.
    """
    active = active_locations(coef, problem)
    fields, blocks = (
        by_location(problem.gain.T, problem)[active],
        by_location(coef, problem)[active],
    )
    sizes = np.zeros((len(problem.sources.positions), 1))
    sizes[active, 0] = np.sqrt(
        np.abs(np.sum(fields @ fields.mT * (blocks @ blocks.mT), axis=(1, 2)))
    )
    result = replace(Result.from_map(problem, name, coef, sizes, **details), statistic=None)
    if not len(result.positions):
        return result
    places = problem.sources.positions[result.locations]
    distances = np.linalg.norm(result.positions[:, None] - places, axis=2)
    reach = max(_CLUSTER, 2 * problem.sources.spacing)
    members = (distances == distances.min(axis=0)) & (distances <= reach)
    shares = members / np.maximum(members.sum(axis=0), 1)
    strengths = shares * sizes[result.locations, 0]
    # A cluster's highest location is a matter of chance, and the one at its centre is not.
    centres = strengths @ places / strengths.sum(axis=1, keepdims=True)
    offsets = np.linalg.norm(centres[:, None] - places, axis=2)
    positions = places[np.where(members, offsets, np.inf).argmin(axis=1)]
    order = np.argsort(-strengths.sum(axis=1), kind="stable")
    moments = np.tensordot(shares[order], result.currents, 1)
    return replace(result, positions=positions[order], moments=moments)
