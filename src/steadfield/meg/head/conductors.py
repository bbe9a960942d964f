"""Fields of dipoles in a sphere or a BEM, as MNE computes them."""

import tempfile
from pathlib import Path

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from mne.transforms import Transform, apply_trans
from scipy.spatial import ConvexHull

from ..._checks import as_number
from ..._types import Floats

# FreeSurfer's 256 mm cube about the origin, in voxels of 4 mm.
_CONFORMED = np.array([[-4.0, 0, 0, 128], [0, 0, 4, -128], [0, -4, 0, 128], [0, 0, 0, 1]])


def volume_forward(
    info: mne.Info, bem: ConductorModel, trans: Transform | None = None, spacing_mm: float = 8.0
) -> mne.Forward:
    """Return the forward model of a grid that fills a BEM or a sphere (90 mm if it has no size)."""
    # A sphere is in head coordinates, and so is a grid inside it.
    trans, inside = (None, bem) if bem["is_sphere"] else (trans, bem["surfs"][-1])
    return mne.make_forward_solution(
        info, trans, volume_grid(inside, spacing_mm), bem, verbose="error"
    )


def volume_grid(
    inside: dict, spacing_mm: float, mri: Path | None = None, subject: str | None = None
) -> mne.SourceSpaces:
    """Return a grid in a sphere or an inner skull, tied to an MRI so that to MNE it is a volume.

    Without one, a coarse blank stands in.
    """
    import nibabel

    bounds: dict
    if inside.get("is_sphere"):
        bounds = {"sphere": (*inside["r0"], _radius(inside))}
    else:
        bounds = {"surface": {"rr": 1000 * inside["rr"], "tris": inside["tris"]}}
    with tempfile.TemporaryDirectory() as folder:
        if mri is None:
            blank = nibabel.MGHImage(np.zeros((64, 64, 64), np.uint8), _CONFORMED)
            nibabel.save(blank, mri := Path(folder, "blank.mgz"))
        grid = mne.setup_volume_source_space(
            subject, _spacing(spacing_mm), mri, **bounds, verbose="error"
        )
    grid[0].update(mri_volume_name=None, mri_file=None)  # a path may name the subject
    return grid


def grid_size(inside: dict, spacing_mm: float) -> int:
    """Return about how many locations :func:`volume_grid` would make, without making them."""
    is_sphere = inside.get("is_sphere")
    volume = 4 / 3 * np.pi * _radius(inside) ** 3 if is_sphere else ConvexHull(inside["rr"]).volume
    # The grid keeps 5 mm from the conductor's edge, which is a fifth of its volume.
    return int(0.8 * volume / (_spacing(spacing_mm) / 1000) ** 3)


def _radius(sphere: dict) -> float:
    return float(sphere["layers"][0]["rad"]) if sphere["layers"] else 0.09


def _spacing(spacing_mm: float) -> float:
    return as_number(spacing_mm, "`spacing_mm`", 2, 50)


def point_fields(
    info: mne.Info, bem: ConductorModel, trans: Transform | None, positions: Floats
) -> Floats:
    """Return the fields (MEG and EEG channels, positions, 3) of unit dipoles in the head frame.

    A position outside the conductor gives NaN. Channels are in the order of ``info``.
    """
    trans = None if bem["is_sphere"] else trans
    in_mri = apply_trans(head_to_mri(trans), positions)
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


def head_to_mri(trans: Transform | None) -> Floats:
    """The matrix, whichever way ``trans`` runs. With none the frames are one, as in MNE."""
    if trans is None:
        return np.eye(4)
    matrix = trans["trans"]
    return matrix if trans["from"] == FIFF.FIFFV_COORD_HEAD else np.linalg.inv(matrix)


def mri_to_head(trans: Transform | None) -> np.ndarray:
    return np.linalg.inv(head_to_mri(trans))
