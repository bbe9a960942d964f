"""The conductor and forward model that a recording's files allow."""

from contextlib import suppress

import mne
import numpy as np
from mne.bem import ConductorModel

from ..._progress import step
from ...exceptions import InputError
from ..head.conductors import volume_forward
from ..head.sensors import fit_sphere, sensor_geometry
from ..io import reading
from ..problem import Recording
from ..problem.channels import listed
from .job import Job

_DEFAULT_CENTRE, _DEFAULT_RADIUS = np.array([0.0, 0.0, 0.04]), 0.09
_HEAD_RADII = (0.045, 0.125)  # from a newborn's to past any adult's
_CLEARANCE = 0.005  # between a sphere and the nearest MEG sensor
_MISPLACED = 0.003


def head_model(
    recording: Recording, job: Job, notes: list[str]
) -> tuple[mne.Forward, ConductorModel | None]:
    """Return the forward model and its conductor, dropping EEG that the conductor cannot model."""
    if job.trans and not (job.bem or job.forward):
        raise InputError("--trans places a BEM in the head frame; give --bem too, or neither.")
    if job.bem and not (job.trans or job.forward):
        raise InputError("--bem needs --trans, the co-registration of the head with the MRI.")
    trans = reading.read_trans(job.trans) if job.trans else None
    forward = reading.read_forward(job.forward) if job.forward else None
    bem = reading.read_bem(job.bem) if job.bem else None
    if bem is not None and len(bem["surfs"]) == 1:
        _drop_eeg(recording, "a single-layer BEM cannot model them", notes)
    if forward is not None:
        _check_placement(recording.info, forward, notes)
        return forward, bem
    if bem is None and _names(recording.info, meg=True):
        _drop_eeg(recording, "a sphere models them too coarsely to go with MEG", notes)
    info = _placed_sensors(recording.info)
    shape = "the BEM"
    if bem is None:
        bem, shape = _sphere(info)
    try:
        with step("Computing the forward model"):
            forward = volume_forward(info, bem, trans, job.spacing_mm)
    except RuntimeError as error:
        raise InputError(
            "The forward model cannot be computed; check that the transform and BEM are this "
            f"subject's, or give --forward. ({error})"
        ) from error
    notes.append(
        f"Sources were sought from {forward['nsource']} points, {job.spacing_mm:g} mm apart, "
        f"in {shape}."
    )
    return forward, bem


def modelled(info: mne.Info) -> mne.Info:
    """Return ``info`` without its bad sensors, which may have no position."""
    references = mne.pick_types(info, meg=False, ref_meg=True, exclude=[])
    good = mne.pick_types(info, meg=True, eeg=True, ref_meg=False)
    return mne.pick_info(info, np.union1d(good, references).astype(int), verbose="error")


def _names(info: mne.Info, **kinds: bool) -> list[str]:
    return [info.ch_names[pick] for pick in mne.pick_types(info, ref_meg=False, **kinds)]


def _drop_eeg(recording: Recording, reason: str, notes: list[str]) -> None:
    if not (eeg := _names(recording.info, eeg=True)):
        return
    if not _names(recording.info, meg=True):
        raise InputError(f"The channels are all EEG and {reason}; give three layers, or no BEM.")
    with mne.use_log_level("error"):
        recording.drop_channels(eeg)
    notes.append(f"The {len(eeg)} EEG channels were left out: {reason}. A three-layer BEM can.")


def _placed_sensors(info: mne.Info) -> mne.Info:
    if _names(info, meg=True) and info["dev_head_t"] is None:
        raise InputError(
            "The data have no device-to-head transform; set info['dev_head_t'] from the "
            "head-position measurement and save them again."
        )
    info = modelled(info)
    places = {channel["ch_name"]: channel["loc"] for channel in info["chs"]}
    for names, size in ((_names(info, meg=True), 12), (_names(info, eeg=True), 3)):
        if lost := [name for name in names if not 0 < np.abs(places[name][:size]).sum() < np.inf]:
            remedy = f"Leave them out with --bads '{','.join(lost)}'."
            if lost == names:
                remedy = "Save the data with their positions, or choose others with --channels."
            raise InputError(f"These sensors have no position: {listed(lost)}. {remedy}")
    return info


def _sphere(info: mne.Info) -> tuple[ConductorModel, str]:
    """A sphere from the head shape, else the usual one, else one that fits under the sensors."""
    is_meg = bool(_names(info, meg=True))
    sensors = sensor_geometry(info, _names(info, meg=True, eeg=True))[0]
    centre, radius, origin = _DEFAULT_CENTRE, _DEFAULT_RADIUS, "the usual centre: no head shape"
    if not is_meg or np.linalg.norm(sensors - centre, axis=1).min() < 0.75 * radius:
        centre, radius, origin = *fit_sphere(sensors), "fitted to the sensors: no head shape"
    with suppress(ValueError, RuntimeError):  # too few points, or none
        if len(mne.bem.get_fitting_dig(info, verbose="error")) > 10:
            radius, centre, _ = mne.bem.fit_sphere_to_headshape(info, units="m", verbose="error")
            origin = "fitted to the head shape"
    layers = {}
    if is_meg:
        radius = min(radius, np.linalg.norm(sensors - centre, axis=1).min() - _CLEARANCE)
        # MEG does not see a sphere's layers, and a real brain reaches past the innermost.
        layers = {"relative_radii": (0.999, 1.0), "sigmas": (0.33, 0.3)}
    if not _HEAD_RADII[0] < radius < _HEAD_RADII[1]:
        raise InputError(
            f"The sensors and head shape suggest a head of radius {1000 * radius:.0f} mm; check "
            "their positions and the device-to-head transform, or give --bem or --forward."
        )
    place = ", ".join(str(round(1000 * value)) for value in centre)
    sphere = mne.make_sphere_model(centre, radius, **layers, verbose="error")
    return sphere, f"a sphere of radius {1000 * radius:.0f} mm at ({place}) mm ({origin})"


def _check_placement(info: mne.Info, forward: mne.Forward, notes: list[str]) -> None:
    """Say so if a forward model was made for another run's head position."""
    shared = [name for name in _names(info, meg=True) if name in forward.ch_names]
    if not shared or info["dev_head_t"] is None:
        return
    here, there = (sensor_geometry(other, shared)[0] for other in (info, forward["info"]))
    if (shift := np.linalg.norm(here - there, axis=1).mean()) > _MISPLACED:
        notes.append(
            f"The forward model has the sensors {1000 * shift:.0f} mm from where the data have "
            "them; check that it belongs to this recording."
        )
