"""Whether a trace of head positions is possible, and is the one that these data still need."""

import mne
import numpy as np
from mne.io.constants import FIFF
from numpy.typing import ArrayLike

from ...._checks import as_floats
from ...._types import Floats
from ....exceptions import InputError
from ...head.sensors import sensor_names
from .geometry import check_transform
from .header import maxwell_steps

_COMPENSATING = FIFF.FIFFV_SSS_JOB_MOVEC_FIT, FIFF.FIFFV_SSS_JOB_MOVEC_QUA
_SLACK = 1.0  # seconds; a position is fitted about this often
_FURTHEST = 0.08  # metres that a head can move inside a helmet


def as_trace(head_positions: ArrayLike) -> Floats:
    rows = as_floats(head_positions, "head_positions", 2)
    if rows.shape[1] != 10 or np.any(np.diff(rows[:, 0]) <= 0):
        raise InputError(
            "head_positions must have 10 columns and rising times, as mne.chpi.read_head_pos gives."
        )
    if np.linalg.norm(rows[:, 1:4], axis=1).max() > 1 + 1e-4:
        raise InputError(
            "The head-position trace's rotations are not quaternions; give it as MaxFilter or "
            "mne.chpi.write_head_pos writes it."
        )
    furthest = np.eye(4)
    furthest[:3, 3] = rows[np.linalg.norm(rows[:, 4:7], axis=1).argmax(), 4:7]
    check_transform(furthest, "The head-position trace")
    return rows


def check_trace_applies(info: mne.Info, trace: Floats) -> None:
    """Refuse a trace of another head, or for data whose movement has been taken out."""
    if not sensor_names(info, "meg"):
        raise InputError("Head positions apply to MEG alone, as electrodes move with the head.")
    kinds = set(info.get_channel_types())
    for step in maxwell_steps(info):
        # MNE's header does not say; it adds position channels, which picking or averaging drops.
        by_mne = step["creator"].startswith("mne-python")
        if step.get("job") in _COMPENSATING or (by_mne and "chpi" in kinds):
            raise InputError(
                "The data were already compensated for movement, and the trace would correct them "
                "twice; leave it out."
            )
        if by_mne and kinds <= {"mag", "grad", "eeg"}:
            raise InputError(
                "The data were Maxwell-filtered, and their header does not tell whether their "
                "movement was compensated. Give the trace to maxwell_filter, and leave it out here."
            )
    if info["dev_head_t"] is not None:
        gaps = np.linalg.norm(trace[:, 4:7] - info["dev_head_t"]["trans"][:3, 3], axis=1)
        if gaps.min() > _FURTHEST / 2 or gaps.max() > _FURTHEST:
            raise InputError(
                f"The head-position trace has the head up to {1000 * gaps.max():.0f} mm from where "
                "the data have it; check that it is this recording's, and in metres."
            )


def at_trials(trace: Floats, times: Floats) -> Floats:
    """Return one row for each trial's time, in seconds: what happens between is not averaged."""
    # MaxFilter writes a row only when the head has moved, so a trace may end a gap early.
    stamps = trace[:, 0]
    last = stamps[-1] + max(np.diff(stamps).max(initial=0), _SLACK)
    if np.mean((times < stamps[0] - _SLACK) | (times > last)) > 0.1:
        raise InputError(
            f"The head-position trace runs from {stamps[0]:.1f} to {stamps[-1]:.1f} s and the "
            f"trials from {times.min():.1f} to {times.max():.1f} s, counted from the start of "
            "acquisition; give the trace of this whole recording."
        )
    rows = trace[(np.searchsorted(stamps, times, side="right") - 1).clip(0)]
    rows[:, 0] = np.arange(len(rows))
    return rows
