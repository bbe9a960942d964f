"""Where a recording's sensors are, in the head frame."""

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans

from ..._types import Floats

HEAD_CENTRE = np.array([0.0, 0.01, 0.04])  # metres, of an adult
_POINT_KINDS = {"fiducials": FIFF.FIFFV_POINT_CARDINAL, "shape": FIFF.FIFFV_POINT_EXTRA}


def sensor_names(info: mne.Info, kind: str, among: list[str] | None = None) -> list[str]:
    """Return the ``"meg"`` or ``"eeg"`` channels: those ``among`` some names, or the good ones."""
    picks = mne.pick_types(info, **{kind: True}, ref_meg=False, exclude=[])
    allowed = set(info.ch_names) - set(info["bads"]) if among is None else set(among)
    return [info.ch_names[pick] for pick in picks if info.ch_names[pick] in allowed]


def head_points(info: mne.Info, kind: str) -> Floats:
    """Return the digitised ``"shape"``, or the ``"fiducials"``: left ear, nasion, right ear."""
    points = [point for point in info["dig"] or () if point["kind"] == _POINT_KINDS[kind]]
    places = np.array([point["r"] for point in sorted(points, key=lambda p: p["ident"])], float)
    places = places.reshape(-1, 3)
    return places[np.isfinite(places).all(axis=1) & places.any(axis=1)]


def sensor_geometry(info: mne.Info, names: list[str]) -> tuple[Floats, Floats]:
    """Return the named sensors' positions in metres, and their normals (zero for EEG)."""
    channels = {channel["ch_name"]: channel for channel in info["chs"]}
    places = np.array([channels[name]["loc"] for name in names]).reshape(-1, 12)
    is_meg = np.array([channels[name]["kind"] == FIFF.FIFFV_MEG_CH for name in names], bool)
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


def fit_sphere(points: Floats, weights: Floats | None = None) -> tuple[Floats, float]:
    """Return the centre and radius of the sphere nearest to these points."""
    roots = np.ones(len(points)) if weights is None else np.sqrt(weights / weights.max())
    terms = np.column_stack([2 * points, np.ones(len(points))]) * roots[:, None]
    centre = np.linalg.lstsq(terms, np.sum(points**2, axis=1) * roots)[0][:3]
    return centre, float(np.linalg.norm(points - centre, axis=1).mean())
