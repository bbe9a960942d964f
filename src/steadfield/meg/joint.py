"""One call for recordings that share their sources."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from mne.bem import ConductorModel

from ..exceptions import InputError
from .head.anatomy import Anatomy
from .head.sensors import head_points
from .methods import Auto
from .problem import Problem, Recording
from .problem.baseline import BaselineInterval
from .problem.forward_error import ForwardError
from .problem.limits import check_joint_size, check_map_size
from .result import Result

_SAME_HEAD = 0.015  # metres between two digitisations of one subject's fiducials


def localize_jointly(
    recordings: Sequence[Recording],
    forwards: mne.Forward | Sequence[mne.Forward],
    noise_covs: mne.Covariance | Sequence[mne.Covariance | None] | None = None,
    tmin: float | None = None,
    tmax: float | None = None,
    *,
    method: Auto | None = None,
    error: ForwardError | Sequence[ForwardError] | None = None,
    bem: ConductorModel | Sequence[ConductorModel | None] | None = None,
    baseline: BaselineInterval = "auto",
    anatomy: Anatomy | None = None,
) -> list[Result]:
    """Find the sources that one subject's conditions and runs share.

    Each recording keeps its own head position, forward model, noise and time courses.

    Parameters
    ----------
    recordings : sequence of mne.Evoked or mne.Epochs
    forwards, noise_covs, error, bem
        As in `localize`: one for each recording, or one for all.
    method : Auto, optional
        The settings of the default localiser.
    tmin, tmax, baseline, anatomy
        As in `localize`.

    Returns
    -------
    list of Result
        One for each recording, with the same sources in the same order and directions.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> sources = lab.random_sources(1, 50, seed=0)
    >>> runs = [lab.run(sources, seed=seed) for seed in (0, 1)]
    >>> evokeds = [run.evoked for run in runs]
    >>> first, second = meg.localize_jointly(evokeds, lab.forward, runs[0].noise_cov)
    >>> bool((first.positions == second.positions).all())
    True
    """
    if not isinstance(recordings, list | tuple) or not recordings:
        raise InputError("`recordings` must be a list of mne.Evoked or mne.Epochs.")
    if not isinstance(method, Auto | None):
        raise InputError("Only the default localiser shares sources; give an Auto as `method`.")
    method, count = method or Auto(), len(recordings)
    given = {"forwards": forwards, "noise_covs": noise_covs, "error": error, "bem": bem}
    columns = [_each(value, name, count) for name, value in given.items()]
    check_joint_size(
        count, sum(f["sol"]["data"].size for f in columns[0] if isinstance(f, mne.Forward))
    )
    problems = []
    for recording, forward, noise_cov, stated, conductor in zip(recordings, *columns, strict=True):
        if not isinstance(stated, ForwardError | None):
            raise InputError(f"error must be a ForwardError, not {type(stated).__name__}.")
        problem = Problem.from_mne(
            recording,
            forward,
            noise_cov,
            tmin=tmin,
            tmax=tmax,
            loose=method.loose,
            baseline=baseline,
        )
        check_map_size(len(problem.sources.positions), len(problem.times))
        problems.append(problem.in_head(stated or ForwardError(), conductor, anatomy))
    _check_one_subject(problems)
    return method.fit_jointly(problems)


def _each(value: Any, name: str, count: int) -> list[Any]:
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise InputError(
            f"`{name}` has {len(value)} items for {count} recordings; give one for each."
        )
    return list(value)


def _check_one_subject(problems: list[Problem]) -> None:
    first = problems[0]
    for number, problem in enumerate(problems[1:], 2):
        ours, theirs = (head_points(each.info, "fiducials") for each in (first, problem))
        if len(ours) == len(theirs) == 3 and np.abs(ours - theirs).max() > _SAME_HEAD:
            raise InputError(
                f"Recording {number} has other fiducials than the first; sources are shared "
                "within one subject's head frame, so localise it apart."
            )
        apart = np.median(first.sources.tree.query(problem.sources.positions)[0])
        if problem.sources.n_orient != first.sources.n_orient or apart > 2 * first.sources.spacing:
            raise InputError(
                f"The forward model of recording {number} has another source space than the "
                "first; compute them on the same one."
            )
