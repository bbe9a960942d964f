"""CTF datasets. MNE reads each as continuous, though it may hold trials or an average."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import mne
import numpy as np

from ...problem.limits import check_recording_size
from ..events import events_of_trials, read_events


@dataclass(frozen=True)
class _Layout:
    """From the .res4 header; MNE reads these fields, but does not offer them."""

    averaged: int
    samples: int  # in a trial
    before_trigger: int

    @classmethod
    def of(cls, dataset: Path) -> Self:
        with (dataset / dataset.with_suffix(".res4").name).open("rb") as file:
            return cls(*struct.unpack(">776xh510xi24xi", file.read(1320)))


def read(dataset: Path) -> mne.io.BaseRaw:
    # Averaging can zero the clock channel, which MNE would take for the end of the data.
    clock = "ignore" if _Layout.of(dataset).averaged > 1 else "truncate"
    return mne.io.read_raw_ctf(dataset, system_clock=clock)


def as_acquired(raw: mne.io.BaseRaw, dataset: Path, notes: list[str]) -> Any:
    """Return the average or the trials that the dataset holds, or else the continuous data."""
    layout, sfreq = _Layout.of(dataset), raw.info["sfreq"]
    count, start = raw.n_times // layout.samples, -layout.before_trigger / sfreq
    if layout.averaged > 1:
        if count > 1:
            notes.append("The dataset's first trial is its average; the others were not used.")
        data = raw.get_data(stop=layout.samples)
        return [mne.EvokedArray(data, raw.info, start, "average", layout.averaged)]
    if count < 2 or layout.before_trigger <= 0:
        return raw
    check_recording_size(count, raw.info["nchan"], layout.samples)
    triggers = raw.first_samp + layout.before_trigger + layout.samples * np.arange(count)
    events, numbers = events_of_trials(triggers, read_events(raw, required=False), sfreq)
    stop = start + (layout.samples - 1) / sfreq
    return mne.Epochs(raw, events, numbers, start, stop, baseline=None, proj=False)
