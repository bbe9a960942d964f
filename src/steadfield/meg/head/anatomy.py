"""Where a recording's head frame lies in a brain: the subject's own MRI, or a fitted template."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.transforms import Transform, apply_trans
from scipy.spatial import KDTree

from ..._types import Floats
from ...exceptions import InputError
from . import template_head
from .bem import solve_bem
from .conductors import head_to_mri, mri_to_head, volume_grid
from .forward import forward_model
from .sensors import sensor_names
from .volumes import MNI305_TO_152, Atlas, Volume, template_t1

PathLike = str | os.PathLike[str]

# Metres, on each axis, by which a template misplaces a source: in MNI space, and in the head frame
# as a conductor. From the development seeds of benchmarks.study and the sample's own digitisation.
MNI_ERROR, CONDUCTOR_ERROR = {"shape": 0.005, "fiducials": 0.007}, 0.003
_BY_SHAPE = ", co-registered by the head's shape"
_CLEARANCE = 0.005  # metres, as in MNE
_ATLASES = ("aparc+aseg.mgz", "aseg.mgz")
_SURFACES = ("inner_skull.surf", "outer_skull.surf", "outer_skin.surf")


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A brain for a recording. Make one with :meth:`from_subject` or :meth:`from_template`.

    Attributes
    ----------
    to_mni : ndarray (4, 4)
        From the head frame to MNI305, as MNE uses it, in metres.
    trans : mne.transforms.Transform
        From the head frame to the frame of :meth:`conductor`.
    error : float
        The standard deviation, in metres, that a template adds to MNI positions; else 0.

    References
    ----------
    de Munck (1992), for the boundary elements. The fit of the template is ours.

    Examples
    --------
    >>> anatomy = meg.Anatomy.from_template(evoked.info)  # doctest: +SKIP
    >>> forward = anatomy.forward(evoked.info)  # doctest: +SKIP
    >>> meg.localize(evoked, forward, anatomy=anatomy).mni_positions  # doctest: +SKIP
    """

    to_mni: Floats = field(repr=False)
    trans: Transform = field(repr=False)
    description: str
    folder: Path | None = field(default=None, repr=False)  # the subject's, from FreeSurfer
    atlas_file: Path | None = field(default=None, repr=False)
    error: float = 0.0
    scalp_points: Floats = field(default_factory=lambda: np.empty((0, 3)), repr=False)
    _surfaces: dict[int, list[dict]] = field(default_factory=dict, repr=False)
    _conductors: dict[int, ConductorModel] = field(default_factory=dict, repr=False)

    @classmethod
    def from_template(cls, info: mne.Info, atlas: PathLike | None = None) -> Self:
        """Fit fsaverage to a recording's head shape, electrodes and fiducials, offline.

        Parameters
        ----------
        info : mne.Info
        atlas : path, optional
            A NIfTI volume of labels in MNI152 space.
        """
        if (fit := template_head.fit_template(info)) is None:
            raise InputError(
                "The recording has no head shape, electrode positions or fiducials to fit a "
                "template to; add them, or use the subject's MRI."
            )
        error = MNI_ERROR["fiducials" if fit[1] == "fiducials" else "shape"]
        description = f"a template head fitted to the {fit[1]}"
        details = None, _existing(atlas), error, template_head.scalp_points(info)
        return cls(fit[0], Transform("head", "mri"), description, *details)

    @classmethod
    def from_subject(
        cls,
        subject: str,
        subjects_dir: PathLike,
        trans: Transform | mne.Info,
        atlas: PathLike | None = None,
    ) -> Self:
        """Use a subject's FreeSurfer folder.

        Parameters
        ----------
        subject, subjects_dir
            As in MNE.
        trans : mne.transforms.Transform or mne.Info
            The co-registration, or a header whose head shape is fitted to the scalp to make one.
        atlas : path, optional
            A volume of labels: in the subject's own space if it lies in the subject's folder, and
            else in MNI152 space. By default it is aparc+aseg.mgz or aseg.mgz.
        """
        folder = Path(subjects_dir).expanduser().absolute() / subject
        for needed in ("mri/transforms/talairach.xfm", "mri/T1.mgz"):
            if not (folder / needed).is_file():
                raise InputError(
                    f"The subject's folder has no {needed}; check `subject` and `subjects_dir`, "
                    "and that FreeSurfer's recon-all has finished."
                )
        mri_to_mni = mne.read_talxfm(subject, folder.parent, verbose="error")["trans"]
        description = "the subject's MRI"
        if isinstance(trans, mne.Info):
            trans = _coregistered(trans, folder, mri_to_mni)
            description += _BY_SHAPE
        own = next((path for name in _ATLASES if (path := folder / "mri" / name).is_file()), None)
        to_mni = mri_to_mni @ head_to_mri(trans)
        return cls(to_mni, trans, description, folder, _existing(atlas) or own)

    @property
    def is_guessed(self) -> bool:
        """Whether the subject's MRI was co-registered here, with nobody looking."""
        return self.description.endswith(_BY_SHAPE)

    @property
    def subject(self) -> str:
        return self.folder.name if self.folder else template_head.NAME

    @property
    def to_mri(self) -> Floats | None:
        """From the head frame to the subject's MRI, as FreeSurfer's surfaces have it."""
        return head_to_mri(self.trans) if self.folder else None

    def surfaces(self, layers: int = 1) -> list[dict]:
        """Return one or three BEM surfaces, scalp first: the subject's, or else the template's."""
        if layers not in self._surfaces:
            self._surfaces[layers] = self._made_surfaces(layers)
        return self._surfaces[layers]

    def _made_surfaces(self, layers: int) -> list[dict]:
        if self.folder is None or not (self.folder / "bem" / _SURFACES[0]).is_file():
            from_mni = head_to_mri(self.trans) @ np.linalg.inv(self.to_mni)
            three = template_head.template_surfaces(3, to_head=from_mni)
            return template_head.warped(three[-layers:], three[0], self.scalp_points)
        if missing := [n for n in _SURFACES[:layers] if not (self.folder / "bem" / n).is_file()]:
            raise InputError(
                f"EEG needs the subject's bem/{missing[0]}; make it, or use MEG alone."
            )
        conductivities = template_head.CONDUCTIVITIES[:layers]
        try:
            return mne.make_bem_model(
                self.subject, 3, conductivities, self.folder.parent, verbose="error"
            )
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"The subject's BEM surfaces are faulty; repair them, or give a `bem`. ({error})"
            ) from error

    def conductor(self, info: mne.Info) -> ConductorModel:
        """Return the BEM for a recording: one layer for MEG, and three if there is EEG."""
        layers = 3 if sensor_names(info, "eeg") else 1
        if layers not in self._conductors:
            self._conductors[layers] = solve_bem(self.surfaces(layers))
        return self._conductors[layers]

    def grid(self, spacing_mm: float = 8.0, inner_skull: dict | None = None) -> mne.SourceSpaces:
        """Return a volume source space that MNE can plot, morph and export."""
        if self.folder is not None:
            inside = inner_skull or self.surfaces()[0]
            return volume_grid(inside, spacing_mm, self.folder / "mri" / "T1.mgz", self.subject)
        # Regular in MNI space, so that every subject has the same grid and needs no morph.
        grid = volume_grid(template_head.template_surfaces(1)[0], spacing_mm, None, self.subject)
        space = grid[0]
        space["rr"] = apply_trans(np.linalg.inv(self.to_mni), space["rr"])
        # The skull has been warped, and a BEM's fields fail just under it.
        clear = KDTree(self.surfaces()[0]["rr"]).query(space["rr"])[0] > _CLEARANCE
        space["inuse"] = space["inuse"] * clear
        space.update(vertno=np.flatnonzero(space["inuse"]), nuse=int(space["inuse"].sum()))
        return grid

    def forward(self, info: mne.Info, spacing_mm: float = 8.0) -> mne.Forward:
        """Return the forward model of :meth:`grid` in :meth:`conductor`."""
        return forward_model(info, self.trans, self.grid(spacing_mm), self.conductor(info))

    @cached_property
    def atlas(self) -> Atlas | None:
        file = self.atlas_file
        return None if file is None else Atlas.read(file, self._world_of(file))

    @cached_property
    def t1(self) -> Volume:
        """The picture of the brain; that of the subject may also show the face."""
        if self.folder is None:
            return template_t1()
        stripped, whole = (self.folder / "mri" / name for name in ("brain.mgz", "T1.mgz"))
        return Volume.read(stripped if stripped.is_file() else whole, self._world_of(whole))

    @cached_property
    def inner_skull(self) -> Floats:
        """Its vertices in MNI space."""
        to_mni = self.to_mni @ mri_to_head(self.trans)
        return apply_trans(to_mni, self.surfaces()[0]["rr"])

    def _world_of(self, volume: Path) -> Floats:
        """From MNI305 to the scanner's coordinates for the subject's files, or else to MNI152."""
        if self.folder is None or not volume.absolute().is_relative_to(self.folder):
            return MNI305_TO_152
        talairach = mne.transforms.read_ras_mni_t(self.subject, self.folder.parent)["trans"]
        talairach[:3, 3] /= 1000
        return np.linalg.inv(talairach)


def _existing(atlas: PathLike | None) -> Path | None:
    if atlas is not None and not Path(atlas).is_file():
        raise InputError("The `atlas` file does not exist; check its path.")
    return None if atlas is None else Path(atlas).absolute()


def _coregistered(info: mne.Info, folder: Path, mri_to_mni: Floats) -> Transform:
    """Start from where the template's head frame falls on the subject, made rigid."""
    from_mni, skin = np.linalg.inv(mri_to_mni).astype(float), folder / "bem" / _SURFACES[2]
    start = from_mni @ head_to_mri(template_head.template_trans())
    left, _, right = np.linalg.svd(start[:3, :3])
    start[:3, :3] = left @ right
    if skin.is_file():
        vertices, triangles = mne.read_surface(skin, verbose="error")
        fit = template_head.fit_scalp(info, vertices / 1000, triangles, start, from_mni, False)
        if fit is not None and fit[1] != "fiducials":
            return Transform("head", "mri", fit[0])
    raise InputError(
        "Give `trans`, the co-registration of the head with the MRI. It can be found only from a "
        "head shape or electrodes, and the subject's bem/outer_skin.surf."
    )
