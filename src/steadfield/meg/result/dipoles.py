"""Sources as MNE's dipoles, with their regions as its confidence limits."""

import mne
import numpy as np

from ..._types import Floats
from ..head.sensors import HEAD_CENTRE
from .places import CHI2_95


def as_dipole(
    times: Floats, position: Floats, moment: Floats, covariance: Floats, percent: Floats
) -> mne.Dipole:
    size = np.linalg.norm(moment, axis=0)
    direction = np.where(size > 0, moment, moment[:, [size.argmax()]]).T
    direction /= np.linalg.norm(direction, axis=1, keepdims=True).clip(1e-300)
    limits = None if np.isnan(covariance).any() else _limits(position, direction, covariance)
    places = np.tile(position, (len(size), 1))
    return mne.Dipole(times, places, size, direction, percent, conf=limits)


def _limits(position: Floats, directions: Floats, covariance: Floats) -> dict[str, Floats]:
    """As in MNE: 95% limits in depth, along the current and across it, and the region's volume."""
    frames = np.zeros((len(directions), 3, 3))
    frames[..., 0], frames[..., 1], frames[..., 2] = position - HEAD_CENTRE, directions, 1
    axes = np.linalg.qr(frames).Q
    spreads = np.sqrt(np.einsum("tia,ij,tja->at", axes, covariance, axes).clip(0))
    volume = 4 / 3 * np.pi * np.sqrt(max(np.linalg.det(CHI2_95 * covariance), 0))
    limits = dict(zip(("depth", "long", "trans"), 1.96 * spreads, strict=True))
    return limits | {"vol": np.full(len(directions), volume)}
