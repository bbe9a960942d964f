"""Fields of dipoles in a sphere or a BEM, as MNE computes them."""

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from mne.transforms import Transform, apply_trans

from ..._checks import as_number
from ..._types import Floats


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
    in_mri = positions if trans is None else apply_trans(head_to_mri(trans), positions)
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


def head_to_mri(trans: Transform) -> Floats:
    matrix = trans["trans"]
    return matrix if trans["from"] == FIFF.FIFFV_COORD_HEAD else np.linalg.inv(matrix)
