"""The lead field of a head that moved."""

import mne
import numpy as np
from mne.bem import ConductorModel
from numpy.typing import ArrayLike

from ..._types import Floats
from ..head.forward import recomputed
from ..head.pose import moved, trace_poses
from ..problem.consistency.trace import as_trace, check_trace_applies

_REPRESENTATIVE_POSES = 12
_LEVER = 0.08  # metres; turns a rotation into a typical displacement


def movement_averaged(
    forward: mne.Forward, info: mne.Info, bem: ConductorModel, head_positions: ArrayLike
) -> mne.Forward:
    """Return the forward model on the same sources, averaged over a trace of head positions.

    This is the lead field of trials that were averaged without movement compensation.

    Parameters
    ----------
    forward : mne.Forward
    info : mne.Info
        The recording's header.
    bem : mne.bem.ConductorModel
        The forward model's conductor.
    head_positions : array (times, 10)
        As ``mne.chpi.read_head_pos`` returns them.

    Returns
    -------
    mne.Forward

    Examples
    --------
    >>> trace = mne.chpi.read_head_pos("run.pos")  # doctest: +SKIP
    >>> forward = meg.movement_averaged(forward, raw.info, bem, trace)  # doctest: +SKIP
    """
    check_trace_applies(info, trace := as_trace(head_positions))
    return averaged_over(forward, info, bem, trace)


def averaged_over(
    forward: mne.Forward, info: mne.Info, bem: ConductorModel, trace: Floats
) -> mne.Forward:
    """The same, for a trace that has been checked against the recording's whole header."""
    from sklearn.cluster import KMeans

    mean, poses, weights = trace_poses(trace)
    displacements = poses * np.repeat([1, _LEVER], 3)
    count = min(_REPRESENTATIVE_POSES, len(np.unique(displacements.round(6), axis=0)))
    labels = KMeans(count, n_init=3, random_state=0).fit_predict(
        displacements, sample_weight=weights
    )
    # The average keeps the first model's geometry, so the mean pose goes first, with no weight.
    average, total = recomputed(forward, moved(info, mean, np.zeros(6)), bem), 0.0
    for label in np.unique(labels):
        members, share = labels == label, weights[labels == label].sum()
        pose = weights[members] @ poses[members] / share
        posed = recomputed(forward, moved(info, mean, pose), bem)
        average = mne.average_forward_solutions([average, posed], [total, share], verbose="error")
        total += share
    return average
