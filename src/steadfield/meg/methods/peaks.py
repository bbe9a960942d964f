"""From a map to a few sources."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._types import Floats, Ints
from ..problem import Problem
from ..result import Result
from .blocks import active_locations, by_location

_CLUSTER = 0.02  # metres


def peaks_of(problem: Problem, sizes: Floats) -> Ints:
    """The locations at which a map (locations,) peaks, highest first."""
    coef = np.zeros((problem.lead_field.shape[1], 1))
    by_location(coef, problem)[:, 0, 0] = sizes
    return problem.sources.tree.query(Result.from_map(problem, "", coef).positions)[1]


def sparse_result(
    problem: Problem, name: str, coef: Floats, *, coherent: bool = True, **details: Any
) -> Result:
    """Report a sparse map by its peaks, each with the currents around it.

    Those are one source, which lies off the grid. Peaks are judged by their field and not their
    current, which would be largest wherever the sensors see least. Currents add as vectors, or in
    power if they are not ``coherent``.
    """
    active = active_locations(coef, problem)
    fields = by_location(problem.gain.T, problem)[active]
    blocks = by_location(coef, problem)[active]
    power = np.sum(fields @ fields.mT * (blocks @ blocks.mT), axis=(1, 2))
    sizes = np.zeros((len(problem.sources.positions), 1))
    sizes[active, 0] = np.sqrt(power.clip(0))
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
    order = np.argsort(-strengths.sum(axis=1), kind="stable")
    central = np.where(members, offsets, np.inf).argmin(axis=1)[order]
    if coherent:
        moments = np.tensordot(shares[order], result.currents, 1)
    else:
        squares = np.sum(result.currents**2, axis=1)
        growth = shares[order] @ squares / np.where(squares[central] > 0, squares[central], 1)
        moments = result.currents[central] * np.sqrt(growth)[:, None]
    return replace(result, positions=places[central], moments=moments)
