"""Gains and currents taken a location at a time."""

import numpy as np

from ..._types import Bools, Floats, Ints
from ..problem import Problem

SILENT = 1e-5  # of a location's strongest field; above the rounding of a single-precision gain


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
