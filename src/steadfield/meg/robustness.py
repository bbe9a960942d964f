"""Which sources survive a worse co-registration, or fewer trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import mne
import numpy as np
from mne.bem import ConductorModel
from scipy.optimize import linear_sum_assignment

from .._checks import as_count, as_floats
from .._parallel import run_tasks
from .._progress import track
from .._types import Floats, Ints, Seed
from ..exceptions import InputError
from .field_model import FieldModel
from .forward_error import ForwardError
from .imaging import Recording, localize
from .methods.base import peaks_of
from .pose import moved
from .problem import Problem
from .result import Result

_SAME_SOURCE_MM = 15.0  # beyond the co-registration error itself
_THESIS_TRIALS = (1000, 500, 250, 100, 50, 25, 10, 5)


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


def sensitivity(
    evoked: Recording,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None = None,
    method: Any = "auto",
    correction: Any = None,
    *,
    levels_mm: Sequence[float] = (2, 5, 10),
    n_draws: int = 10,
    seed: Seed = 0,
    n_jobs: int | None = None,
    bem: ConductorModel | None = None,
    **options: Any,
) -> Robustness:
    """Localise again with the MEG sensors misplaced, in random directions, by each level.

    Parameters
    ----------
    method : as in `localize`, or callable
        ``method(evoked, forward, noise_cov)`` returns positions (k, 3) in metres, a ``Result``,
        dipoles or a source estimate. It needs ``bem``, to make each forward model anew.
    levels_mm : sequence of float
        The root mean square, over the source space, of the displacement: part translation and
        part rotation, in the proportion of ``ForwardError()``.
    n_draws : int
        For each level. The levels share their directions.
    evoked, forward, noise_cov, correction, error, bem, data_cov, tmin, tmax
        As in `localize`.
    """
    levels = as_floats(levels_mm, "levels_mm", 1)
    if levels.min() < 0 or levels.max() > 30:
        raise InputError("levels_mm must lie between 0 and 30 millimetres.")
    problem = Problem.from_mne(evoked, forward, noise_cov)
    if np.all(problem.kinds == "eeg"):
        raise InputError("EEG electrodes move with the head, so this analysis needs MEG channels.")
    if callable(method) and not isinstance(bem, ConductorModel):
        raise InputError("A method of your own needs bem: the forward model's conductor.")
    run = _runner(method, correction, options if callable(method) else options | {"bem": bem})
    fields = None if callable(method) else FieldModel(problem)

    def solve(pose: Floats) -> Any:
        # MNE's solvers discard edits to a gain, so a user's method gets a model computed anew.
        posed = _recomputed(problem, bem, pose) if fields is None else _edited(fields, pose)
        return run(evoked, posed, noise_cov)

    draws = np.random.default_rng(seed).standard_normal((as_count(n_draws, "n_draws"), 6))
    poses = draws @ ForwardError().pose_root
    moves = poses[:, None, :3] + np.cross(poses[:, None, 3:], problem.sources.positions)
    poses /= 1000 * np.sqrt(np.mean(np.sum(moves**2, axis=2), axis=1, keepdims=True))
    tasks = [level * pose for level in levels for pose in poses]
    return _compare(solve, np.zeros(6), tasks, problem, levels, levels + _SAME_SOURCE_MM, n_jobs)


def stability(
    epochs: mne.BaseEpochs,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None = None,
    method: Any = "auto",
    correction: Any = None,
    *,
    counts: Sequence[int] | None = None,
    n_draws: int = 5,
    seed: Seed = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Robustness:
    """Localise again on random subsets of the trials (Davies 2017, section 2.4.1).

    Parameters
    ----------
    method : as in `localize`, or callable
        ``method(epochs, forward, noise_cov)`` returns what it does in `sensitivity`.
    counts : sequence of int, optional
        The subsets' sizes; by default those of 1000, 500, 250, 100, 50, 25, 10 and 5 that leave
        some trials out.
    n_draws : int
        Subsets of each size.
    forward, noise_cov, correction, error, bem, tmin, tmax
        As in `localize`.
    """
    if not isinstance(epochs, mne.BaseEpochs):
        raise InputError(f"Removing trials needs mne.Epochs, not {type(epochs).__name__}.")
    if options.get("data_cov") is not None:
        raise InputError("data_cov would hold the removed trials too; leave it out.")
    run = _runner(method, correction, options)
    with mne.use_log_level("error"):
        epochs = epochs if epochs.preload else epochs.copy().load_data()
    total = len(epochs)
    if counts is None:
        counts = [count for count in _THESIS_TRIALS if count < total] or [(total + 1) // 2]
    sizes = np.array([as_count(count, "Each of counts") for count in counts])
    if not len(sizes) or sizes.max() > total:
        raise InputError(f"counts must hold numbers of trials from 1 to {total}.")

    def solve(kept: Ints) -> Any:
        return run(epochs[kept], forward, noise_cov)

    problem = Problem.from_mne(epochs, forward, noise_cov)
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(total) for _ in range(as_count(n_draws, "n_draws"))]
    tasks = [np.sort(order[:size]) for size in sizes for order in orders]
    reach = np.full(len(sizes), _SAME_SOURCE_MM)
    return _compare(solve, np.arange(total), tasks, problem, sizes, reach, n_jobs)


def _runner(method: Any, correction: Any, options: dict[str, Any]) -> Callable[..., Any]:
    if not callable(method):
        return partial(localize, method=method, correction=correction, **options)
    for name, value in {"correction": correction, **options}.items():
        if value is not None:
            raise InputError(f"{name} does not reach a method of your own; apply it inside that.")
    return method


def _edited(fields: FieldModel, pose: Floats) -> mne.Forward:
    """The forward model with its gain carried to ``pose``."""
    problem, forward = fields.problem, fields.problem.forward
    if not pose.any():
        return forward
    axes = problem.sources.orientations
    blocks = fields.lead_field(pose).reshape(-1, *axes.shape[:2]).transpose(1, 0, 2)
    blocks = blocks @ (axes @ forward["source_nn"].reshape(axes.shape).mT)
    rows = mne.pick_channels(forward["sol"]["row_names"], problem.measured.ch_names, ordered=True)
    gain = np.array(forward["sol"]["data"], float)
    gain[rows] = blocks.transpose(1, 0, 2).reshape(len(rows), -1)
    info = moved(forward["info"], forward["info"]["dev_head_t"]["trans"], pose)
    return mne.Forward({**forward, "info": info, "sol": {**forward["sol"], "data": gain}})


def _recomputed(problem: Problem, bem: ConductorModel, pose: Floats) -> mne.Forward:
    forward = problem.forward
    info = moved(problem.info, forward["info"]["dev_head_t"]["trans"], pose)
    geometry = forward["mri_head_t"], forward["src"], bem
    eeg = "eeg" in forward["info"].get_channel_types()
    posed = mne.make_forward_solution(info, *geometry, eeg=eeg, on_inside="ignore", verbose="error")
    fixed = mne.forward.is_fixed_orient(forward)
    mne.convert_forward_solution(posed, forward["surf_ori"], fixed, copy=False, verbose="error")
    return mne.pick_channels_forward(posed, forward.ch_names, ordered=False, verbose="error")


def _compare(
    solve: Callable[[Any], Any],
    undisturbed: Any,
    tasks: list[Any],
    problem: Problem,
    levels: np.ndarray,
    reach_mm: Floats,
    n_jobs: int | None,
) -> Robustness:
    reference = solve(undisturbed)
    positions = _positions(reference, problem)

    def outcome(task: Any) -> tuple[Floats, float]:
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
