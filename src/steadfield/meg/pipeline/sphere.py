"""A spherical head, for recordings that say nothing better or users who ask for one."""

from contextlib import suppress

import mne
import numpy as np
from mne.bem import ConductorModel

from ...exceptions import InputError
from ..head.sensors import fit_sphere, sensor_geometry, sensor_names
from ..problem.consistency.geometry import HEAD_RADII

_USUAL_CENTRE, _USUAL_RADIUS = np.array([0.0, 0.0, 0.04]), 0.09
_CLEARANCE = 0.005  # between a sphere and the nearest MEG sensor


def fitted_sphere(info: mne.Info) -> tuple[ConductorModel, str]:
    """A sphere from the head shape, else the usual one, else one that fits under the sensors."""
    meg = sensor_names(info, "meg")
    sensors = sensor_geometry(info, meg or sensor_names(info, "eeg"))[0]
    centre, radius, origin = _USUAL_CENTRE, _USUAL_RADIUS, "the usual centre: no head shape"
    if not meg or np.linalg.norm(sensors - centre, axis=1).min() < 0.75 * radius:
        centre, radius, origin = *fit_sphere(sensors), "fitted to the sensors: no head shape"
    with suppress(ValueError, RuntimeError):  # too few points, or none
        if len(mne.bem.get_fitting_dig(info, verbose="error")) > 10:
            radius, centre, _ = mne.bem.fit_sphere_to_headshape(info, units="m", verbose="error")
            origin = "fitted to the head shape"
    if meg:
        radius = min(radius, np.linalg.norm(sensors - centre, axis=1).min() - _CLEARANCE)
    if not HEAD_RADII[0] < radius < HEAD_RADII[1]:
        raise InputError(
            f"The sensors and head shape suggest a head of radius {1000 * radius:.0f} mm; check "
            "that their positions are in metres, and the device-to-head transform."
        )
    place = ", ".join(str(round(1000 * value)) for value in centre)
    sphere = mne.make_sphere_model(centre, None if meg else radius, verbose="error")
    if meg:  # it does not see layers, and a real brain reaches past the innermost
        sphere["layers"] = [{"rad": radius, "rel_rad": 1.0, "sigma": 0.3}]
    return sphere, f"a sphere of radius {1000 * radius:.0f} mm at ({place}) mm ({origin})"
