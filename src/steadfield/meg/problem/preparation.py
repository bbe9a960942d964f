"""From MNE objects to the parts of a problem."""

import copy
from typing import Any, TypeAlias

import mne
import numpy as np

from ..._checks import as_number
from ..._types import Floats, Ints
from ...exceptions import InputError
from ..head.source_space import SourceSpace, unpack_forward
from . import whitening
from .baseline import Baseline, BaselineInterval, time_window
from .channels import faulty_channels, kind_scale, usable_channels
from .consistency import geometry, header
from .consistency.sizes import check_sizes
from .deviations import trial_deviations
from .limits import check_lead_field_size, check_recording_size
from .messages import listed
from .noise import noise_variances, stated_covariance

Recording: TypeAlias = mne.Evoked | mne.BaseEpochs

_TYPICAL_LOCATIONS = 500


def prepared(
    recording: Recording,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None,
    tmin: float | None,
    tmax: float | None,
    loose: float,
    baseline: BaselineInterval,
) -> dict[str, Any]:
    """Return the fields of `Problem`."""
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
    data, quiet = (whitening.projected(ssp, each[good]) for each in (data, quiet))
    if (deviations := trial_deviations(recording, names, reference)) is not None:
        deviations = whitening.projected(ssp, deviations)
    sources, lead_field = _lead_field(forward, names, loose)
    fields = _typical_fields(lead_field, sources, kinds)
    notes += remarks + check_sizes(data, whitening.projected(ssp, fields), kinds)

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
    return {
        "measured": cropped(whole, window),
        "lead_field": lead_field,
        "typical_fields": fields,
        "whitener": whitener,
        "projector": ssp,
        "baseline": quiet,
        "sources": sources,
        "forward": forward,
        "info": evoked.info,
        "notes": tuple(notes),
        "trusted_cov": stated is not None,
        "window": window,
        "reference": reference,
        "deviations": deviations,
        "whole": whole,
        "first_whitener": whitener,
    }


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
    fields = blocks[:, :: -(-blocks.shape[1] // _TYPICAL_LOCATIONS)].reshape(len(kinds), -1)
    squares = kind_scale(fields, kinds) ** -2 @ fields**2
    norms = np.sqrt(squares.reshape(-1, sources.n_orient).sum(axis=1))
    # A few locations beside a BEM surface have fields far too large.
    limit = np.percentile(norms, 90)
    if limit == 0:
        raise InputError("The forward model is zero on the channels in use; recompute it.")
    return fields * np.repeat(limit / np.maximum(norms, limit), sources.n_orient)


def cropped(whole: mne.Evoked, window: slice) -> mne.Evoked:
    if window.stop - window.start == len(whole.times):
        return whole
    part = copy.copy(whole)  # shares the header, which takes long to copy and is never changed
    return part.crop(*whole.times[window][[0, -1]], verbose="error")
