"""From MNE objects to a whitened regression."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import mne
import numpy as np
from mne.bem import ConductorModel

from ..._checks import as_number
from ..._types import Floats, Ints
from ...exceptions import InputError
from ..head import template_head
from ..head.anatomy import CONDUCTOR_ERROR, Anatomy
from ..head.pose import pose_between
from ..head.source_space import SourceSpace, unpack_forward
from . import whitening
from .baseline import MIN_BASELINE, Baseline, Choice, time_window
from .channels import faulty_channels, kind_scale, usable_channels
from .consistency import geometry, header
from .consistency.sizes import check_sizes
from .covariance import overfit_remedy, recalibration
from .deviations import trial_deviations
from .forward_error import ForwardError
from .limits import check_lead_field_size, check_recording_size
from .messages import listed
from .noise import noise_variances, stated_covariance
from .response import Response

Recording: TypeAlias = mne.Evoked | mne.BaseEpochs

FEWEST_LOCATIONS = 20  # with fewer, activity everywhere is no different from a source
_TYPICAL_LOCATIONS = 500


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
        baseline: Choice = "auto",
    ) -> Self:
        """Check that the inputs belong together, correct the baseline, and whiten.

        ``noise_cov`` describes single trials, as in MNE; without it the noise is estimated from
        the trials or the baseline. ``loose`` runs from 0 (normal to a surface) to 1 (free).
        ``baseline`` is as in `localize`.
        """
        _check_inputs(recording, forward, noise_cov)
        evoked = recording if isinstance(recording, mne.Evoked) else recording.average()
        header.check_content(evoked)
        window = time_window(evoked.times, tmin, tmax)
        names, notes = usable_channels(evoked.info, forward, noise_cov)
        header.check_coils(evoked.info, forward["info"], names)
        notes += geometry.check_forward(evoked.info, names, forward)

        data = _finite_data(evoked, names)
        reference = Baseline.of(data, evoked.times, window, baseline, evoked.baseline)
        data, quiet = reference.corrected(data), reference.noise(data)
        notes += reference.notes
        kinds = np.array(evoked.get_channel_types(names))
        stated = None if noise_cov is None else stated_covariance(noise_cov, names) / evoked.nave
        good = _working_channels(names, data, quiet, kinds, stated, notes)
        names, kinds = [names[row] for row in good], kinds[good]

        shielding, remarks = header.shielding_projections(evoked.info, names)
        projections = [*evoked.info["projs"], *(noise_cov["projs"] if noise_cov else ())]
        ssp = whitening.projector(projections + shielding, names, kinds)
        data, quiet = ssp @ data[good], ssp @ quiet[good]
        if (deviations := trial_deviations(recording, names, reference)) is not None:
            deviations = ssp @ deviations
        sources, lead_field = _lead_field(forward, names, loose)
        fields = _typical_fields(lead_field, sources, kinds)
        notes += remarks + check_sizes(data, ssp @ fields, kinds)

        if stated is None:
            covariance = noise_variances(quiet[None] if deviations is None else deviations, kinds)
            origin = f"{evoked.nave} trials"
            if deviations is None:
                origin = f"{quiet.shape[1]} baseline samples"
            notes.append(f"The noise was estimated from {origin}.")
        else:
            covariance = stated[np.ix_(good, good)]
        whitener, ssp = whitening.whitener(
            covariance, ssp, evoked.info, names, data, deviations, fields
        )
        notes.append(f"{len(names)} channels were used, of rank {len(whitener)}.")
        with mne.use_log_level("error"):
            whole = evoked.copy() if names == evoked.ch_names else evoked.copy().pick(names)
        whole.data = data
        problem = cls(
            _cropped(whole, window),
            lead_field,
            whitener,
            ssp,
            quiet,
            sources,
            forward,
            evoked.info,
            tuple(notes),
            trusted_cov=stated is not None,
            window=window,
            reference=reference,
            deviations=deviations,
            whole=whole,
            first_whitener=whitener,
        )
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
        if error.movement is None and np.any(self.kinds != "eeg"):
            pose = pose_between(modelled["dev_head_t"]["trans"], self.info["dev_head_t"]["trans"])
            if np.abs(pose).max() > 1e-5:
                error = replace(error, movement=np.outer(pose, pose))
        return replace(self, error=error, bem=bem, anatomy=anatomy)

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
        return replace(self, measured=_cropped(self.whole, window), window=window)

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

    @cached_property
    def typical_fields(self) -> Floats:
        """Fields (channels, fields) from all over the source space, none of them wild."""
        return _typical_fields(self.lead_field, self.sources, self.kinds)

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
        variance = np.mean(whitened**2)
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


def _check_inputs(recording: Any, forward: Any, noise_cov: Any) -> None:
    if isinstance(recording, list):
        conditions = listed([repr(getattr(item, "comment", item)) for item in recording])
        raise InputError(f"The data are a list of conditions ({conditions}); pass one of them.")
    for value, name, kind, wanted in (
        (recording, "The data", mne.Evoked | mne.BaseEpochs, "an mne.Evoked or mne.Epochs"),
        (forward, "forward", mne.Forward, "an mne.Forward"),
        (noise_cov, "noise_cov", mne.Covariance | None, "an mne.Covariance or None"),
    ):
        if not isinstance(value, kind):
            raise InputError(f"{name} must be {wanted}, not {type(value).__name__}.")
    check_lead_field_size(forward["nchan"], forward["sol"]["ncol"])
    trials = 1 if isinstance(recording, mne.Evoked) else len(recording.events)
    check_recording_size(trials, len(recording.ch_names), len(recording.times))


def _finite_data(evoked: mne.Evoked, names: list[str]) -> Floats:
    data = np.asarray(evoked.get_data(names), float)
    if not (finite := np.isfinite(data)).all():
        row, sample = np.unravel_index(finite.argmin(), data.shape)
        raise InputError(
            f"Channel {names[row]} holds NaN or infinity at sample {sample} "
            f"({evoked.times[sample]:.4g} s); mark it as bad or repair it."
        )
    return data


def _working_channels(
    names: list[str],
    data: Floats,
    baseline: Floats,
    kinds: np.ndarray,
    covariance: Floats | None,
    notes: list[str],
) -> Ints:
    spread = None if covariance is None else np.sqrt(np.abs(np.diag(covariance)))
    dead, wild = faulty_channels(data, baseline, kinds, spread)
    for fault, mask in (("dead", dead), ("wild", wild)):
        if mask.any():
            notes.append(f"Left out, {fault}: {listed(np.array(names)[mask].tolist())}.")
    if len(good := np.flatnonzero(~(dead | wild))) < 2:
        raise InputError("Fewer than two channels are usable; check the data and covariance.")
    return good


def _lead_field(forward: mne.Forward, names: list[str], loose: float) -> tuple[SourceSpace, Floats]:
    sources, lead_field = unpack_forward(forward, names, as_number(loose, "loose", 0, 1))
    if not (finite := np.isfinite(lead_field).all(axis=1)).all():
        raise InputError(
            f"The forward model holds NaN or infinity for {names[finite.argmin()]}; "
            "mark that channel as bad or recompute the model."
        )
    return sources, lead_field


def _typical_fields(lead_field: Floats, sources: SourceSpace, kinds: np.ndarray) -> Floats:
    blocks = lead_field.reshape(len(kinds), -1, sources.n_orient)
    blocks = blocks[:, :: -(-blocks.shape[1] // _TYPICAL_LOCATIONS)]
    norms = np.linalg.norm(blocks / kind_scale(blocks, kinds)[:, None, None], axis=(0, 2))
    # A few locations beside a BEM surface have fields far too large.
    limit = np.percentile(norms, 90)
    if limit == 0:
        raise InputError("The forward model is zero on the channels in use; recompute it.")
    return (blocks * (limit / np.maximum(norms, limit))[:, None]).reshape(len(blocks), -1)


def _cropped(whole: mne.Evoked, window: slice) -> mne.Evoked:
    if window.stop - window.start == len(whole.times):
        return whole
    return whole.copy().crop(*whole.times[window][[0, -1]], verbose="error")
