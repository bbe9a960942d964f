"""One condition of an evoked, epochs or continuous file."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..._checks import as_choice, as_number
from ..._progress import step
from ...exceptions import InputError
from ..io.conditions import choose, numbered
from ..io.events import read_events
from ..io.reading import reading
from ..problem import Recording
from ..problem.channels import listed
from .job import Job

_EPOCH = (-0.2, 0.5)  # seconds, unless the window says otherwise
_LONGEST_REACH = 10.0  # seconds from an event
MAX_VALUES = 4 * 10**9  # in all trials together: 32 GB
_ARTEFACT = 5.0  # times a channel's usual range in a trial
_KINDS = {"all": ("mag", "grad", "eeg"), "meg": ("mag", "grad")} | {
    kind: (kind,) for kind in ("mag", "grad", "eeg")
}


def read_recording(job: Job, notes: list[str]) -> tuple[Recording, np.ndarray | None]:
    """Return the job's condition, and for a continuous file each trial's time in seconds."""
    remedy = "give an undamaged evoked, epochs or raw file"
    with reading(job.data, "data", remedy):
        opened = _open(job.data)
        if isinstance(opened, mne.io.BaseRaw):
            epochs = _cut(opened, job, notes)
            return epochs, epochs.events[:, 0] / opened.info["sfreq"]
        if job.events or job.highpass is not None:
            raise InputError("--events and --highpass need a continuous recording; leave them out.")
        if isinstance(opened, list):
            names = numbered([evoked.comment or "unnamed" for evoked in opened])
            recording = opened[names.index(choose(job.condition, names)[0])]
        else:
            codes = {
                name: code for name, code in opened.event_id.items() if code in opened.events[:, 2]
            }
            chosen = [codes[name] for name in choose(job.condition, list(codes), pool=True)]
            recording = opened[np.isin(opened.events[:, 2], chosen)].load_data()
            recording.event_id = {name: code for name, code in codes.items() if code in chosen}
        return _filtered(_picked(recording, job), job, notes), None


def _open(path: Path) -> Any:
    # Projectors stay off until the bad channels are known, or they would spread their faults.
    if path.name.lower().endswith((".fif", ".fif.gz")):
        with suppress(ValueError):
            evokeds = mne.read_evokeds(path, proj=False)
            if averages := [evoked for evoked in evokeds if evoked.kind == "average"]:
                return averages
        with suppress(ValueError):
            return mne.read_epochs(path, proj=False, preload=False)
    return mne.io.read_raw(path)


def _picked(recording: Any, job: Job) -> Any:
    """Mark the job's bad channels, and keep the kinds that it asks for."""
    bads = [_channel(typed, recording.ch_names) for typed in job.bads]
    recording.info["bads"] = sorted({*recording.info["bads"], *bads})
    wanted = _KINDS[as_choice(job.channels, "--channels", _KINDS)]
    kinds = np.array(recording.get_channel_types())
    keep = np.isin(kinds, wanted)
    if not (keep & ~np.isin(recording.ch_names, recording.info["bads"])).any():
        raise InputError(
            f"The data have no good {' or '.join(wanted)} channel; "
            f"their kinds are {', '.join(np.unique(kinds))}."
        )
    if recording.compensation_grade and (kinds[keep] != "eeg").any():
        keep |= kinds == "ref_meg"
    return recording.pick(np.flatnonzero(keep))


def _channel(typed: str, names: list[str]) -> str:
    """The channel meant, whatever the case and spaces, and with or without CTF's scanner number."""
    pattern = re.escape(typed.replace(" ", "")) + r"(-\d+)?"
    alike = [name for name in names if re.fullmatch(pattern, name.replace(" ", ""), re.IGNORECASE)]
    if typed not in names and len(alike) != 1:
        raise InputError(
            f"The data have no channel {typed!r}; theirs are {listed(alike or names)}."
        )
    return typed if typed in names else alike[0]


def _filtered(recording: Any, job: Job, notes: list[str]) -> Any:
    edges = {"high": job.highpass, "low": job.lowpass}
    highest = 0.49 * recording.info["sfreq"]
    applied = [
        f"{side}-pass at {as_number(edge, f'--{side}pass', 0, highest, above_low=True):g} Hz"
        for side, edge in edges.items()
        if edge is not None
    ]
    if not applied:
        return recording
    if job.highpass and job.lowpass and job.highpass >= job.lowpass:
        raise InputError("--highpass must be below --lowpass.")
    notes.append(f"The data were filtered: {' and '.join(applied)}.")
    with step("Filtering"):
        loaded = recording.load_data() if isinstance(recording, mne.io.BaseRaw) else recording
        return loaded.filter(job.highpass, job.lowpass)


def _cut(raw: mne.io.BaseRaw, job: Job, notes: list[str]) -> mne.Epochs:
    start, stop = job.tmin or 0.0, job.tmax or 0.0
    if not (abs(start) <= _LONGEST_REACH and abs(stop) <= _LONGEST_REACH):
        raise InputError(
            f"The window must lie within {_LONGEST_REACH:g} s of the event; "
            "give --tmin and --tmax in seconds."
        )
    found = read_events(raw, job.events)
    names = choose(job.condition, list(found), pool=True)
    samples = np.unique(np.concatenate([found[name] for name in names]))
    raw = _picked(raw, job)
    span = min(_EPOCH[0], start), max(_EPOCH[1] + max(start, 0) if job.tmax is None else stop, 0)
    if len(samples) * raw.info["nchan"] * np.ptp(span) * raw.info["sfreq"] > MAX_VALUES:
        raise InputError(
            f"The {len(samples)} trials hold over {MAX_VALUES:.0e} values; check the events, or "
            "average them in MNE and give the evoked file."
        )
    raw = _filtered(raw, job, notes)
    events = np.column_stack([samples, np.zeros_like(samples), np.ones_like(samples)])
    with step("Cutting trials"):
        epochs = mne.Epochs(raw, events, {" + ".join(names): 1}, *span, proj=False, preload=True)
    if not len(epochs):
        raise InputError(
            f"None of the {len(samples)} trials, from {span[0]:g} to {span[1]:g} s around an "
            "event, lies within the good parts of the recording; check the events and the window."
        )
    complete = len(epochs)
    epochs.drop(_artefacts(epochs))
    lost = {
        "incomplete or marked bad": len(samples) - complete,
        "with an artefact": complete - len(epochs),
    }
    notes.append(
        f"Trials ran from {span[0]:g} to {span[1]:g} s; {len(epochs)} of {len(samples)} were used"
        + "".join(f", {count} {reason} left out" for reason, count in lost.items() if count)
        + "."
    )
    return epochs


def _artefacts(epochs: mne.Epochs) -> np.ndarray:
    """The trials in which a channel jumps, unless that is most of them."""
    good = mne.pick_types(epochs.info, meg=True, eeg=True, ref_meg=False)
    ranges = np.ptp(epochs.get_data(copy=False), axis=2)[:, good]
    usual = np.median(ranges, axis=0)
    jumps = (ranges > _ARTEFACT * usual) & (usual > 0)
    spoilt = jumps.any(axis=1)
    return np.flatnonzero(spoilt & (spoilt.mean() <= 0.5))
