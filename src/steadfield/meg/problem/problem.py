"""The whitened regression that every method solves."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import mne
import numpy as np
from mne.bem import ConductorModel

from ..._checks import as_number
from ..._types import Floats
from ...exceptions import InputError
from ..head import template_head
from ..head.anatomy import CONDUCTOR_ERROR, Anatomy
from ..head.pose import pose_between
from ..head.source_space import SourceSpace
from .baseline import MIN_BASELINE, Baseline, BaselineInterval
from .consistency import geometry
from .covariance import overfit_remedy, recalibration
from .forward_error import ForwardError
from .preparation import cropped, prepared
from .response import Response

FEWEST_LOCATIONS = 20  # with fewer, activity everywhere is no different from a source


@dataclass(frozen=True, eq=False)
class Problem:
    """The regression ``data = gain @ coef + noise``, with noise of unit variance.

    ``coef`` is (locations x orientations, times), in Am. Build one with :meth:`from_mne`.

    Attributes
    ----------
    measured : mne.Evoked
        The window on the channels in use, baseline-corrected and projected.
    lead_field : ndarray (channels, locations x orientations)
        The forward model's gain on those channels, not whitened.
    typical_fields : ndarray (channels, fields)
        Some of those, from all over the source space, and none of them wild.
    whitener : ndarray (rank, channels)
        Includes the projectors and the number of averages.
    projector : ndarray (channels, channels)
    baseline : ndarray (channels, samples)
        Noise at the level of the average; it may have no samples.
    sources : SourceSpace
    forward : mne.Forward
    info : mne.Info
        The recording's, with all its channels.
    notes : tuple of str
        What was done to the input, for the user.
    trusted_cov : bool
        A covariance was given, and its pattern needed no mending.
    window : slice
        The window's samples in the recording.
    reference : Baseline
        The baseline's.
    deviations : ndarray (groups, channels, samples) or None
        From Epochs: how groups of trials differ from their mean, at the level of the average.
    held_out : ndarray (segments, rank, samples) or None
        Those or else the baseline, whitened as new noise would be; set by :meth:`recalibrated`.
    error : ForwardError
        How wrong the lead field may be.
    bem : mne.bem.ConductorModel or None
        The forward model's conductor, if it is known.
    anatomy : Anatomy or None
    whole : mne.Evoked
        Like ``measured``, for the whole recording.
    first_whitener : ndarray (rank, channels)
        Before any recalibration.
    """

    measured: mne.Evoked
    lead_field: Floats
    typical_fields: Floats
    whitener: Floats
    projector: Floats
    baseline: Floats
    sources: SourceSpace
    forward: mne.Forward
    info: mne.Info
    notes: tuple[str, ...]
    calibrated: bool = False
    trusted_cov: bool = False
    window: slice = field(default_factory=lambda: slice(None))
    reference: Baseline = field(default_factory=lambda: Baseline(slice(0, 0)))
    deviations: Floats | None = None
    held_out: Floats | None = None
    error: ForwardError = field(default_factory=ForwardError)
    bem: ConductorModel | None = None
    anatomy: Anatomy | None = None
    whole: mne.Evoked | None = None
    first_whitener: Floats | None = None

    @classmethod
    def from_mne(
        cls,
        recording: mne.Evoked | mne.BaseEpochs,
        forward: mne.Forward,
        noise_cov: mne.Covariance | None = None,
        *,
        tmin: float | None = None,
        tmax: float | None = None,
        loose: float = 1.0,
        baseline: BaselineInterval = "auto",
    ) -> Self:
        """Check that the inputs belong together, correct the baseline, and whiten.

        ``noise_cov`` describes single trials, as in MNE; without it the noise is estimated from
        the trials or the baseline. ``loose`` runs from 0 (normal to a surface) to 1 (free).
        ``baseline`` is as in `localize`.
        """
        problem = cls(**prepared(recording, forward, noise_cov, tmin, tmax, loose, baseline))
        return problem if noise_cov else replace(problem.recalibrated(), notes=problem.notes)

    def in_head(
        self, error: ForwardError, bem: ConductorModel | None, anatomy: Anatomy | None
    ) -> Self:
        """Return the problem with the lead field's error and, once it is checked, its conductor.

        If the data's header and the forward model place the head differently, either may be
        right, so the difference joins the error.
        """
        names, modelled = self.measured.ch_names, self.forward["info"]
        if not self.measured.data.any():
            raise InputError("The data are zero throughout the window; choose another.")
        if not isinstance(bem, ConductorModel | None):
            raise InputError(
                f"bem must be a sphere or a BEM solution, not {type(bem).__name__}; "
                "see mne.make_sphere_model, mne.make_bem_solution and mne.read_bem_solution."
            )
        if anatomy is not None:
            geometry.check_anatomy(anatomy, self.forward)
        if bem is not None:
            placed = sorted(set(names) - set(geometry.unplaced(self.info, names)))
            where = self.info.copy()
            where["dev_head_t"] = modelled["dev_head_t"]
            geometry.check_conductor(where, placed, bem, self.forward["mri_head_t"])
        notes = self.notes
        if error.movement is not None:  # a model averaged over a trace has a place of its own
            notes = tuple(note for note in notes if not isinstance(note, geometry.HeadElsewhere))
        elif np.any(self.kinds != "eeg"):
            pose = pose_between(modelled["dev_head_t"]["trans"], self.info["dev_head_t"]["trans"])
            if np.abs(pose).max() > 1e-5:
                error = replace(error, movement=np.outer(pose, pose))
        return replace(self, error=error, bem=bem, anatomy=anatomy, notes=notes)

    @property
    def template_error(self) -> float:
        """The spread, in metres, that a forward model made in a template adds to a position."""
        on_template = self.forward["src"][0].get("subject_his_id") == template_head.NAME
        return CONDUCTOR_ERROR if on_template and self.anatomy and self.anatomy.error else 0.0

    @cached_property
    def gain(self) -> Floats:
        """The whitened lead field, (rank, locations x orientations)."""
        return self.whitener @ self.lead_field

    @cached_property
    def data(self) -> Floats:
        """The whitened window, (rank, times)."""
        return self.whitener @ self.measured.data

    @cached_property
    def response(self) -> Response:
        """The size of the window's largest map, against the noise."""
        return Response.of(self)

    @cached_property
    def kinds(self) -> np.ndarray:
        """Each channel's type: mag, grad or eeg."""
        return np.array(self.measured.get_channel_types())

    @property
    def rank(self) -> int:
        return len(self.whitener)

    @property
    def times(self) -> Floats:
        return self.measured.times

    @property
    def all_times(self) -> Floats:
        return self.times if self.whole is None else self.whole.times

    def over(self, window: slice) -> Self:
        """Return the problem for other samples of the recording, with the same noise model."""
        return replace(self, measured=cropped(self.whole, window), window=window)

    def column_scale(self, depth: float = 1.0, limit: float = 30.0) -> Floats:
        """Return each column's prior standard deviation, from depth and orientation.

        Solve on ``gain * scale`` and multiply the solution by ``scale``. With ``depth=1`` every
        location's whitened field has unit norm, but none is raised over ``limit`` times as much
        as the strongest, since the centre of a sphere is silent. ``depth=0`` treats all alike.
        """
        scale = self.sources.orientation_scale
        squares = np.einsum("ij,ij->j", self.gain, self.gain).reshape(scale.shape)
        norms = np.sqrt(np.sum(squares * scale**2, axis=1))
        # A percentile, because a few locations beside a BEM surface have wild fields.
        strong = np.percentile(norms, 99)
        if strong == 0:
            raise InputError("The forward model is zero on the channels in use; recompute it.")
        relative = np.maximum(norms / strong, 1 / limit) ** as_number(depth, "depth", 0, 1)
        return (scale / (strong * relative[:, None])).ravel()

    def recalibrated(self) -> Self:
        """Return the problem with its whitener checked against the measured noise, and mended."""
        samples = self.baseline[None] if self.deviations is None else self.deviations
        if self.calibrated:
            return self
        diffuse = self._diffuse
        if self.deviations is None and self.trusted_cov:
            remedy = overfit_remedy(self.whitener, self.data, diffuse, bool(samples.size))
            if remedy is not None:
                note = (
                    "The covariance does not whiten the noise in the window, so it was regularised."
                )
                mended = replace(self, whitener=remedy @ self.whitener, notes=(*self.notes, note))
                return replace(mended, trusted_cov=False).recalibrated()
        if not samples.size:
            return self
        whitened = self.whitener @ samples
        variance = np.vdot(whitened, whitened) / whitened.size
        if variance <= 1e-12 * np.mean(self.data**2):  # simulated without noise
            return replace(self, deviations=None, calibrated=True)
        found = recalibration(self.whitener, whitened, self.kinds, diffuse)
        if not found.reshaped and 0.8 < variance < 1.25:
            return replace(self, calibrated=True, held_out=whitened)
        source = "baseline" if self.deviations is None else "trials"
        note = (
            f"The covariance does not match the {source} "
            f"(whitened variance {variance:.2g}"
            f"{', and another spatial pattern' if found.reshaped else ''}), so it was recalibrated."
        )
        return replace(
            self,
            whitener=found.correction @ self.whitener,
            notes=(*self.notes, note),
            calibrated=True,
            held_out=found.held_out,
            trusted_cov=self.trusted_cov and not found.reshaped,
        )

    @cached_property
    def resting_whitener(self) -> Floats:
        """A whitener that has not seen how the response varies between trials.

        One that has would use the noise to cancel that variation, and so shrink every contrast.
        """
        first = self.first_whitener
        if self.deviations is None or first is None:
            return self.whitener
        if self.reference.length < MIN_BASELINE:
            return first
        resting = first @ self.deviations[..., self.reference.samples]
        if not resting.any():
            return first
        return recalibration(first, resting, self.kinds, self._diffuse).correction @ first

    @property
    def _diffuse(self) -> Floats | None:
        return self.typical_fields if len(self.sources.positions) >= FEWEST_LOCATIONS else None

    def to_evoked(self, values: Floats, comment: str) -> mne.Evoked:
        """Wrap sensor values (channels, times) like the measured window."""
        evoked = self.measured.copy()
        evoked.data, evoked.comment = values, comment
        return evoked
