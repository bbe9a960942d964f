"""Whether sensors, transforms, conductor and sources fit around one human head.

Lengths are in metres. The bounds run from a newborn to past any adult.
"""

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from mne.transforms import Transform, apply_trans
from scipy.spatial import ConvexHull, KDTree, QhullError

from ...._types import Floats
from ....exceptions import InputError
from ...head.anatomy import Anatomy
from ...head.conductors import mri_to_head
from ...head.montages import matched, standard_positions
from ...head.sensors import HEAD_CENTRE, fit_sphere, head_points, sensor_geometry, sensor_names
from ..messages import Doubt, listed

HEAD_RADII = 0.045, 0.125
_REACH = 0.3  # nothing on or around a head is further from its origin
_ARRAY = 8  # sensors that suffice to tell an array's shape
_ON_SCALP = 8000  # coil types from here to 9000 are OPMs
_SAME_PLACE, _OTHER_HEAD = 0.003, 0.025  # mean distance between two placements of the sensors
_OFF_SCALP = 0.012  # median distance of digitised points from a scalp that is not theirs
_AS_NAMED = 0.8  # correlation with the standard positions; a turn of 40 degrees gives this
_SKULL_DEPTH = 0.04  # the most that a scalp lies outside its inner skull


class HeadElsewhere(Doubt):
    """The data's header and the forward model differ on where the head was in the helmet."""


def check_transform(matrix: Floats, name: str) -> None:
    """Refuse a 4 x 4 matrix that is not a rigid movement in metres."""
    if not np.isfinite(matrix).all():
        raise InputError(f"{name} holds NaN or infinity; compute it again.")
    if (shift := np.linalg.norm(matrix[:3, 3])) > _REACH:
        raise InputError(
            f"{name} moves the head by {shift:.3g} m, so it is probably in millimetres or "
            "centimetres; give it in metres."
        )
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if np.abs(stretches - 1).max() > 0.05 or np.linalg.det(matrix[:3, :3]) < 0:
        raise InputError(f"{name} stretches or mirrors the head; give a rotation and a shift.")


def unplaced(info: mne.Info, names: list[str]) -> list[str]:
    """Return those of the named sensors that have no position, or for MEG no orientation."""
    channels = {channel["ch_name"]: channel for channel in info["chs"]}
    places = np.array([channels[name]["loc"] for name in names]).reshape(-1, 12)
    eeg = [channels[name]["kind"] == FIFF.FIFFV_EEG_CH for name in names]
    places[eeg, 3:] = 1  # an electrode needs no orientation
    placed = np.isfinite(places).all(axis=1) & places[:, :3].any(axis=1) & places[:, 9:].any(axis=1)
    return [names[row] for row in np.flatnonzero(~placed)]


def check_sensors(info: mne.Info, names: list[str]) -> list[str]:
    """Refuse sensors that have no place, or one that no head could fit."""
    meg, eeg = (sensor_names(info, kind, names) for kind in ("meg", "eeg"))
    if meg and info["dev_head_t"] is None:
        raise InputError(
            "The data have no device-to-head transform; set info['dev_head_t'] from the "
            "head-position measurement."
        )
    for group in (meg, eeg):
        if lost := unplaced(info, group):
            remedy = f"Mark them as bad: `bads='{','.join(lost)}'`."
            if lost == group:
                remedy = "Set their positions, for EEG with a `montage`."
            raise InputError(f"These sensors have no position: {listed(lost)}. {remedy}")
    if eeg:
        check_electrodes(eeg, sensor_geometry(info, eeg)[0])
    return _check_helmet(info, meg) if meg else []


def check_electrodes(names: list[str], positions: Floats) -> None:
    """Refuse positions in another unit, or far from where standard names put them."""
    reach = np.linalg.norm(positions, axis=1).max()
    width = np.ptp(positions, axis=0).max()
    if reach > _REACH or (len(positions) >= _ARRAY and width < HEAD_RADII[0]):
        raise InputError(
            f"The electrodes span {width:.3g} m and reach {reach:.3g} m from the head's origin, "
            "so their positions are in another unit; give them in metres, or a `montage`."
        )
    known = matched(names, list(standard_positions()))
    if len(known) < max(2 * _ARRAY, len(names) / 2):
        return
    ours = positions[[names.index(name) for name in known]]
    theirs = np.array([standard_positions()[name] for name in known.values()])
    ours, theirs = (each - each.mean(axis=0) for each in (ours, theirs))
    if np.sum(ours * theirs) < _AS_NAMED * np.linalg.norm(ours) * np.linalg.norm(theirs):
        raise InputError(
            "The electrodes are not where their names put them: their positions are turned, "
            "mirrored or in another order. Give them with x to the right ear and y to the nose, "
            "or a `montage`."
        )


def _check_helmet(info: mne.Info, names: list[str]) -> list[str]:
    placement = info["dev_head_t"]["trans"]
    check_transform(placement, "The device-to-head transform")
    sensors = sensor_geometry(info, names)[0]
    distances = np.linalg.norm(sensors - HEAD_CENTRE, axis=1)
    if np.median(distances) > _REACH or (len(names) >= _ARRAY and np.ptp(sensors) < 0.01):
        raise InputError(
            f"The MEG sensors are {np.median(distances):.3g} m from the head's centre and span "
            f"{np.ptp(sensors, axis=0).max():.3g} m; give their positions in metres."
        )
    if len(names) < _ARRAY:
        return []
    coils = np.array([info["chs"][info.ch_names.index(name)]["coil_type"] for name in names])
    on_scalp = np.all((coils > _ON_SCALP) & (coils < _ON_SCALP + 1000))
    # A helmet's own frame has its origin at its centre, and the head's 4 cm below that.
    if np.allclose(placement, np.eye(4), atol=1e-6) and fit_sphere(sensors)[0][2] < 0.02:
        if on_scalp:
            note = (
                "The device-to-head transform is the identity. The head was placed from the "
                "sensors on its scalp, and positions are in the sensors' frame."
            )
            return [Doubt(note)]
        raise InputError(
            "The device-to-head transform is the identity, so the head's place in the helmet is "
            "unknown. Read the data with their head-position measurement: for KIT, the "
            "`markers`, `head_points` and `head_shape`."
        )
    if distances.min() < HEAD_RADII[0] or distances.min() > 0.16:
        raise InputError(
            f"The nearest MEG sensor is {1000 * distances.min():.0f} mm from the head's centre, "
            "which no head allows; check that the device-to-head transform is not inverted or "
            "another system's."
        )
    return []


def check_conductor(
    info: mne.Info, names: list[str], bem: ConductorModel, trans: Transform | None
) -> None:
    """Refuse a conductor that is not the head on which these sensors sat."""
    meg, eeg = (
        sensor_geometry(info, sensor_names(info, kind, names))[0] for kind in ("meg", "eeg")
    )
    if bem["is_sphere"]:
        if len(eeg) and bem.radius:
            off = np.median(np.abs(np.linalg.norm(eeg - bem["r0"], axis=1) - bem.radius))
            _check_on_scalp(off, "electrodes", "sphere", 2 * _OFF_SCALP)
        return
    assert trans is not None
    check_transform(trans["trans"], "The head-to-MRI transform")
    outer = apply_trans(mri_to_head(trans), bem["surfs"][0]["rr"])
    if not HEAD_RADII[0] < (width := np.ptp(outer, axis=0).max()) < 0.4:
        raise InputError(f"The BEM is {width:.3g} m across; give its surfaces in metres.")
    if len(meg) and (heights(outer, meg) < -_OFF_SCALP).any():
        raise InputError(
            "MEG sensors lie inside the head; check that the transform and BEM are this subject's."
        )
    for points, what in ((eeg, "electrodes"), (head_points(info, "shape"), "head-shape points")):
        points = points[points[:, 2] > 0.02]  # the face is not convex, and is often cut off
        if len(points) < _ARRAY:
            continue
        above = heights(outer, points)
        if len(bem["surfs"]) == 1:
            above -= above.clip(0, _SKULL_DEPTH)
        _check_on_scalp(np.median(np.abs(above)), what, "BEM", _OFF_SCALP)


def _check_on_scalp(distance: float, points: str, conductor: str, limit: float) -> None:
    if distance > limit:
        raise InputError(
            f"The {points} lie {1000 * distance:.0f} mm off the scalp of the {conductor}. Check "
            "their unit and size, and that the transform and BEM are this subject's."
        )


def check_forward(info: mne.Info, names: list[str], forward: mne.Forward) -> list[str]:
    """Refuse a forward model of an impossible head, or of other sensors than the data's."""
    modelled, sources = forward["info"], forward["source_rr"]
    check_transform(forward["mri_head_t"]["trans"], "The head-to-MRI transform")
    if (reach := np.linalg.norm(sources, axis=1).max()) > _REACH:
        raise InputError(
            f"The forward model has sources {reach:.3g} m from the head's origin; give their "
            "positions in metres."
        )
    meg, eeg = (sensor_names(info, kind, names) for kind in ("meg", "eeg"))
    # A lead field needs no electrode positions once it is made, and some come without.
    ours, theirs = ([] if unplaced(each, eeg) else eeg for each in (info, modelled))
    notes = check_sensors(info, meg + ours) + check_sensors(modelled, meg + theirs)
    for group, what in ((meg, "MEG sensors"), (theirs, "electrodes")):
        if group and np.mean(heights(sources, sensor_geometry(modelled, group)[0]) < 0) > 1 / 3:
            raise InputError(
                f"The {what} lie among the forward model's sources, inside the brain; check "
                "their unit and size and the co-registration, and compute it again."
            )
    if meg:
        _check_same_array(info, modelled, meg)
    for group, what in ((meg, "sensors"), (ours and theirs, "electrodes")):
        places = [sensor_geometry(each, group)[0] for each in (info, modelled)]
        gap = np.linalg.norm(places[0] - places[1], axis=1).mean() if group else 0
        fault = (
            f"The forward model's {what} are {1000 * gap:.0f} mm from where the data's header "
            "puts them"
        )
        if gap > _OTHER_HEAD:
            raise InputError(f"{fault}; compute it for this recording.")
        if gap > _SAME_PLACE:
            rank = HeadElsewhere if group is meg else Doubt
            notes.append(rank(f"{fault}; check that it belongs to this recording."))
    return notes


def check_anatomy(anatomy: Anatomy, forward: mne.Forward) -> None:
    """Refuse an anatomy that is another subject's, or placed otherwise than the forward model."""
    if not isinstance(anatomy, Anatomy):
        raise InputError(f"anatomy must be a meg.Anatomy, not {type(anatomy).__name__}.")
    if anatomy.to_mri is None:
        return
    check_transform(anatomy.to_mri, "The head-to-MRI transform")
    sources = apply_trans(anatomy.to_mni, forward["source_rr"][:: forward["nsource"] // 2000 + 1])
    if np.mean(heights(anatomy.inner_skull, sources) > 2 * _OFF_SCALP) > 0.15:
        raise InputError(
            "The forward model's sources lie outside the subject's brain; check that `subject` "
            "and `trans` belong to this recording."
        )


def _check_same_array(info: mne.Info, modelled: mne.Info, names: list[str]) -> None:
    ours, theirs = ({ch["ch_name"]: ch["loc"] for ch in each["chs"]} for each in (info, modelled))
    gaps = np.array([ours[name] - theirs[name] for name in names])
    moved = np.linalg.norm(gaps[:, :3], axis=1) > 2 * _SAME_PLACE
    turned = np.linalg.norm(gaps[:, 9:], axis=1) > 0.3  # radians
    if wrong := np.array(names)[moved | turned].tolist():
        raise InputError(
            f"The forward model has these sensors elsewhere in the helmet: {listed(wrong)}. "
            "Compute it from these data's info."
        )


def heights(surface: Floats, points: Floats) -> Floats:
    """Return how far points lie outside the convex hull of a surface's; negative inside."""
    try:
        planes = ConvexHull(surface[:: len(surface) // 3000 + 1]).equations
    except QhullError:  # a few locations, or a flat sheet, have no inside
        return KDTree(surface).query(points)[0]
    return np.max(points @ planes[:, :3].T + planes[:, 3], axis=1)
