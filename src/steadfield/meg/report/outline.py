"""Silhouettes of a template head, to stand in for the subject's."""

from functools import cache

import numpy as np
from mne.transforms import apply_trans
from scipy import ndimage

from ..._types import Floats
from ..head.sensors import head_points, sensor_geometry
from ..head.template_head import shipped_surface, template_trans
from ..result import Result

SCALP, SKULL = "head", "inner_skull-bem"
_FIDUCIAL_SPAN = 0.093  # the template's mean distance of ears and nasion from the origin
_CENTRE = np.array([0, 0.015, 0.045])
_NECK = -75  # mm; the rest would only distort the outline
_ANGLES = np.linspace(-np.pi, np.pi, 240, endpoint=False)


def head_scale(result: Result) -> float | None:
    """Return the subject's size relative to the template; None if their frames disagree."""
    fiducials = head_points(result.measured.info, "fiducials")
    width = np.linalg.norm(fiducials, axis=1).mean() / _FIDUCIAL_SPAN if len(fiducials) == 3 else 1
    # Ears and nose say little of a head's height, so the skull also rises to the sources' top.
    height = 1000 * result.problem.sources.positions[:, 2].max() / _points(SKULL)[:, 2].max()
    scale = float(np.clip(max(width, height), 0.5, 1.2))
    sensors = sensor_geometry(result.problem.forward["info"], result.measured.ch_names)[0]
    reach = np.linalg.norm(sensors / scale - _CENTRE, axis=1)
    return None if reach.min() < 0.055 else scale


def head_centre(result: Result) -> Floats:
    scale = head_scale(result)
    return result.problem.sources.positions.mean(axis=0) if scale is None else scale * _CENTRE


def silhouette(result: Result, surface: str, axes: tuple[int, int]) -> Floats:
    """Return the outline, in mm along two head axes, of ``SCALP`` or ``SKULL``."""
    placement = np.diag([*[head_scale(result) or 1.0] * 3, 1])
    if result.anatomy is not None:
        placement = np.linalg.inv(result.anatomy.to_mni) @ template_trans()["trans"]
    points, skull = (
        1000 * apply_trans(placement, _points(s) / 1000)[:, axes] for s in (surface, SKULL)
    )
    centre = skull.mean(axis=0)
    offsets = (points - centre) @ (1, 1j)
    sectors = np.round((np.angle(offsets) + np.pi) / (2 * np.pi) * len(_ANGLES)).astype(int)
    radii = np.zeros(len(_ANGLES))
    np.maximum.at(radii, sectors % len(_ANGLES), np.abs(offsets))
    # Closing fills the sectors that have no vertex on the rim.
    radii = ndimage.gaussian_filter1d(ndimage.grey_closing(radii, 5, mode="wrap"), 1.2, mode="wrap")
    return centre + radii[:, None] * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@cache
def _points(surface: str) -> Floats:
    mesh = shipped_surface(surface)
    points = mesh["rr"]
    if surface == SCALP:  # too coarse for a smooth rim without points along its edges
        first, second = points[mesh["tris"]], points[np.roll(mesh["tris"], 1, axis=1)]
        points = np.linspace(first, second, 4, endpoint=False).reshape(-1, 3)
    points = 1000 * apply_trans(np.linalg.inv(template_trans()["trans"]), points)
    return points[points[:, 2] > _NECK]
