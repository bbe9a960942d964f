"""A template head, sensor arrays around it, and forward models, all without a download."""

from functools import cache
from importlib.resources import files

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from mne.transforms import Transform, apply_trans
from scipy.spatial import ConvexHull, KDTree

from .._checks import as_choice, as_number
from .._types import Floats
from ..exceptions import InputError

_FSAVERAGE = files("mne") / "data" / "fsaverage"
# Device-to-head shifts, in metres, that seat the template head in each helmet.
_HELMETS = {"ctf275": ("ctf275", (0, 0.016, 0.060)), "neuromag306": ("neuromag", (0, 0, 0.056))}
_OPM_SITES, _OPM_STANDOFF = 64, 0.008


def template_trans() -> Transform:
    """Return the head-to-MRI transform of fsaverage."""
    return mne.read_trans(str(_FSAVERAGE / "fsaverage-trans.fif"), verbose="error")


@cache
def template_bem(vertices: int = 642) -> ConductorModel:
    """Return the single-shell BEM of fsaverage, with 162, 642 or 2562 vertices.

    The model is shared between callers: copy it before changing it.
    """
    if vertices not in (162, 642, 2562):
        raise InputError(f"vertices must be 162, 642 or 2562, not {vertices!r}.")
    # The shipped mesh is a subdivided icosahedron whose first vertices are the coarser meshes.
    points = _surface("fsaverage-inner_skull-bem.fif")["rr"][:vertices]
    directions = _unit(points - points.mean(axis=0))
    triangles = ConvexHull(directions).simplices
    inward = np.linalg.det(directions[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    surface = {
        "id": FIFF.FIFFV_BEM_SURF_ID_BRAIN,
        "sigma": 0.3,
        "coord_frame": FIFF.FIFFV_COORD_MRI,
        "rr": points,
        "np": vertices,
        "tris": triangles,
        "ntri": len(triangles),
    }
    return mne.make_bem_solution([surface], verbose="error")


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


def volume_forward(
    info: mne.Info, bem: ConductorModel, trans: Transform | None = None, spacing_mm: float = 8.0
) -> mne.Forward:
    """Return the forward model of a grid that fills a BEM or a sphere (90 mm if it has no size)."""
    spacing_mm = as_number(spacing_mm, "spacing_mm", 2, 50)
    if bem["is_sphere"]:
        radius = bem["layers"][0]["rad"] if bem["layers"] else 0.09
        # A sphere is in head coordinates, and so is a grid inside it.
        bounds, trans = {"sphere": (*bem["r0"], radius)}, None
    else:
        bounds = {"bem": bem}
    grid = mne.setup_volume_source_space(pos=spacing_mm, **bounds, verbose="error")
    return mne.make_forward_solution(info, trans, grid, bem, verbose="error")


def point_fields(
    info: mne.Info, bem: ConductorModel, trans: Transform | None, positions: Floats
) -> Floats:
    """Return the fields (MEG and EEG channels, positions, 3) of unit dipoles in the head frame.

    A position outside the conductor gives NaN. Channels are in the order of ``info``.
    """
    trans = None if bem["is_sphere"] else trans
    in_mri = positions if trans is None else apply_trans(_head_to_mri(trans), positions)
    # MNE refuses a source space with no point inside, so one that surely is goes last.
    inner = bem["r0"] + 0.001 if bem["is_sphere"] else bem["surfs"][-1]["rr"].mean(axis=0)
    in_mri = np.vstack([in_mri, inner])
    normals = np.tile([0.0, 0.0, 1.0], (len(in_mri), 1))
    points = mne.setup_volume_source_space(pos={"rr": in_mri, "nn": normals}, verbose="error")
    forward = mne.make_forward_solution(
        info, trans, points, bem, on_inside="ignore", verbose="error"
    )
    rows = {name: row for row, name in enumerate(forward.ch_names)}
    order = [rows[name] for name in info.ch_names if name in rows]
    fields = np.full((len(order), len(in_mri), 3), np.nan)
    fields[:, forward["src"][0]["vertno"]] = forward["sol"]["data"][order].reshape(
        len(order), -1, 3
    )
    return fields[:, :-1]


def spiral(count: int, lowest: float = -1.0) -> Floats:
    """Return unit vectors spread evenly over the sphere above the height ``lowest``."""
    index = np.arange(count) + 0.5
    height, turn = 1 - (1 - lowest) * index / count, index * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])


def _head_to_mri(trans: Transform) -> Floats:
    matrix = trans["trans"]
    return matrix if trans["from"] == FIFF.FIFFV_COORD_HEAD else np.linalg.inv(matrix)


def _surface(name: str) -> dict:
    return mne.read_bem_surfaces(str(_FSAVERAGE / name), verbose="error")[0]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _opm_channels() -> list[dict]:
    to_head = np.linalg.inv(_head_to_mri(template_trans()))
    centre = np.array([0.0, 0.015, 0.045])
    scalp = apply_trans(to_head, _surface("fsaverage-head.fif")["rr"]) - centre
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
