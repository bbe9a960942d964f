"""A sphere for each MEG sensor (Huang, Mosher and Leahy 1999; Davies 2017, section 1.4)."""

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.transforms import Transform, apply_trans

from ..._types import Floats
from ...exceptions import InputError
from .coils import Coils
from .conductors import mri_to_head
from .forward import as_forward, in_head_frame, used_points, with_references
from .sensors import fit_sphere, sensor_names

_NEARNESS = 4  # a part of the skull counts by its area over its distance to this power


def local_spheres_forward(
    info: mne.Info,
    trans: Transform | None,
    src: mne.SourceSpaces,
    inner_skull: ConductorModel | list[dict],
) -> mne.Forward:
    """Return the MEG forward model in which each sensor has a sphere of its own.

    Parameters
    ----------
    info, trans, src
        As in ``mne.make_forward_solution``.
    inner_skull : BEM solution or list of BEM surfaces
        The spheres are fitted to its innermost surface, with more weight near each sensor.

    Returns
    -------
    mne.Forward
        For any method of `localize`, and for MNE.

    References
    ----------
    Huang, Mosher and Leahy (1999).

    Davies (2017), section 1.4.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> trans, src = lab.forward["mri_head_t"], lab.forward["src"]
    >>> meg.local_spheres_forward(lab.info, trans, src, lab.bem)["nchan"]
    274
    """
    surfaces = inner_skull.get("surfs") if isinstance(inner_skull, dict) else inner_skull
    if not surfaces or not sensor_names(info, "meg"):
        raise InputError("Local spheres need MEG sensors and the surface of an inner skull.")
    surface = min(surfaces, key=lambda each: each["id"])
    to_head = mri_to_head(trans)
    corners = apply_trans(to_head, surface["rr"])[surface["tris"]]
    sides = corners[:, 1:] - corners[:, :1]
    points, areas = corners.mean(axis=1), np.linalg.norm(np.cross(*sides.swapaxes(0, 1)), axis=1)

    names = sensor_names(info, "meg", info.ch_names)
    info, src = with_references(info, names), in_head_frame(src, trans)
    coils = Coils(info, names, info["dev_head_t"]["trans"])
    centres = np.array([sphere_centre(points, areas, sensor) for sensor in coils.positions])
    return as_forward(info, trans, src, coils.fields_in_own_spheres(used_points(src), centres))


def sphere_centre(points: Floats, areas: Floats, sensor: Floats) -> Floats:
    return fit_sphere(points, areas / np.linalg.norm(points - sensor, axis=1) ** _NEARNESS)[0]
