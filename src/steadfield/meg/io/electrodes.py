"""Giving EEG electrodes their positions."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.channels import DigMontage

from ...exceptions import InputError
from ..head.montages import STANDARD, matched
from ..head.sensors import sensor_geometry, sensor_names
from ..problem.consistency.geometry import check_electrodes, unplaced
from ..problem.consistency.header import derived_channels
from ..problem.messages import Doubt, listed
from .reading import reading

_CARTESIAN = (".sfp", ".elc", ".bvef", ".csv", ".tsv", ".xyz")
_USUAL_RADIUS = 0.09  # metres


def place_electrodes(recording: Any, montage: str | None, trust_file: bool) -> list[str]:
    """Set positions from ``montage``, a name or a file, or by standard names if there are none.

    Formats other than FIF often hold positions in no stated unit or frame. Unless ``trust_file``,
    impossible ones are replaced too.
    """
    info = recording.info
    names = sensor_names(info, "eeg", sorted(set(info.ch_names) - set(derived_channels(info)[0])))
    if montage is not None:
        if not names:
            raise InputError("`montage` is for EEG, and there is none; leave it out.")
        return _apply(recording, names, _read(montage), "the given montage")
    lost, has_meg = unplaced(info, names), bool(sensor_names(info, "meg"))
    if placed := [name for name in names if name not in lost]:
        try:
            check_electrodes(placed, sensor_geometry(info, placed)[0])
        except InputError:
            if trust_file or has_meg or 2 * len(matched(names, _standard().ch_names)) <= len(names):
                raise
            replaced = Doubt("The file's electrode positions fit no head, and were replaced.")
            return [replaced, *_apply(recording, names, _standard(), "the standard 10-05 system")]
        return [] if trust_file and not has_meg else _leave_out(recording, lost)
    if not names:
        return []
    if has_meg:  # a standard montage would replace the measured head shape
        return _leave_out(recording, names)
    return _apply(recording, names, _standard(), "the standard 10-05 system")


def _apply(recording: Any, names: list[str], montage: DigMontage, origin: str) -> list[str]:
    found = matched(names, montage.ch_names)
    if 2 * len(found) <= len(names):
        raise InputError(_no_match(names, found, origin))
    places = montage.get_positions()
    places["ch_pos"] = {name: places["ch_pos"][known] for name, known in found.items()}
    notes = _leave_out(recording, [name for name in names if name not in found])
    with mne.use_log_level("error"):
        renamed = mne.channels.make_dig_montage(**places)
        recording.set_montage(renamed, on_missing="ignore")
    return [f"The electrodes' positions are those of {origin}.", *notes]


def _leave_out(recording: Any, names: list[str]) -> list[str]:
    """They may be eyes, heart or muscle under EEG's type."""
    if not names:
        return []
    recording.set_channel_types(dict.fromkeys(names, "misc"), on_unit_change="ignore")
    return [f"Left out, without a position: {listed(names)}."]


def _no_match(names: list[str], found: dict[str, str], origin: str) -> str:
    if np.mean(["-" in name for name in names]) > 0.5 and matched(
        [name.split("-")[0] for name in names], _standard().ch_names
    ):
        return (
            f"The EEG channels ({listed(names, 4)}) are bipolar or have several references; give "
            "the recording against one common reference."
        )
    fitting = [
        name
        for name in mne.channels.get_builtin_montages()
        if len(matched(names, mne.channels.make_standard_montage(name).ch_names)) > 0.9 * len(names)
    ]
    return (
        f"The electrodes have no position, and {listed([n for n in names if n not in found], 6)} "
        f"are not in {origin}. Give `montage` as a file of positions or the name of a cap"
        + (f"; these fit: {', '.join(fitting)}." if fitting else ".")
    )


def _standard() -> DigMontage:
    return mne.channels.make_standard_montage(STANDARD)


def _read(montage: str) -> DigMontage:
    builtin = {name.lower(): name for name in mne.channels.get_builtin_montages()}
    with suppress(KeyError):  # before MNE 1.13 the colin27 montages were called standard
        name = builtin[montage.lower().replace("standard_", "colin27_")]
        return mne.channels.make_standard_montage(name)
    if not (path := Path(montage)).suffix:
        raise InputError(f"`montage` must be a file, or one of {', '.join(builtin.values())}.")
    with reading(path, "montage", "give a .fif, .bvct, .elc, .sfp, .bvef, .loc or .csv file"):
        suffix = path.suffix.lower()
        if suffix == ".fif":
            return mne.channels.read_dig_fif(path)
        if suffix == ".bvct":
            return mne.channels.read_dig_captrak(path)
        if suffix not in _CARTESIAN:
            return mne.channels.read_custom_montage(path)
        found = mne.channels.read_custom_montage(path, head_size=None)
    # These formats state no unit, and heads differ by far less than a power of ten.
    radius = np.nanmedian([np.linalg.norm(point["r"]) for point in found.dig])
    for point in found.dig:
        point["r"] = point["r"] * 10.0 ** np.round(np.log10(_USUAL_RADIUS / radius))
    return found
