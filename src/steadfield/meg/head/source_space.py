"""The candidate locations of a forward model, and source estimates on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from scipy.spatial import KDTree

from ..._types import Bools, Floats, Ints
from ...exceptions import InputError

_ESTIMATES = {
    "surface": (mne.SourceEstimate, mne.VectorSourceEstimate),
    "mixed": (mne.MixedSourceEstimate, mne.MixedVectorSourceEstimate),
    "volume": (mne.VolSourceEstimate, mne.VolVectorSourceEstimate),
    "discrete": (mne.VolSourceEstimate, mne.VolVectorSourceEstimate),
}


@dataclass(frozen=True, eq=False)
class SourceSpace:
    """Locations in the head frame, and the directions in which their moments are measured."""

    src: mne.SourceSpaces
    positions: Floats  # (locations, 3), metres
    normals: Floats  # (locations, 3); meaningful on a surface
    on_surface: Bools  # (locations,)
    orientations: Floats  # (locations, 1 or 3, 3), orthonormal rows
    orientation_scale: Floats  # (locations, 1 or 3), prior standard deviations

    @property
    def n_orient(self) -> int:
        return self.orientations.shape[1]

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.positions)

    @cached_property
    def spacing(self) -> float:
        """The typical distance between neighbouring locations, in metres."""
        if len(self.positions) == 1:
            return 0.008
        sample = self.positions[:: max(len(self.positions) // 500, 1)]
        return float(np.median(self.tree.query(sample, k=2)[0][:, 1]))

    def estimate(self, locations: Ints, values: Floats, tmin: float, tstep: float) -> Any:
        """Return the matching MNE class for ascending ``locations``; 3-D values give vectors."""
        subject = self.src[0].get("subject_his_id")
        # MNE draws, morphs and exports a volume only if it has every location.
        shown = np.concatenate([np.full(len(s["vertno"]), s["type"] == "vol") for s in self.src])
        shown[locations] = True
        if shown.sum() > len(locations):
            whole = np.zeros((shown.sum(), *values.shape[1:]))
            whole[np.cumsum(shown)[locations] - 1] = values
            locations, values = np.flatnonzero(shown), whole
        ends = np.cumsum([len(space["vertno"]) for space in self.src])
        numbers = np.concatenate([space["vertno"] for space in self.src])[locations]
        vertices = np.split(numbers, np.searchsorted(locations, ends[:-1]))
        return _ESTIMATES[self.src.kind][values.ndim == 3](values, vertices, tmin, tstep, subject)


def unpack_forward(
    forward: mne.Forward, names: list[str], loose: float
) -> tuple[SourceSpace, Floats]:
    """Return the source space and the lead field (channels, locations x orientations).

    ``loose`` is the prior variance along a surface, relative to that across it; volume locations
    are always free. The forward's gain is read as it stands, so edits to it are kept.
    """
    if forward["coord_frame"] != FIFF.FIFFV_COORD_HEAD:
        raise InputError("The forward model is in MRI coordinates; compute it in the head frame.")
    src, count = forward["src"], forward["nsource"]
    rows = {name: row for row, name in enumerate(forward["sol"]["row_names"])}
    lead_field = np.asarray(forward["sol"]["data"][[rows[name] for name in names]], float, "C")
    given = np.asarray(forward["source_nn"], float).reshape(count, -1, 3)
    on_surface = np.concatenate([np.full(len(s["vertno"]), s["type"] == "surf") for s in src])
    fixed = given.shape[1] == 1
    normals = given[:, -1] if fixed or forward["surf_ori"] else _normals(src)
    orientations, scale = given, np.ones(given.shape[:2])
    if not fixed:
        orientations = np.tile(np.eye(3), (count, 1, 1))
        if loose < 1:
            orientations[on_surface] = _frames(normals[on_surface])
            scale[on_surface, :2] = np.sqrt(loose)
        if loose == 0 and on_surface.all():
            orientations, scale = orientations[:, 2:], scale[:, 2:]
        if not np.array_equal(given, orientations):
            blocks = lead_field.reshape(len(names), count, 3).transpose(1, 0, 2)
            turned = blocks @ (given @ orientations.transpose(0, 2, 1))
            lead_field = turned.transpose(1, 0, 2).reshape(len(names), -1)
    positions = np.asarray(forward["source_rr"], float)
    return SourceSpace(src, positions, normals, on_surface, orientations, scale), lead_field


def _normals(src: mne.SourceSpaces) -> Floats:
    """The normals that ``convert_forward_solution`` would use: patch means where there are any."""
    normals = []
    for space in src:
        if space.get("patch_inds") is None:
            normals.append(space["nn"][space["vertno"]])
        else:
            patches = [space["pinfo"][patch] for patch in space["patch_inds"]]
            sums = np.array([space["nn"][patch].sum(axis=0) for patch in patches])
            normals.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
    return np.concatenate(normals).astype(float)


def _frames(normals: Floats) -> Floats:
    """Two tangents and the normal, as rows."""
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([first, np.cross(normals, first), normals], axis=1)
