"""The noise covariance in a file, or that of a recording of noise."""

from contextlib import suppress

import mne
import numpy as np

from ..._progress import step
from ...exceptions import InputError
from ..io.reading import reading
from ..io.recordings import open_recording
from ..problem import Recording
from .filters import PIECE, Filters
from .job import Job

_REMEDY = "give a -cov.fif file, or a continuous recording of noise"


def read_noise(job: Job, recording: Recording, notes: list[str]) -> mne.Covariance:
    assert job.cov is not None
    with reading(job.cov, "covariance", _REMEDY):
        if job.cov.is_file():
            with suppress(ValueError):  # it holds none
                return mne.read_cov(job.cov)
        opened = open_recording(job.cov, role="covariance", remedy=_REMEDY)
        if not isinstance(opened.content, mne.io.BaseRaw):
            raise ValueError("it holds trials or averages")
        notes += opened.notes
        with step("Computing the noise covariance"):
            return _covariance(opened.content, recording, job.notch, notes)


def _covariance(
    raw: mne.io.BaseRaw, recording: Recording, notch: float | None, notes: list[str]
) -> mne.Covariance:
    """Treat the noise as the data were: the same band, compensation grade and length of trial."""
    ours, theirs = recording.info, raw.info
    names = [
        name
        for name in (
            ours.ch_names[pick] for pick in mne.pick_types(ours, True, True, ref_meg=False)
        )
        if name in theirs.ch_names
    ]
    if not names:
        raise InputError("The noise recording has none of the data's channels; give this system's.")
    if raw.compensation_grade != recording.compensation_grade and "mag" in recording:
        raw.apply_gradient_compensation(recording.compensation_grade)
    filters = Filters(
        ours["highpass"] if ours["highpass"] > 1.01 * theirs["highpass"] else None,
        ours["lowpass"] if ours["lowpass"] < 0.98 * theirs["lowpass"] else None,
        notch,
    )
    count = min(raw.n_times, PIECE // theirs["nchan"])
    piece = filters.piece(raw, raw.first_samp, raw.first_samp + count - 1)
    data = piece.get_data(names, stop=count, reject_by_annotation="omit")
    seconds = max(np.ptp(recording.times), 0.2)
    length = min(round(seconds * theirs["sfreq"]), data.shape[1])
    if length < 2:
        raise InputError("All of the noise recording is marked bad; give another.")
    trials = data[:, : data.shape[1] // length * length].reshape(len(names), -1, length)
    samples = (trials - trials.mean(axis=2, keepdims=True)).reshape(len(names), -1)
    notes.append(
        f"The noise covariance is that of {samples.shape[1] / theirs['sfreq']:.3g} s of the noise "
        f"recording{f', after a {filters}' if filters else ''}."
    )
    bads = [name for name in theirs["bads"] if name in names]
    applied = [projection for projection in theirs["projs"] if projection["active"]]
    freedom = trials.shape[1] * (length - 1)
    return mne.Covariance(samples @ samples.T / freedom, names, bads, applied, freedom)
