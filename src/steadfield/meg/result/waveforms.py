"""The found sources' signed waveforms in any recording from the same sensors.

The filter is least squares on the sources' maps together, so each passes with unit gain and none
leaks into another. Artefacts' maps, and whatever the recording lacks, are fitted beside them.
"""

from typing import TYPE_CHECKING, Any

import mne
import numpy as np
from scipy import linalg
from scipy.special import stdtrit

from ..._types import Floats
from ...exceptions import InputError
from ..fields.model import FieldModel
from ..head.pose import pose_between
from ..head.sensors import sensor_names
from ..problem import whitening
from ..problem.baseline import Baseline
from ..problem.consistency import geometry, header
from ..problem.messages import listed

if TYPE_CHECKING:
    from .result import Result

_TURNING = 0.1  # of a source's main moment; a second axis this strong gets a map of its own
_PIECE = 10**7  # values read at a time


def waveforms(result: "Result", recording: Any) -> Floats:
    """See `Result.apply`."""
    if not isinstance(recording, mne.Evoked | mne.BaseEpochs | mne.io.BaseRaw):
        kind = type(recording).__name__
        raise InputError(f"The recording must be an mne.Evoked, Epochs or Raw, not {kind}.")
    names, filters = _filters_for(result, recording.info)
    if isinstance(recording, mne.io.BaseRaw):
        starts = range(0, recording.n_times, step := _PIECE // len(names))
        return _finite(
            np.hstack([filters @ recording.get_data(names, s, s + step) for s in starts])
        )
    if isinstance(recording, mne.Evoked):
        header.check_content(recording)
        values = filters @ recording.get_data(names)
    else:
        rows = mne.pick_channels(recording.ch_names, names, ordered=True)
        trials = recording.get_data(copy=False, verbose="error")
        values = np.array([filters @ trial[rows] for trial in trials])
    return _baseline(result, recording, values).corrected(_finite(values))


def own_filters(result: "Result") -> Floats:
    return _filters_for(result, result.problem.info)[1]


def bands(result: "Result", level: float = 0.95) -> Floats | None:
    """Return the lower and upper limits (2, k, times) at each time, from the trials' scatter."""
    problem = result.problem
    if problem.deviations is None:
        return None
    scatter = own_filters(result) @ problem.deviations[..., problem.window]
    half = stdtrit(len(scatter) - 1, (1 + level) / 2) * np.sqrt(np.mean(scatter**2, axis=0))
    return np.array([result.time_courses - half, result.time_courses + half])


def _filters_for(result: "Result", info: mne.Info) -> tuple[list[str], Floats]:
    """The channels that the result and a recording share, and the filters (k, channels) on them."""
    problem, ours = result.problem, result.measured.ch_names
    shared = set(sensor_names(info, "meg") + sensor_names(info, "eeg"))
    present = np.array([name in shared for name in ours])
    names = np.array(ours)[present].tolist()
    if 2 * len(names) < len(ours):
        lacking = listed([name for name in ours if name not in shared])
        raise InputError(f"The recording lacks most of the result's channels ({lacking}).")
    if info is not problem.info:
        header.check_coils(info, problem.forward["info"], names)
        geometry.check_forward(info, names, problem.forward)
    if not len(result.positions):
        return names, np.empty((0, len(names)))
    fields = _posed(result, info)
    maps = [np.einsum("ka,kac->kc", result.directions, fields)]
    for own, moment, direction in zip(fields, result.moments, result.directions, strict=True):
        axes, sizes, _ = np.linalg.svd(moment - np.outer(direction, direction @ moment), False)
        maps.append(axes[:, sizes > _TURNING * np.linalg.norm(moment)].T @ own)
    maps += [artefact.pattern[None] for artefact in result.artefacts]

    metric = problem.resting_whitener
    if result.map_errors is not None:
        errors = metric * result.map_errors
        metric = np.linalg.solve(
            np.linalg.cholesky(np.eye(len(metric)) + errors @ errors.T), metric
        )
    metric = metric / np.linalg.norm(metric, 2)
    removed = np.eye(len(ours)) - whitening.projector(info["projs"], ours, problem.kinds)
    unknown = metric @ np.hstack([removed, np.eye(len(ours))[:, ~present]])
    lost = linalg.orth(unknown, 1e-6) if np.abs(unknown).max() > 1e-9 else unknown[:, :0]
    metric = metric - lost @ (lost.T @ metric)
    columns = metric @ np.vstack(maps).T
    norms = np.linalg.norm(columns, axis=0).clip(1e-300)
    filters = np.linalg.pinv(columns / norms, 1e-4) / norms[:, None] @ metric
    return names, filters[: len(fields), present]


def _posed(result: "Result", info: mne.Info) -> Floats:
    """The sources' fields (k, 3, channels), carried to the head position of another run."""
    problem, fields = result.problem, result.source_fields
    if fields is None:
        nearest = problem.sources.tree.query(result.positions)[1]
        blocks = problem.lead_field.T.reshape(-1, problem.sources.n_orient, len(problem.kinds))
        fields = problem.sources.orientations[nearest].mT @ blocks[nearest]
    if np.all(problem.kinds == "eeg") or info["dev_head_t"] is None:
        return fields
    pose = pose_between(problem.info["dev_head_t"]["trans"], info["dev_head_t"]["trans"])
    if np.abs(pose).max() < 1e-5:
        return fields
    model = FieldModel(problem)
    interpolants = [model.interpolant(position) for position in result.positions]
    here, there = (model.fields(interpolants, result.positions, p)[0] for p in (0 * pose, pose))
    return fields + there - here


def _baseline(result: "Result", recording: Any, values: Floats) -> Baseline:
    """The result's own if the times are the same, or else the usual one."""
    if np.array_equal(recording.times, result.problem.all_times) and (
        recording.baseline == result.measured.baseline
    ):
        return result.problem.reference
    whole, flat = slice(0, len(recording.times)), values.reshape(-1, len(recording.times))
    return Baseline.of(flat, recording.times, whole, "auto", recording.baseline)


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise InputError("The recording holds NaN or infinity; mark that channel as bad.")
    return values
