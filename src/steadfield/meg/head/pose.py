"""Rigid movements of the sensors in the head frame.

A pose is six numbers: a translation in metres, then a rotation vector in radians about the head
frame's origin. The rotation is applied first.
"""

import mne
import numpy as np
from mne.transforms import Transform
from scipy.spatial.transform import Rotation

from ..._types import Floats


def rotations(poses: Floats) -> Floats:
    """Return the rotation matrices (..., 3, 3) of poses (..., 6)."""
    return Rotation.from_rotvec(poses[..., 3:]).as_matrix()


def moved(info: mne.Info, device_to_head: Floats, pose: Floats) -> mne.Info:
    """Return a copy of ``info`` with its sensors at ``pose`` from the given 4 x 4 placement."""
    info = info.copy()
    info["dev_head_t"] = Transform("meg", "head", placed(device_to_head, pose))
    return info


def placed(device_to_head: Floats, pose: Floats) -> Floats:
    movement = np.eye(4)
    movement[:3, :3], movement[:3, 3] = rotations(pose), pose[:3]
    return movement @ device_to_head


def pose_between(start: Floats, end: Floats) -> Floats:
    """Return the pose that takes sensors from one 4 x 4 placement to another."""
    movement = end @ np.linalg.inv(start)
    return np.r_[movement[:3, 3], Rotation.from_matrix(movement[:3, :3]).as_rotvec()]


def trace_poses(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean device-to-head matrix, each row's pose from it, and its share of the time."""
    translations, matrices, times = mne.chpi.head_pos_to_trans_rot_t(rows)
    # A row holds until the next, and MaxFilter writes one only when the head has moved.
    durations = np.diff(times)
    weights = np.append(durations, np.median(durations) if len(durations) else 1.0)
    weights /= weights.sum()
    turns = Rotation.from_matrix(matrices)
    mean_turn, mean = turns.mean(weights), np.eye(4)
    mean[:3, :3], mean[:3, 3] = mean_turn.as_matrix(), weights @ translations
    relative = turns * mean_turn.inv()
    poses = np.hstack([translations - relative.apply(mean[:3, 3]), relative.as_rotvec()])
    return mean, poses, weights
