"""Which sources survive a worse co-registration, or fewer trials."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import mne
import numpy as np
from mne.bem import ConductorModel

from ..._checks import as_count, as_floats
from ..._types import Floats, Ints, Seed
from ...exceptions import InputError
from ..fields.model import FieldModel
from ..head.forward import recomputed
from ..head.pose import moved
from ..imaging import localize
from ..problem import Problem, Recording
from ..problem.forward_error import ForwardError
from ..problem.limits import check_draws
from .survival import Robustness as Robustness
from .survival import rerun

_TRIAL_COUNTS = (1000, 500, 250, 100, 50, 25, 10, 5)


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

    Returns
    -------
    Robustness

    References
    ----------
    Davies (2017), whose measure of change this extends to errors of pose and gain.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> inputs = run.evoked, run.forward, run.noise_cov
    >>> study = meg.sensitivity(*inputs, "lasso", levels_mm=[2], n_draws=2)
    >>> type(study).__name__
    'Robustness'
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
        # The header is as wrong as the model, or the method would know of the mistake.
        misplaced = copy(evoked)
        misplaced.info = moved(evoked.info, evoked.info["dev_head_t"]["trans"], pose)
        return run(misplaced, posed, noise_cov)

    draws = np.random.default_rng(seed).standard_normal(
        (check_draws(as_count(n_draws, "n_draws"), "n_draws"), 6)
    )
    poses = draws @ ForwardError().pose_root
    moves = poses[:, None, :3] + np.cross(poses[:, None, 3:], problem.sources.positions)
    poses /= 1000 * np.sqrt(np.mean(np.sum(moves**2, axis=2), axis=1, keepdims=True))
    tasks = [level * pose for level in levels for pose in poses]
    return rerun(solve, np.zeros(6), tasks, problem, levels, levels, n_jobs)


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

    Returns
    -------
    Robustness

    References
    ----------
    Davies (2017), section 2.4.1.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), trials=20, seed=0)
    >>> inputs = run.epochs, run.forward, run.noise_cov
    >>> study = meg.stability(*inputs, "lasso", counts=[10], n_draws=2)
    >>> type(study).__name__
    'Robustness'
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
        counts = [count for count in _TRIAL_COUNTS if count < total] or [(total + 1) // 2]
    sizes = np.array([as_count(count, "Each of counts") for count in counts])
    if not len(sizes) or sizes.max() > total:
        raise InputError(f"counts must hold numbers of trials from 1 to {total}.")

    def solve(kept: Ints) -> Any:
        return run(epochs[kept], forward, noise_cov)

    problem = Problem.from_mne(epochs, forward, noise_cov)
    rng = np.random.default_rng(seed)
    orders = [
        rng.permutation(total) for _ in range(check_draws(as_count(n_draws, "n_draws"), "n_draws"))
    ]
    tasks = [np.sort(order[:size]) for size in sizes for order in orders]
    return rerun(solve, np.arange(total), tasks, problem, sizes, np.zeros(len(sizes)), n_jobs)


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
    return recomputed(forward, info, bem)
