"""From MNE objects to a whitened regression."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import mne
import numpy as np
from mne.bem import ConductorModel

from ..._checks import as_number
from ..._types import Floats
from ...exceptions import InputError
from ..head.forward_error import ForwardError
from ..head.source_space import SourceSpace, unpack_forward
from . import whitening
from .channels import faulty_channels, kind_scale, listed, usable_channels
from .covariance import overfit_remedy, recalibration
from .deviations import trial_deviations
from .response import Response

Recording: TypeAlias = mne.Evoked | mne.BaseEpochs

MIN_BASELINE = 10  # samples; the mean of fewer adds more noise than it removes
MAX_LOCATIONS = 400_000  # above a full-resolution cortex
MAX_SAMPLES = 200_000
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
    deviations : ndarray (groups, channels, samples) or None
        From Epochs: how groups of trials differ from their mean, at the level of the average.
    held_out : ndarray (segments, rank, samples) or None
        Those or else the baseline, whitened as new noise would be; set by :meth:`recalibrated`.
    error : ForwardError
        How wrong the lead field may be.
    bem : mne.bem.ConductorModel or None
        The forward model's conductor, if it is known.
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
    deviations: Floats | None = None
    held_out: Floats | None = None
    error: ForwardError = field(default_factory=ForwardError)
    bem: ConductorModel | None = None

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
    ) -> Self:
        """Match channels by name, correct the baseline, and whiten.

        ``noise_cov`` describes single trials, as in MNE; without it the noise is estimated from
        the trials or the baseline. ``loose`` runs from 0 (normal to a surface) to 1 (free).
        """
        _check_inputs(recording, forward, noise_cov)
        evoked = recording if isinstance(recording, mne.Evoked) else recording.average()
        window = time_window(evoked.times, tmin, tmax)
        names, notes = usable_channels(evoked.info, forward, noise_cov)
        data, baseline = _data_and_baseline(evoked, names, notes)
        deviations = trial_deviations(recording, names, evoked.times < 0 if baseline.size else None)
        kinds = np.array(evoked.get_channel_types(names))
        stated = None if noise_cov is None else _stated_covariance(noise_cov, names) / evoked.nave

        spread = None if stated is None else np.sqrt(np.abs(np.diag(stated)))
        dead, wild = faulty_channels(data, baseline, kinds, spread)
        for fault, mask in (("dead", dead), ("wild", wild)):
            if mask.any():
                notes.append(f"Left out, {fault}: {listed(np.array(names)[mask].tolist())}.")
        good = np.flatnonzero(~(dead | wild))
        if len(good) < 2:
            raise InputError("Fewer than two channels are usable; check the data and covariance.")
        names, kinds = [names[row] for row in good], kinds[good]

        projections = [*evoked.info["projs"], *(noise_cov["projs"] if noise_cov else ())]
        ssp = whitening.projector(projections, names, kinds)
        data, baseline = ssp @ data[good], ssp @ baseline[good]
        if deviations is not None:
            deviations = ssp @ deviations[:, good]
        if stated is None:
            covariance = _noise_variances(
                baseline[None] if deviations is None else deviations, kinds
            )
            origin = f"{evoked.nave} trials"
            if deviations is None:
                origin = f"{baseline.shape[1]} baseline samples"
            notes.append(f"The noise was estimated from {origin}.")
        else:
            covariance = stated[np.ix_(good, good)]
        whitener = whitening.whitener(covariance, ssp, kinds, data, _sss_rank(evoked.info))
        notes.append(f"{len(names)} channels were used, of rank {len(whitener)}.")

        sources, lead_field = unpack_forward(forward, names, as_number(loose, "loose", 0, 1))
        if not (finite := np.isfinite(lead_field).all(axis=1)).all():
            raise InputError(
                f"The forward model holds NaN or infinity for {names[finite.argmin()]}; "
                "mark that channel as bad or recompute the model."
            )
        measured = _cropped(evoked, names, data, window)
        problem = cls(
            measured, lead_field, whitener, ssp, baseline, sources, forward, evoked.info, (*notes,)
        )
        problem = replace(
            problem, window=window, deviations=deviations, trusted_cov=stated is not None
        )
        return problem if noise_cov else replace(problem.recalibrated(), notes=problem.notes)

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
        blocks = self.lead_field.reshape(len(self.kinds), -1, self.sources.n_orient)
        blocks = blocks[:, :: -(-blocks.shape[1] // _TYPICAL_LOCATIONS)]
        norms = np.linalg.norm(blocks / kind_scale(blocks, self.kinds)[:, None, None], axis=(0, 2))
        # A few locations beside a BEM surface have fields far too large.
        limit = np.percentile(norms, 90)
        if limit == 0:
            raise InputError("The forward model is zero on the channels in use; recompute it.")
        return (blocks * (limit / np.maximum(norms, limit))[:, None]).reshape(len(blocks), -1)

    def recalibrated(self) -> Self:
        """Return the problem with its whitener checked against the measured noise, and mended."""
        samples = self.baseline[None] if self.deviations is None else self.deviations
        if self.calibrated:
            return self
        diffuse = self.typical_fields if len(self.sources.positions) >= FEWEST_LOCATIONS else None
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
    if forward["nsource"] > MAX_LOCATIONS:
        raise InputError(f"The forward model has over {MAX_LOCATIONS} locations; use fewer.")
    if len(recording.times) > MAX_SAMPLES:
        raise InputError(f"The data have over {MAX_SAMPLES} samples; crop or decimate them.")


def time_window(times: Floats, tmin: float | None, tmax: float | None) -> slice:
    """Return the samples nearest to ``tmin`` through ``tmax``; None is an end of the data."""
    start = times[0] if tmin is None else as_number(tmin, "tmin", -1e9)
    stop = times[-1] if tmax is None else as_number(tmax, "tmax", -1e9)
    slack = (times[1] - times[0]) / 2 if len(times) > 1 else 1e-9
    inside = np.flatnonzero((times > start - slack) & (times <= stop + slack))
    # An end far past the data is milliseconds given for seconds.
    reach = max(times[-1] - times[0], 1.0)
    if start > stop or not len(inside) or stop > times[-1] + reach or start < times[0] - reach:
        raise InputError(
            f"The window {start:g} to {stop:g} s is empty or outside the data, which run from "
            f"{times[0]:.4g} to {times[-1]:.4g} s; give tmin and tmax in seconds."
        )
    return slice(inside[0], inside[-1] + 1)


def _data_and_baseline(
    evoked: mne.Evoked, names: list[str], notes: list[str]
) -> tuple[Floats, Floats]:
    data, times = np.asarray(evoked.get_data(names), float), evoked.times
    if not (finite := np.isfinite(data)).all():
        row, sample = np.unravel_index(finite.argmin(), data.shape)
        raise InputError(
            f"Channel {names[row]} holds NaN or infinity at sample {sample} "
            f"({times[sample]:.4g} s); mark it as bad or repair it."
        )
    before = times < 0
    if evoked.baseline is not None and evoked.baseline[1] < 0:
        before = times <= evoked.baseline[1]  # what follows may be anticipation, not noise
    if before.sum() < MIN_BASELINE or before.all():
        return data, data[:, :0]
    mean = data[:, before].mean(axis=1, keepdims=True)
    baseline = data[:, before] - mean
    if evoked.baseline is None:
        data = data - mean
        notes.append("The data had no baseline correction; the mean before time zero was removed.")
    return data, baseline


def _stated_covariance(noise_cov: mne.Covariance, names: list[str]) -> Floats:
    rows = {name: row for row, name in enumerate(noise_cov.ch_names)}
    order = [rows[name] for name in names]
    full = np.diag(noise_cov.data) if noise_cov["diag"] else noise_cov.data
    covariance = np.asarray(full[np.ix_(order, order)], float)
    valid = np.isfinite(covariance).all(axis=1) & (np.diag(covariance) >= 0)
    if not valid.all():
        raise InputError(
            f"The noise covariance holds NaN, infinity or a negative variance for "
            f"{names[valid.argmin()]}; recompute it."
        )
    spread = np.sqrt(np.diag(covariance))
    if np.any(np.abs(covariance - covariance.T) > 1e-5 * np.outer(spread, spread)):
        raise InputError("The noise covariance is not symmetric; recompute it.")
    return covariance


def _noise_variances(noise: Floats, kinds: np.ndarray) -> Floats:
    """A diagonal covariance from segments of noise, (segments, channels, samples)."""
    if not noise.any():
        raise InputError(
            f"Without a noise covariance the data need at least {MIN_BASELINE} samples of noise "
            "before time zero, or single trials; give a covariance."
        )
    count = noise.size // len(kinds)
    variances = np.einsum("scn,scn->c", noise, noise) / count
    # A short baseline misjudges single channels, so lean on the others of their kind.
    own = count / (count + 100)
    for kind in np.unique(kinds):
        rows = kinds == kind
        variances[rows] = own * variances[rows] + (1 - own) * np.median(variances[rows])
    return np.diag(variances)


def _sss_rank(info: mne.Info) -> int | None:
    for step in info["proc_history"]:
        if rank := step.get("max_info", {}).get("sss_info", {}).get("nfree"):
            return int(rank)
    return None


def _cropped(evoked: mne.Evoked, names: list[str], data: Floats, window: slice) -> mne.Evoked:
    with mne.use_log_level("error"):
        measured = evoked.copy() if names == evoked.ch_names else evoked.copy().pick(names)
        measured.data = data
        return measured.crop(evoked.times[window][0], evoked.times[window][-1])
