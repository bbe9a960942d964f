"""One condition of an evoked, epochs or continuous file."""

import re
from typing import Any

import mne
import numpy as np

from ..._checks import as_choice
from ..._progress import step
from ..._types import Floats
from ...exceptions import InputError
from ..io.conditions import choose, lookalikes, numbered
from ..io.electrodes import place_electrodes
from ..io.events import read_events
from ..io.reading import reading
from ..io.recordings import Opened, open_recording
from ..io.recordings.kit import Digitisation
from ..io.recordings.opening import FIF
from ..problem import Recording
from ..problem.consistency.header import derived_channels
from ..problem.limits import check_recording_size
from ..problem.messages import Doubt, listed
from .filters import Filters
from .job import Job
from .trials import cut_trials

_KINDS = {"all": ("mag", "grad", "eeg"), "meg": ("mag", "grad")} | {
    kind: (kind,) for kind in ("mag", "grad", "eeg")
}


def open_data(job: Job) -> Opened:
    return open_recording(job.data, Digitisation(job.markers, job.head_points, job.head_shape))


def read_condition(job: Job, opened: Opened, notes: list[str]) -> tuple[Recording, Floats | None]:
    """Return the job's condition, and for a continuous file each trial's time in seconds."""
    content = opened.content
    notes += opened.notes
    with reading(job.data, "data", "give an undamaged evoked, epochs or raw file"):
        sfreq = opened.info["sfreq"]
        if filters := Filters.of(job, sfreq):
            notes.append(f"The data were filtered: {filters}.")
        if isinstance(content, mne.io.BaseRaw):
            found = read_events(content, job.events, triggers=not opened.lists_events)
            names = choose(job.conditions[0], list(found), pool=True)
            if left := lookalikes(names, list(found)):
                notes.append(
                    Doubt(
                        f"{sum(len(found[name]) for name in left)} events were left out whose name "
                        "differs only in case or spelling; rename them if they belong."
                    )
                )
            samples = np.unique(np.concatenate([found[name] for name in names]))
            raw = _picked(content.copy(), job, notes)
            epochs = cut_trials(raw, samples, " + ".join(names), job, filters, notes)
            return epochs, epochs.events[:, 0] / sfreq
        if job.events or job.highpass or job.notch:
            raise InputError(
                "`events`, `highpass` and `notch` need a continuous recording; leave them out."
            )
        recording = _picked(_stored_condition(content, job.conditions[0]), job, notes)
        if filters:
            with step("Filtering"):
                filters.applied(recording)
        return recording, None


def _stored_condition(content: Any, condition: str | None) -> Recording:
    if isinstance(content, list):
        names = numbered([evoked.comment or "unnamed" for evoked in content])
        return content[names.index(choose(condition, names)[0])].copy()
    codes = {name: code for name, code in content.event_id.items() if code in content.events[:, 2]}
    chosen = [codes[name] for name in choose(condition, list(codes), pool=True)]
    wanted = np.isin(content.events[:, 2], chosen)
    check_recording_size(wanted.sum(), len(content.ch_names), len(content.times))
    epochs = content[wanted].load_data()
    if not len(epochs):
        raise InputError("Every trial of that condition is marked bad; choose another.")
    epochs.event_id = {name: code for name, code in codes.items() if code in chosen}
    return epochs


def _picked(recording: Any, job: Job, notes: list[str]) -> Any:
    """Mark the job's bad channels, place its electrodes, and keep the kinds that it asks for."""
    bads = [_channel(typed, recording.ch_names) for typed in job.bads]
    recording.info["bads"] = sorted({*recording.info["bads"], *bads})
    wanted = _KINDS[as_choice(job.channels, "`channels`", _KINDS)]
    derived, remarks = derived_channels(recording.info) if "eeg" in wanted else ([], [])
    if wanted == ("eeg",) and "eeg" in recording:
        recording.pick("eeg")
    if "eeg" in wanted and (job.montage or not job.forward):
        montage = None if job.montage is None else str(job.montage)
        remarks += place_electrodes(recording, montage, job.data.name.lower().endswith(FIF))
    notes += remarks
    kinds = np.array(recording.get_channel_types())
    keep = np.isin(kinds, wanted) & ~np.isin(recording.ch_names, derived)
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
    pattern = re.escape("".join(typed.split())) + r"(-\d+)?"
    alike = [name for name in names if re.fullmatch(pattern, name.replace(" ", ""), re.IGNORECASE)]
    if typed not in names and len(alike) != 1:
        raise InputError(
            f"The data have no channel {typed!r}; theirs are {listed(alike or names)}."
        )
    return typed if typed in names else alike[0]
