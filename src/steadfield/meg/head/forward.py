"""Forward models in a sphere or a BEM. They equal MNE's, which does the cases that we do not."""

from collections.abc import Callable

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from mne.transforms import Transform, apply_trans

from ..._types import Floats
from ...exceptions import InputError
from . import bem as boundary
from .coils import Coils, has_own_coils
from .conductors import head_to_mri, mri_to_head, point_fields

_SOURCES_AT_ONCE = 256


def forward_model(
    info: mne.Info, trans: Transform | None, src: mne.SourceSpaces, bem: ConductorModel
) -> mne.Forward:
    """Return what ``mne.make_forward_solution`` would, for the sources inside the conductor."""
    src = in_head_frame(src, trans)
    fields = dipole_fields(info, bem, trans, used_points(src))
    inside = np.isfinite(fields[..., 0]).any(axis=0)
    if not inside.any():
        raise InputError("No source lies inside the conductor; check the transform and the BEM.")
    ends = np.cumsum([space["nuse"] for space in src])
    for space, kept in zip(src, np.split(inside, ends[:-1]), strict=True):
        space["inuse"][space["vertno"][~kept]] = 0
        space.update(vertno=space["vertno"][kept], nuse=int(kept.sum()))
    return as_forward(info, trans, src, fields if inside.all() else fields.compress(inside, axis=1))


def recomputed(forward: mne.Forward, info: mne.Info, bem: ConductorModel) -> mne.Forward:
    """Return the same sources and channels, with the sensors where ``info`` has them."""
    posed = forward_model(
        with_references(info, forward.ch_names), forward["mri_head_t"], forward["src"], bem
    )
    fixed = mne.forward.is_fixed_orient(forward)
    return mne.convert_forward_solution(
        posed, forward["surf_ori"], fixed, copy=False, verbose="error"
    )


def with_references(info: mne.Info, names: list[str]) -> mne.Info:
    """Return the header of those named channels that it has, and of MEG's reference channels."""
    references = mne.pick_types(info, meg=False, ref_meg=True, exclude=[])
    rows = {name: row for row, name in enumerate(info.ch_names)}
    picks = [rows[name] for name in names if name in rows]
    return mne.pick_info(info, [*picks, *references], verbose="error")


def dipole_fields(
    info: mne.Info, bem: ConductorModel, trans: Transform | None, positions: Floats
) -> Floats:
    """Return the fields (MEG and EEG channels, positions, 3) of unit dipoles in the head frame.

    A position outside the conductor gives NaN. Channels are in the order of ``info``.
    """
    channels = [info["chs"][pick] for pick in _sensors(info)]
    eeg = np.array([channel["kind"] == FIFF.FIFFV_EEG_CH for channel in channels])
    layers = 0 if bem["is_sphere"] or bem["solver"] != "mne" else len(bem["surfs"])
    if has_own_coils(info) or (eeg.any() and layers != 3) or not (layers or bem["is_sphere"]):
        return point_fields(info, bem, trans, positions)
    placement = np.eye(4) if eeg.all() else info["dev_head_t"]["trans"]
    names = [channel["ch_name"] for channel in channels]
    if bem["is_sphere"]:
        coils, rest = Coils(info, names, placement), np.zeros((1, 6))
        fields = _in_pieces(lambda part: coils.fields(part, bem["r0"], rest)[0], positions, names)
        if bem["layers"]:
            distances = np.linalg.norm(positions - bem["r0"], axis=1)
            fields[:, distances > bem["layers"][0]["rad"]] = np.nan
        return fields

    to_mri = head_to_mri(trans)
    coils, places = Coils(info, names, to_mri @ placement), apply_trans(to_mri, positions)
    readout = np.zeros((len(names), len(bem["solution"])))
    if not eeg.all():
        vertices, moments = boundary.secondary_dipoles(bem)
        readout = np.einsum("vac,va->cv", coils.free_space_fields(vertices), moments)
    if eeg.any():
        sites = np.array([channel["loc"][:6] for channel in channels])[eeg]
        readout[eeg] = boundary.scalp_readout(bem, apply_trans(to_mri, sites[:, :3]))
        if (referenced := np.nan_to_num(sites[:, 3:]).any(axis=1)).any():
            references = apply_trans(to_mri, sites[referenced, 3:])
            readout[np.flatnonzero(eeg)[referenced]] -= boundary.scalp_readout(bem, references)
    secondary = boundary.Readout(bem, readout, len(places))
    fields = _in_pieces(
        lambda part: to_mri[:3, :3].T @ (coils.free_space_fields(part) + secondary.of(part)),
        places,
        names,
    )
    fields[:, ~boundary.encloses(bem["surfs"][-1], places)] = np.nan
    return fields


def _in_pieces(fields_of: Callable[[Floats], Floats], places: Floats, names: list[str]) -> Floats:
    """Gather fields (places, 3, channels) as (channels, places, 3), with no second large array."""
    fields = np.empty((len(names), len(places), 3))
    for start in range(0, len(places), _SOURCES_AT_ONCE):
        part = slice(start, start + _SOURCES_AT_ONCE)
        fields[:, part] = fields_of(places[part]).transpose(2, 0, 1)
    return fields


def in_head_frame(src: mne.SourceSpaces, trans: Transform | None) -> mne.SourceSpaces:
    """Return a copy of the source spaces, in the head frame."""
    src, to_head = src.copy(), mri_to_head(trans)
    for space in src:
        if space["coord_frame"] != FIFF.FIFFV_COORD_HEAD:
            space["rr"] = apply_trans(to_head, space["rr"])
            space["nn"] = apply_trans(to_head, space["nn"], move=False)
            space["coord_frame"] = FIFF.FIFFV_COORD_HEAD
    return src


def used_points(src: mne.SourceSpaces) -> Floats:
    return np.concatenate([space["rr"][space["vertno"]] for space in src])


def as_forward(
    info: mne.Info, trans: Transform | None, src: mne.SourceSpaces, fields: Floats
) -> mne.Forward:
    """Wrap fields (channels, sources, 3), for sources in the head frame, as MNE would."""
    sensors = mne.pick_info(info, _sensors(info), verbose="error")
    to_head = mri_to_head(trans)
    placement, gain = Transform("mri", "head", to_head), fields.reshape(len(fields), -1)
    nothing = {"machid": np.zeros(2, np.int32), "version": 0, "secs": 0, "usecs": 0}
    header = mne.Info(
        {key: sensors[key] for key in ("chs", "ch_names", "nchan", "comps", "dev_head_t", "bads")}
        | {"meas_file": "", "meas_id": None, "mri_file": "", "mri_id": nothing}
        | {"mri_head_t": placement}
    )
    shape = {"nrow": len(gain), "ncol": gain.shape[1]}
    return mne.Forward(
        info=header,
        src=src,
        mri_head_t=placement,
        coord_frame=FIFF.FIFFV_COORD_HEAD,
        nchan=len(gain),
        nsource=fields.shape[1],
        source_rr=used_points(src),
        source_nn=np.tile(np.eye(3), (fields.shape[1], 1)),
        source_ori=FIFF.FIFFV_MNE_FREE_ORI,
        surf_ori=False,
        sol={"data": gain, "row_names": sensors.ch_names, "col_names": [], **shape},
        sol_grad=None,
        # MNE rebuilds the model from these whenever it converts or saves it.
        _orig_source_ori=FIFF.FIFFV_MNE_FREE_ORI,
        _orig_sol=gain,
        _orig_sol_grad=None,
    )


def _sensors(info: mne.Info) -> np.ndarray:
    return mne.pick_types(info, meg=True, eeg=True, ref_meg=False, exclude=[])
