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
    movement = np.eye(4)
    movement[:3, :3], movement[:3, 3] = rotations(pose), pose[:3]
    info = info.copy()
    info["dev_head_t"] = Transform("meg", "head", movement @ device_to_head)
    return info
