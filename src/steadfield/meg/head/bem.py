"""The boundary-element model that MNE uses, computed several times as fast.

It is linear collocation, with the isolated-skull approach for three layers (Hämäläinen and Sarvas
1989). Large matrices are in single precision, as in MNE's files.
"""

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from scipy import linalg
from scipy.spatial import KDTree

from ..._kernels.boundary import add_solid_angles, free_potentials
from ..._types import Floats
from ...exceptions import InputError

_POINTS_AT_ONCE = 128  # so that a triangle's work stays in the cache
_ISOLATED = 0.1  # a skull that conducts less than this, against the brain, needs that approach
_NEAR_TRIANGLES = 24


def solve_bem(surfaces: list[dict]) -> ConductorModel:
    """Return what ``mne.make_bem_solution`` would, for one or three surfaces, scalp first."""
    if len(surfaces) not in (1, 3):
        raise InputError(f"A BEM has one layer or three, and this has {len(surfaces)}.")
    for surface in surfaces:
        if not np.isclose(_winding(surface, surface["rr"].mean(axis=0)[None]), 1, atol=1e-3):
            raise InputError("A surface of the BEM is not closed around its centre; remake it.")
    inside = np.array([surface["sigma"] for surface in surfaces])
    outside = np.r_[0, inside[:-1]]
    sizes = [len(surface["rr"]) for surface in surfaces]
    angles = np.block([[_coupling(seen, each) for seen in surfaces] for each in surfaces])
    ratios = (inside - outside) / (inside + outside)[:, None]
    solution = _deflated_inverse(angles * np.repeat(np.repeat(ratios, sizes, 0), sizes, 1))
    if len(surfaces) == 3 and (skull := inside[1] / inside[2]) <= _ISOLATED:
        brain = slice(-sizes[2], None)
        isolated = _deflated_inverse(angles[brain, brain])
        solution[:, brain] -= 2 * solution[:, brain] @ isolated
        solution[brain, brain] += (1 + skull) / skull * isolated
        solution *= skull
    return ConductorModel(
        is_sphere=False,
        surfs=[
            mne.surface.complete_surface_info(each, False, verbose="error") for each in surfaces
        ],
        sigma=inside,
        source_mult=2 / (inside + outside),
        field_mult=inside - outside,
        gamma=ratios,
        nsol=len(solution),
        solution=solution,
        bem_method=FIFF.FIFFV_BEM_APPROX_LINEAR,
        solver="mne",
    )


def encloses(surface: dict, points: Floats) -> np.ndarray:
    pieces = np.array_split(points, len(points) // (8 * _POINTS_AT_ONCE) + 1)
    return np.concatenate([_winding(surface, piece) > 0.5 for piece in pieces])


class Readout:
    """Channels that each read a weighted sum (channels, vertices) of the potentials."""

    def __init__(self, bem: ConductorModel, weights: Floats, sources: int) -> None:
        solution, (vertices, sizes) = bem["solution"], _vertices(bem)
        self._points = np.vstack([vertices.T, np.repeat(bem["source_mult"], sizes)]).copy()
        self._factors = [solution.T, weights.T.astype(solution.dtype)]
        if 3 * sources > len(weights):
            self._factors = [(solution.T @ self._factors[1]).astype(np.float32)]

    def of(self, sources: Floats) -> np.ndarray:
        """What they read (sources, 3, channels) of unit dipoles."""
        potentials = np.empty((len(sources), 3, self._points.shape[1]), np.float32)
        free_potentials(np.array(sources, float, order="C"), self._points, potentials)
        values = np.linalg.multi_dot([potentials.reshape(3 * len(sources), -1), *self._factors])
        return values.reshape(len(sources), 3, -1)


def secondary_dipoles(bem: ConductorModel) -> tuple[Floats, Floats]:
    """The vertices, and at each the moment that gives the magnetic field of a unit potential."""
    moments = []
    for surface, step in zip(bem["surfs"], bem["field_mult"], strict=True):
        normals, sums = _frames(surface)[:, 3], np.zeros((len(surface["rr"]), 3))
        np.add.at(sums, surface["tris"], (normals[:, :3] * normals[:, 3:])[:, None] / 6)
        moments.append(-step * sums)
    return _vertices(bem)[0], np.vstack(moments)


def scalp_readout(bem: ConductorModel, points: Floats) -> Floats:
    """The weights (points, vertices) that give the potential at the nearest place on the scalp."""
    scalp, rows = bem["surfs"][0], np.arange(len(points))
    corners = scalp["rr"][scalp["tris"]]
    near = KDTree(corners.mean(axis=1)).query(points, min(_NEAR_TRIANGLES, len(corners)))[1]
    offsets = corners[near] - points[:, None, None]
    # The nearest place is the foot on a triangle's plane, or else it lies on an edge.
    after, sides = np.roll(offsets, -1, 2), np.roll(offsets, -1, 2) - offsets
    areas = np.cross(after, np.roll(offsets, -2, 2))
    foot = np.einsum("ptcx,ptx->ptc", areas, areas.sum(axis=2)).clip(0)
    along = (-np.sum(offsets * sides, axis=3) / np.sum(sides**2, axis=3)).clip(0, 1)[..., None]
    on_edges = (1 - along) * np.eye(3) + along * np.roll(np.eye(3), 1, 1)
    weights = np.concatenate([(foot / foot.sum(axis=2, keepdims=True))[:, :, None], on_edges], 2)
    gaps = np.linalg.norm(weights @ offsets, axis=3).reshape(len(points), -1)
    triangle, kind = np.divmod(gaps.argmin(axis=1), 4)
    readout = np.zeros((len(points), len(bem["solution"])))
    readout[rows[:, None], scalp["tris"][near[rows, triangle]]] = weights[rows, triangle, kind]
    return readout


def _vertices(bem: ConductorModel) -> tuple[Floats, list[int]]:
    parts = [surface["rr"] for surface in bem["surfs"]]
    return np.vstack(parts).astype(float), [len(part) for part in parts]


def _frames(surface: dict) -> Floats:
    corners = surface["rr"].astype(float)[surface["tris"]]
    sides = np.roll(corners, -2, 1) - np.roll(corners, -1, 1)
    normals = np.cross(sides[:, 0], sides[:, 1])[:, None]
    areas = np.linalg.norm(normals, axis=2, keepdims=True)
    vectors = np.concatenate([np.cross(sides, normals / areas), normals], axis=1)
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.concatenate([vectors / lengths, lengths], axis=2)


def _solid_angles(surface: dict, points: Floats) -> np.ndarray:
    """Of each vertex's hat function, from each point: (points, vertices)."""
    vertices = np.array(surface["rr"], float, order="C")
    mesh = vertices, np.array(surface["tris"], np.int64, order="C"), _frames(surface)
    angles = np.empty((len(points), len(vertices)), np.float32)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        part = np.array(points[start : start + _POINTS_AT_ONCE].T, float, order="C")
        sums = np.zeros((len(vertices), part.shape[1]))
        add_solid_angles(part, *mesh, sums)
        angles[start : start + _POINTS_AT_ONCE] = sums.T
    return angles


def _winding(surface: dict, points: Floats) -> Floats:
    return _solid_angles(surface, points).sum(axis=1, dtype=float) / (4 * np.pi)


def _coupling(seen: dict, surface: dict) -> np.ndarray:
    """The solid angles of ``seen`` from the vertices of ``surface``, over two pi."""
    angles = _solid_angles(seen, surface["rr"])
    if seen is surface:
        # A smooth surface fills half of the view. What flat triangles miss of that goes half to
        # the vertex, and half to its neighbours.
        missing, triangles = 2 * np.pi - angles.sum(axis=1, dtype=float), surface["tris"]
        shares = (missing / (4 * np.bincount(triangles.ravel())))[triangles]
        for turn in (1, 2):
            np.add.at(angles, (triangles, np.roll(triangles, turn, 1)), shares)
        np.fill_diagonal(angles, missing / 2)
    angles /= 2 * np.pi
    return angles


def _deflated_inverse(coupling: np.ndarray) -> np.ndarray:
    """A potential has no zero of its own, so a constant is added to make the system regular."""
    system = np.subtract(1 / len(coupling), coupling, dtype=np.float32)
    system.flat[:: len(system) + 1] += 1
    return linalg.inv(system.T, overwrite_a=True, check_finite=False).T
