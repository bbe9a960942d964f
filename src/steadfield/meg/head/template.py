"""Sensor arrays around the template head, for simulations that need no download."""

from functools import cache

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from mne.transforms import Transform, apply_trans
from scipy.spatial import KDTree

from ..._checks import as_choice
from ..._types import Floats
from .bem import solve_bem
from .conductors import mri_to_head
from .sensors import spiral
from .template_head import shipped_surface, template_surfaces, template_trans

# Device-to-head shifts, in metres, that seat the template head in each helmet.
_HELMETS = {"ctf275": ("ctf275", (0, 0.016, 0.060)), "neuromag306": ("neuromag", (0, 0, 0.056))}
_OPM_SITES, _OPM_STANDOFF = 64, 0.008


@cache
def template_bem(vertices: int = 642) -> ConductorModel:
    """Return the single-shell BEM of fsaverage, with 162, 642 or 2562 vertices.

    The model is shared between callers: copy it before changing it.
    """
    return solve_bem(template_surfaces(1, vertices))


def sensor_info(system: str = "ctf275", sfreq: float = 1000.0) -> mne.Info:
    """Return a sensor array placed on the template head.

    ``system`` is ``"ctf275"``, ``"neuromag306"`` or ``"opm"``: 64 two-axis magnetometers, 8 mm
    above the scalp.
    """
    system = as_choice(system, "system", [*_HELMETS, "opm"])
    device_to_head = np.eye(4)
    if system == "opm":
        channels = _opm_channels()
    else:
        name, device_to_head[:3, 3] = _HELMETS[system]
        channels = mne.channels.read_meg_canonical_info(name, verbose="error")["chs"]
    info = mne.create_info([channel["ch_name"] for channel in channels], sfreq, "mag")
    for target, channel in zip(info["chs"], channels, strict=True):
        target.update({key: channel[key] for key in ("loc", "coil_type", "unit")})
    info["dev_head_t"] = Transform("meg", "head", device_to_head)
    return info


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _opm_channels() -> list[dict]:
    to_head = mri_to_head(template_trans())
    centre = np.array([0.0, 0.015, 0.045])
    scalp = apply_trans(to_head, shipped_surface("head")["rr"]) - centre
    directions = spiral(_OPM_SITES, lowest=-0.2)
    radii = np.linalg.norm(scalp[KDTree(_unit(scalp)).query(directions)[1]], axis=1)
    channels = []
    for number, (normal, radius) in enumerate(zip(directions, radii, strict=True), 1):
        east = _unit(np.cross([0.0, 0.0, 1.0], normal))
        north = np.cross(normal, east)
        position = centre + (radius + _OPM_STANDOFF) * normal
        for axis, frame in (("Z", (east, north, normal)), ("Y", (normal, east, north))):
            channels.append(
                {
                    "ch_name": f"OPM{number:02}-{axis}",
                    "loc": np.concatenate([position, *frame]),
                    "coil_type": FIFF.FIFFV_COIL_QUSPIN_ZFOPM_MAG2,
                    "unit": FIFF.FIFF_UNIT_T,
                }
            )
    return channels
