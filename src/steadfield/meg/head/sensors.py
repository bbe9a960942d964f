"""Where a recording's sensors are, in the head frame."""

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans

from ..._types import Floats


def sensor_geometry(info: mne.Info, names: list[str]) -> tuple[Floats, Floats]:
    """Return the named sensors' positions in metres, and their normals (zero for EEG)."""
    channels = {channel["ch_name"]: channel for channel in info["chs"]}
    places = np.array([channels[name]["loc"] for name in names])
    is_meg = np.array([channels[name]["kind"] == FIFF.FIFFV_MEG_CH for name in names])
    positions, normals = places[:, :3], np.zeros((len(names), 3))
    if is_meg.any():
        positions[is_meg] = apply_trans(info["dev_head_t"], positions[is_meg])
        normals[is_meg] = apply_trans(info["dev_head_t"], places[is_meg, 9:], move=False)
    return positions, normals


def spiral(count: int, lowest: float = -1.0) -> Floats:
    """Return unit vectors spread evenly over the sphere above the height ``lowest``."""
    index = np.arange(count) + 0.5
    height, turn = 1 - (1 - lowest) * index / count, index * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])


def fit_sphere(points: Floats) -> tuple[Floats, float]:
    """Return the centre and radius of the sphere nearest to these points."""
    terms = np.column_stack([2 * points, np.ones(len(points))])
    centre = np.linalg.lstsq(terms, np.sum(points**2, axis=1))[0][:3]
    return centre, float(np.linalg.norm(points - centre, axis=1).mean())
