"""What becomes of a set of sources when the analysis is run again under a disturbance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy.optimize import linear_sum_assignment

from ..._checks import as_floats
from ..._parallel import run_tasks
from ..._progress import quiet, track
from ..._types import Floats, Ints
from ...exceptions import InputError
from ..methods.peaks import peaks_of
from ..problem import Problem
from ..result import Result

_SAME_SOURCE_MM = 15.0


@dataclass(frozen=True, eq=False)
class Robustness:
    """What became of the sources at each level of disturbance.

    Attributes
    ----------
    positions : ndarray (k, 3)
        The undisturbed sources, in metres.
    levels : ndarray (levels,)
        Millimetres of co-registration error, or numbers of trials.
    shifts_mm : ndarray (levels, draws, k)
        How far each source moved; NaN where it was not found again.
    new_sources : ndarray (levels, draws)
        How many sources match none of the undisturbed ones.
    change : ndarray (levels, draws)
        The l1 norm of the currents' change, over their own; NaN if the method gives no currents.
    """

    positions: Floats
    levels: Floats
    shifts_mm: Floats
    new_sources: Ints
    change: Floats

    @property
    def survival(self) -> Floats:
        """The share of draws in which each source was found again, (levels, k)."""
        return np.isfinite(self.shifts_mm).mean(axis=1)

    @property
    def median_shift_mm(self) -> Floats:
        """Over those draws, (levels, k); NaN if there were none."""
        return np.ma.median(np.ma.masked_invalid(self.shifts_mm), axis=1).filled(np.nan)

    def __str__(self) -> str:
        lines = [" level  source  survival  shift (mm)"]
        shifts = self.median_shift_mm
        for (row, source), share in np.ndenumerate(self.survival):
            level, shift = self.levels[row], shifts[row, source]
            lines.append(f"{level:6g}  {source + 1:6}  {share:8.0%}  {shift:10.1f}")
        return "\n".join(lines)


def rerun(
    solve: Callable[[Any], Any],
    undisturbed: Any,
    tasks: list[Any],
    problem: Problem,
    levels: np.ndarray,
    expected_mm: Floats,
    n_jobs: int | None,
) -> Robustness:
    """Solve ``tasks``, level by level, and match their sources with the undisturbed ones.

    ``expected_mm`` is how far each level itself moves a source.
    """
    reach_mm = expected_mm + max(_SAME_SOURCE_MM, 1800 * problem.sources.spacing)
    reference = solve(undisturbed)
    positions = _positions(reference, problem)

    def outcome(task: Any) -> tuple[Floats, float]:
        with quiet():
            found = solve(task)
        return _positions(found, problem), _change(reference, found)

    shape = len(levels), len(tasks) // len(levels)
    shifts = np.full((*shape, len(positions)), np.nan)
    new, change = np.zeros(shape, np.intp), np.zeros(shape)
    outcomes = track(run_tasks(outcome, tasks, n_jobs), "Localising again", len(tasks))
    for number, (found, difference) in enumerate(outcomes):
        cell = divmod(number, shape[1])
        distances = 1000 * np.linalg.norm(positions[:, None] - found, axis=2)
        near = distances <= reach_mm[cell[0]]
        old, again = linear_sum_assignment(np.where(near, distances, 1e6))
        shifts[cell][old] = np.where(near, distances, np.nan)[old, again]
        new[cell], change[cell] = len(found) - near[old, again].sum(), difference
    return Robustness(positions, levels, shifts, new, change)


def _positions(found: Any, problem: Problem) -> Floats:
    if isinstance(found, Result):
        return found.positions
    if isinstance(found, mne.Dipole):
        found = [found]
    if isinstance(found, list) and found and isinstance(found[0], mne.Dipole):
        return np.array([dipole.pos[np.abs(dipole.amplitude).argmax()] for dipole in found])
    if hasattr(found, "vertices"):
        spaces = zip(problem.forward["src"], found.vertices, strict=True)
        shown = np.concatenate([np.isin(space["vertno"], vertices) for space, vertices in spaces])
        sizes = np.zeros(len(shown))
        sizes[shown] = np.linalg.norm(
            found.data.reshape(len(found.data), np.prod(found.shape[1:])), axis=1
        )
        return problem.sources.positions[peaks_of(problem, sizes)]
    if not np.size(found):
        return np.empty((0, 3))
    positions = np.atleast_2d(as_floats(found, "What the method returned", (1, 2)))
    if positions.shape[1] != 3 or np.abs(positions).max() > 1:
        raise InputError("The method must return positions of shape (k, 3), in metres.")
    return positions


def _change(reference: Any, found: Any) -> float:
    if not isinstance(found, Result) or not len(reference.locations):
        return np.nan
    locations = np.union1d(reference.locations, found.locations)
    difference = np.zeros((len(locations), *reference.currents.shape[1:]))
    difference[np.searchsorted(locations, reference.locations)] = reference.currents
    difference[np.searchsorted(locations, found.locations)] -= found.currents
    return np.abs(difference).sum() / np.abs(reference.currents).sum()
