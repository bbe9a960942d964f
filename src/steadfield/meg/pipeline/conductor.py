"""The anatomy, conductor and forward model that a subject's files allow."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import mne
import numpy as np
from mne.bem import ConductorModel

from ..._checks import as_choice
from ..._progress import step
from ...exceptions import InputError
from ..head.anatomy import Anatomy
from ..head.conductors import grid_size, volume_grid
from ..head.forward import forward_model, with_references
from ..head.local_spheres import local_spheres_forward
from ..head.sensors import fit_sphere, head_points, sensor_geometry, sensor_names
from ..io import reading
from ..problem import Recording
from ..problem.consistency import geometry
from ..problem.limits import check_lead_field_size
from ..problem.messages import Doubt
from .job import Job
from .sphere import fitted_sphere

CONDUCTORS = ("auto", "sphere", "local_spheres")
_FEWEST_ELECTRODES = 8  # beside MEG; fewer are there for the eyes or for sleep
_ROUND = 0.001  # metres from a sphere, within which electrodes are a diagram and not a head


class HeadModel:
    """What a subject's recordings share. It is made for the first, whose header is ``info``."""

    def __init__(self, job: Job, info: mne.Info) -> None:
        self.job, self.info = job, info
        self.kind = as_choice(job.conductor.replace("-", "_"), "`conductor`", CONDUCTORS)
        self.trans = reading.read_trans(job.trans) if job.trans else None
        self.given = reading.read_forward(job.forward) if job.forward else None
        self.given_bem = reading.read_bem(job.bem) if job.bem else None
        self._forwards: dict[Any, mne.Forward] = {}

    @cached_property
    def anatomy(self) -> Anatomy | None:
        job = self.job
        if job.subject:
            placement = self.trans or (self.given["mri_head_t"] if self.given else self.info)
            return Anatomy.from_subject(job.subject, _subjects_dir(job), placement, job.atlas)
        if job.atlas:
            return Anatomy.from_template(self.info, job.atlas)
        with suppress(InputError):  # there is nothing to fit it to
            return Anatomy.from_template(self.info)
        return None

    def of(
        self, recording: Recording, notes: list[str]
    ) -> tuple[mne.Forward, ConductorModel | None]:
        """Return the forward model and its conductor, dropping EEG that it cannot model."""
        if self.anatomy is not None:
            _ = self.anatomy.atlas  # a faulty one shows before the long steps
            origin = f"MNI coordinates are from {self.anatomy.description}."
            guessed = Doubt(f"{origin} Check that, or give `trans`.")
            notes.append(guessed if self.anatomy.is_guessed else origin)
        if reason := self._against_eeg(recording.info):
            _drop_eeg(recording, reason, notes)
        if self.given is not None:
            return self.given, self.given_bem
        info = self.info = modelled(recording.info)
        geometry.check_sensors(info, info.ch_names)
        bem, trans, grid, shape = self._geometry
        geometry.check_conductor(info, info.ch_names, bem, trans)
        key = (*info.ch_names, sensor_geometry(info, info.ch_names)[0].tobytes())
        if key not in self._forwards:
            self._forwards[key] = self._computed(info, bem, trans, grid)
        forward = self._forwards[key]
        notes.append(
            f"Sources were sought from {forward['nsource']} points, {self.job.spacing_mm:g} mm "
            f"apart, in {shape}."
        )
        return forward, None if self.kind == "local_spheres" else bem

    @cached_property
    def _in_sphere(self) -> bool:
        if self.kind != "auto" or self.given_bem is not None or self.job.subject:
            return self.kind == "sphere"
        # Fiducials do not tell how high a head is, and too low a template would shut sources out.
        if self.anatomy is None or not (len(self.anatomy.scalp_points) or "eeg" in self.info):
            return True
        if sensor_names(self.info, "meg") or len(head_points(self.info, "shape")):
            return False
        electrodes = sensor_geometry(self.info, sensor_names(self.info, "eeg"))[0]
        centre, radius = fit_sphere(electrodes)
        return bool(np.abs(np.linalg.norm(electrodes - centre, axis=1) - radius).max() < _ROUND)

    def _against_eeg(self, info: mne.Info) -> str:
        if self.given_bem is not None and len(self.given_bem["surfs"]) == 1:
            return "a single-layer BEM cannot model them"
        if self.given is not None:
            return ""
        if self.kind == "local_spheres":
            return "local spheres cannot model them"
        if not sensor_names(info, "meg"):
            return ""
        if self._in_sphere:
            return "a sphere models them too coarsely to go with MEG"
        return "they are too few" * (len(sensor_names(info, "eeg")) < _FEWEST_ELECTRODES)

    @cached_property
    def _geometry(self) -> tuple[Any, Any, mne.SourceSpaces, str]:
        """The conductor, the transform to its frame, the grid, and the conductor in words."""
        info, spacing = self.info, self.job.spacing_mm
        if self._in_sphere:
            sphere, shape = fitted_sphere(info)
            check_lead_field_size(info["nchan"], 3 * grid_size(sphere, spacing))
            return sphere, None, volume_grid(sphere, spacing), shape
        bem, trans, shape = self.given_bem, self.trans, "the BEM"
        # A template beside the user's own BEM gives only coordinates.
        anatomy = self.anatomy if bem is None or self.job.subject else None
        if bem is not None:
            inner = bem["surfs"][-1]
        elif anatomy is not None:
            inner = anatomy.surfaces()[0]
            shape = "the subject's BEM" if anatomy.folder else anatomy.description
        else:
            raise InputError("Local spheres need a head: a `bem`, a `subject`, or fiducials.")
        check_lead_field_size(info["nchan"], 3 * grid_size(inner, spacing))
        with step("Making the head model"):
            grid = volume_grid(inner, spacing) if anatomy is None else anatomy.grid(spacing, inner)
            if self.kind == "local_spheres":
                bem, shape = {"is_sphere": False, "surfs": [inner]}, f"local spheres of {shape}"
            elif anatomy is not None:
                bem = bem or anatomy.conductor(info)
        return bem, trans if anatomy is None else anatomy.trans, grid, shape

    def _computed(self, info: mne.Info, bem: Any, trans: Any, grid: Any) -> mne.Forward:
        try:
            with step("Computing the forward model"):
                if self.kind == "local_spheres":
                    return local_spheres_forward(info, trans, grid, bem)
                return forward_model(info, trans, grid, bem)
        except RuntimeError as error:
            raise InputError(
                "The forward model cannot be computed; check that the transform and BEM are this "
                f"subject's, or give a `forward`. ({error})"
            ) from error


def check_head_options(job: Job) -> None:
    """Refuse, before any work, options of the head model that make no sense together."""
    placed = job.forward or job.subject
    if job.trans and not (job.bem or placed):
        raise InputError("`trans` places a BEM in the head frame; give `bem` too, or `subject`.")
    if job.bem and not (job.trans or placed):
        raise InputError("`bem` needs `trans`, the co-registration of the head with the MRI.")
    if job.subjects_dir and not job.subject:
        raise InputError("`subjects_dir` needs `subject`, the name of a folder in it.")
    if job.conductor != "auto" and (job.forward or (job.bem and job.conductor == "sphere")):
        raise InputError("`conductor` would replace the given head model; leave one of them out.")
    if job.head_pos and ((job.forward and not job.bem) or job.conductor.startswith("local")):
        raise InputError(
            "`head_pos` recomputes the forward model, so it needs its `bem` or a sphere."
        )


def modelled(info: mne.Info) -> mne.Info:
    """Return ``info`` without its bad sensors, which may have no position."""
    good = mne.pick_types(info, meg=True, eeg=True, ref_meg=False)
    return with_references(info, [info.ch_names[pick] for pick in good])


def _subjects_dir(job: Job) -> Any:
    if not (folder := job.subjects_dir or mne.get_config("SUBJECTS_DIR")):
        raise InputError("`subject` needs `subjects_dir`, the folder of FreeSurfer's subjects.")
    return folder


def _drop_eeg(recording: Recording, reason: str, notes: list[str]) -> None:
    if not (eeg := sensor_names(recording.info, "eeg")):
        return
    if not sensor_names(recording.info, "meg"):
        raise InputError(f"The channels are all EEG and {reason}; give three layers, or no BEM.")
    with mne.use_log_level("error"):
        recording.drop_channels(eeg)
    notes.append(f"The {len(eeg)} EEG channels were left out: {reason}.")
