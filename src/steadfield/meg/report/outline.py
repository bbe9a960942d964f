"""Silhouettes of a template head, to stand in for the subject's."""

from functools import cache
from importlib.resources import files

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans
from scipy import ndimage

from ..._types import Floats
from ..heads import template_trans
from ..sensors import sensor_positions

_TEMPLATE = files("mne") / "data" / "fsaverage"
_FIDUCIAL_SPAN = 0.0828  # the template's mean distance of ears and nasion from the origin
_NECK = -45  # mm; nothing below is drawn
_ANGLES = np.linspace(-np.pi, np.pi, 240, endpoint=False)


def head_scale(info: mne.Info) -> float | None:
    """Return the subject's size relative to the template; None if their frames disagree."""
    fiducials = [p["r"] for p in info["dig"] or () if p["kind"] == FIFF.FIFFV_POINT_CARDINAL]
    scale = 1.0
    if len(fiducials) == 3:
        scale = float(np.clip(np.linalg.norm(fiducials, axis=1).mean() / _FIDUCIAL_SPAN, 0.5, 1.2))
    sensors = sensor_positions(info, range(info["nchan"]))
    reach = np.linalg.norm(sensors / scale - (0, 0.015, 0.045), axis=1)
    return None if reach.min() < 0.055 else scale


@cache
def silhouette(surface: str, axes: tuple[int, int]) -> Floats:
    """Return the outline, in mm along two head axes, of the "head" or the "inner_skull-bem"."""
    points = _points(surface)[:, axes]
    centre = _points("inner_skull-bem")[:, axes].mean(axis=0)
    offsets = (points - centre) @ (1, 1j)
    sectors = np.round((np.angle(offsets) + np.pi) / (2 * np.pi) * len(_ANGLES)).astype(int)
    radii = np.zeros(len(_ANGLES))
    np.maximum.at(radii, sectors % len(_ANGLES), np.abs(offsets))
    # Closing fills the sectors that have no vertex on the rim.
    radii = ndimage.gaussian_filter1d(ndimage.grey_closing(radii, 5, mode="wrap"), 1.2, mode="wrap")
    return centre + radii[:, None] * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@cache
def _points(surface: str) -> Floats:
    mesh = mne.read_bem_surfaces(str(_TEMPLATE / f"fsaverage-{surface}.fif"), verbose="error")[0]
    points = mesh["rr"]
    if surface == "head":  # too coarse for a smooth rim without points along its edges
        first, second = points[mesh["tris"]], points[np.roll(mesh["tris"], 1, axis=1)]
        points = np.linspace(first, second, 4, endpoint=False).reshape(-1, 3)
    points = 1000 * apply_trans(np.linalg.inv(template_trans()["trans"]), points)
    return points[points[:, 2] > _NECK - 30]
