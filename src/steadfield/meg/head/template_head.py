"""The surfaces of fsaverage, the average head that MNE ships, and their fit to a subject's.

Its frame is MNI305, in metres.
"""

from functools import cache
from importlib.resources import files

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import Transform, apply_trans
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from ..._types import Floats, Ints
from ...exceptions import InputError
from .conductors import head_to_mri
from .montages import matched
from .sensors import HEAD_CENTRE, head_points, sensor_geometry, sensor_names

NAME = "fsaverage"
CONDUCTIVITIES = 0.3, 0.006, 0.3  # S/m of brain, skull and scalp: MNE's defaults
_FOLDER = files("mne") / "data" / "fsaverage"
_IDS = FIFF.FIFFV_BEM_SURF_ID_BRAIN, FIFF.FIFFV_BEM_SURF_ID_SKULL, FIFF.FIFFV_BEM_SURF_ID_HEAD
_THICKEST_SKULL = 0.007  # metres; elsewhere it is half of the way to the scalp
_FEWEST_POINTS = 10
# What the fit assumes: standard deviations in metres, radians and logarithms.
_SCALP_ERROR, _ELECTRODE_ERROR = 0.003, 0.012
# Where the ear points of four real digitisations fall; the average head's own lie wider and higher.
_EAR = np.array([0.076, -0.023, -0.046])
_FIDUCIAL_ERRORS = 0.015, 0.002, 0.015  # the nasion is exact; laboratories differ on the ears
_INDEPENDENT_POINTS = 40  # a scalp's misfit is smooth, so more points say no more
_WARP_ANGLE, _MOST_WARP = 0.5, 0.008  # radians over which a scalp's misfit is alike; metres
_SHIFT, _TURN, _SIZE, _SHAPE = 0.03, 0.15, 0.15, 0.05


def template_trans() -> Transform:
    """Return the head-to-MRI transform of fsaverage."""
    return mne.read_trans(str(_FOLDER / "fsaverage-trans.fif"), verbose="error")


@cache
def shipped_surface(name: str) -> dict:
    """Return ``"head"`` or ``"inner_skull-bem"``; the mesh is shared, so do not change it."""
    return mne.read_bem_surfaces(str(_FOLDER / f"fsaverage-{name}.fif"), verbose="error")[0]


def template_surfaces(
    layers: int, vertices: int = 642, to_head: Floats | None = None
) -> list[dict]:
    """Return one or three BEM surfaces, scalp first, moved by a 4 x 4 matrix if one is given."""
    if vertices not in (162, 642, 2562):
        raise InputError(f"vertices must be 162, 642 or 2562, not {vertices!r}.")
    # The shipped mesh is a subdivided icosahedron whose first vertices are the coarser meshes.
    inner = shipped_surface("inner_skull-bem")["rr"][:vertices]
    directions = _unit(inner - inner.mean(axis=0))
    triangles = ConvexHull(directions).simplices
    inward = np.linalg.det(directions[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    shells = [inner]
    if layers == 3:  # the outer skull is not shipped
        depth = _distance_to_scalp(inner, directions)[:, None]
        shells += [inner + directions * t for t in (np.minimum(depth / 2, _THICKEST_SKULL), depth)]
    surfaces = [
        {
            "id": kind,
            "sigma": sigma,
            "coord_frame": FIFF.FIFFV_COORD_MRI,
            "rr": points if to_head is None else apply_trans(to_head, points),
            "np": vertices,
            "tris": triangles,
            "ntri": len(triangles),
        }
        for points, kind, sigma in zip(shells, _IDS, CONDUCTIVITIES, strict=False)
    ]
    return surfaces[::-1]


def fit_template(info: mne.Info) -> tuple[Floats, str] | None:
    """Return the head-to-MNI matrix and what it was fitted to; None if the header has nothing."""
    start = head_to_mri(template_trans())
    scalp = shipped_surface("head")
    return fit_scalp(info, scalp["rr"], scalp["tris"], start, np.eye(4), may_scale=True)


def fit_scalp(
    info: mne.Info,
    vertices: Floats,
    triangles: Ints,
    start: Floats,
    from_mni: Floats,
    may_scale: bool,
) -> tuple[Floats, str] | None:
    """Fit the head frame to a scalp: a shift, a turn and perhaps a scale along each axis.

    ``start`` is the 4 x 4 first guess, and ``from_mni`` takes fsaverage's landmarks to the scalp.
    """
    shape, landmarks, targets, errors, used = _evidence(info)
    if not used:
        return None
    from scipy.optimize import least_squares  # slow to load

    targets, tree = apply_trans(from_mni, targets), KDTree(vertices)
    normals = _vertex_normals(vertices, triangles)
    weight = np.sqrt(min(_INDEPENDENT_POINTS / max(len(shape), 1), 1))

    def matrix(unknowns: Floats) -> Floats:
        shift, turn, size, aspect = np.split(unknowns, [3, 6, 7])
        scales = np.exp(may_scale * (_SIZE * size + _SHAPE * aspect))
        change = np.eye(4)
        change[:3, :3] = Rotation.from_rotvec(_TURN * turn).as_matrix() * scales
        change[:3, 3] = HEAD_CENTRE - change[:3, :3] @ HEAD_CENTRE + _SHIFT * shift
        return start @ change

    def residuals(unknowns: Floats, nearest: Ints) -> Floats:
        moved = matrix(unknowns)
        off = np.sum((apply_trans(moved, shape) - vertices[nearest]) * normals[nearest], axis=1)
        # Hair, a slipped stylus and the nose give outliers, whose pull is bounded.
        off = off / _SCALP_ERROR / (1 + (off / (2 * _SCALP_ERROR)) ** 2) ** 0.25
        misses = (apply_trans(moved, landmarks) - targets) / errors[:, None]
        return np.concatenate([weight * off, misses.ravel(), unknowns])

    unknowns = np.zeros(10)
    for _ in range(12 if len(shape) else 1):
        nearest = tree.query(apply_trans(matrix(unknowns), shape))[1]
        unknowns = least_squares(residuals, unknowns, args=(nearest,), method="lm", xtol=1e-5).x
    return matrix(unknowns), " and ".join(used)


def scalp_points(info: mne.Info) -> Floats:
    """Return the digitised head shape and the electrodes, without the face."""
    return _evidence(info)[0]


def warped(surfaces: list[dict], scalp: dict, points: Floats) -> list[dict]:
    """Move surfaces in or out by what an affine fit leaves between the scalp and its points.

    The misfit is smoothed as a Gaussian process over directions, so it fades where none is known.
    """
    if not len(points):
        return surfaces
    points, centre = points[:: len(points) // 500 + 1], surfaces[-1]["rr"].mean(axis=0)
    nearest = KDTree(scalp["rr"]).query(points)[1]
    normals = _vertex_normals(scalp["rr"], scalp["tris"])[nearest]
    heights = np.sum((points - scalp["rr"][nearest]) * normals, axis=1)
    known = _unit(points - centre)

    def alike(directions: Floats) -> Floats:
        return np.exp((directions @ known.T - 1) / _WARP_ANGLE**2)

    noise = max(len(points) / _INDEPENDENT_POINTS / 5, 0.5) * np.eye(len(points))
    weights = np.linalg.solve(alike(known) + noise, heights.clip(-_MOST_WARP, _MOST_WARP))
    moved = []
    for surface in surfaces:
        outward = _unit(surface["rr"] - centre)
        moved.append(
            surface | {"rr": surface["rr"] + outward * (alike(outward) @ weights)[:, None]}
        )
    return moved


def _evidence(info: mne.Info) -> tuple[Floats, Floats, Floats, Floats, list[str]]:
    """Points on the scalp; landmarks with their places on fsaverage and errors; their names."""
    names = sensor_names(info, "eeg", sorted(info.ch_names))
    electrodes = dict(zip(names, sensor_geometry(info, names)[0], strict=True))
    electrodes = {name: place for name, place in electrodes.items() if _on_a_head(place)}
    parts = {
        "head shape": np.array([*filter(_on_a_head, head_points(info, "shape"))]).reshape(-1, 3),
        "electrodes": np.array([*electrodes.values()]).reshape(-1, 3),
    }
    parts = {name: points for name, points in parts.items() if len(points) >= _FEWEST_POINTS}
    shape = np.vstack([np.empty((0, 3)), *parts.values()])
    shape = shape[(shape[:, 2] > 0.02) | (shape[:, 1] < 0.05)]  # the template's face is a blur
    standard = mne.channels.make_standard_montage("fsaverage_1005").get_positions()
    known = matched(list(electrodes), list(standard["ch_pos"]))
    known = known if len(known) > max(len(electrodes) / 2, 4) else {}
    landmarks = [electrodes[name] for name in known]
    targets = [standard["ch_pos"][name] for name in known.values()]
    errors = [_ELECTRODE_ERROR * np.sqrt(max(len(known) / 5, 1))] * len(known)
    used = list(parts) or ["electrodes"] * bool(known)
    fiducials = head_points(info, "fiducials")
    if len(fiducials) == 3 and all(map(_on_a_head, fiducials)):
        landmarks += list(fiducials)
        targets += [_EAR * [-1, 1, 1], standard["nasion"], _EAR]
        errors += _FIDUCIAL_ERRORS
        used = used or ["fiducials"]
    return (
        shape,
        np.reshape(landmarks, (-1, 3)),
        np.reshape(targets, (-1, 3)),
        np.array(errors),
        used,
    )


def _on_a_head(point: Floats) -> bool:
    return bool(point.any() and 0.02 < np.linalg.norm(point - HEAD_CENTRE) < 0.2)


def _distance_to_scalp(origins: Floats, directions: Floats) -> Floats:
    """Along each ray, to the scalp's convex hull; under the skull it stops short of the neck."""
    scalp = shipped_surface("head")["rr"]
    vault = scalp[(scalp[:, 2] > -0.085) & ((scalp[:, 1] < 0.06) | (scalp[:, 2] > -0.02))]
    planes = ConvexHull(vault).equations
    speeds = directions @ planes[:, :3].T
    gaps = -(origins @ planes[:, :3].T + planes[:, 3])
    return np.min(gaps / speeds.clip(1e-9), axis=1).clip(0.008)


def _vertex_normals(vertices: Floats, triangles: Ints) -> Floats:
    corners, normals = vertices[triangles], np.zeros_like(vertices)
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    np.add.at(normals, triangles, areas[:, None])
    return _unit(normals)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-300)
