"""The events of a continuous recording."""

import re
from pathlib import Path

import mne
import numpy as np

from ..._types import Ints
from ...exceptions import InputError
from .reading import reading

_JOIN = re.compile(r"(?i)edge|(bad )?boundary|new segment")  # where two stretches were joined
_AT_THE_TRIGGER = 0.02  # seconds within which an event names its trial
_TABLES = (".tsv", ".csv", ".xlsx")


def read_events(
    raw: mne.io.BaseRaw, path: Path | None = None, triggers: bool = True, required: bool = True
) -> dict[str, Ints]:
    """Return each condition's samples, from a file or else the annotations and trigger channel."""
    if path is None:
        found = (_on_trigger_channel(raw) if triggers else {}) | _annotated(raw)
    else:
        with reading(path, "events", "give an MNE events file or a BIDS events.tsv"):
            is_table = path.suffix.lower() in _TABLES
            found = _in_table(raw, path) if is_table else _by_name(mne.read_events(path))
    found = {name: samples for name, samples in found.items() if len(samples)}
    if required and not found:
        raise InputError("The recording is continuous and no events were found; give `events`.")
    return found


def events_of_trials(
    triggers: Ints, found: dict[str, Ints], sfreq: float
) -> tuple[Ints, dict[str, int]]:
    """Return events and their codes for stored trials, each named by what is at its time zero."""
    reach = _AT_THE_TRIGGER * sfreq
    labels = [
        "/".join(
            name for name, samples in found.items() if np.abs(samples - trigger).min() <= reach
        )
        or "trial"
        for trigger in triggers
    ]
    names, codes = np.unique(labels, return_inverse=True)
    events = np.column_stack([triggers, np.zeros_like(triggers), codes + 1])
    return events, {str(name): code for code, name in enumerate(names, 1)}


def joins(raw: mne.io.BaseRaw) -> Ints:
    """Return the first sample of each unbroken stretch, and the one after the last."""
    marked = [bool(_JOIN.match(name)) for name in raw.annotations.description]
    onsets = raw.annotations.onset[marked] * raw.info["sfreq"]
    return np.unique(np.r_[raw.first_samp, np.ceil(onsets - 0.25), raw.last_samp + 1].astype(int))


def _by_name(events: Ints, codes: dict[str, int] | None = None) -> dict[str, Ints]:
    codes = codes or {str(code): code for code in np.unique(events[:, 2]) if code}
    return {str(name): events[events[:, 2] == code, 0] for name, code in codes.items()}


def _annotated(raw: mne.io.BaseRaw) -> dict[str, Ints]:
    names = sorted({name for name in raw.annotations.description if not _marks_span(name)})
    codes = {name: code for code, name in enumerate(names, 1)}
    return _by_name(*mne.events_from_annotations(raw, codes, regexp=None)) if codes else {}


def _marks_span(name: str) -> bool:
    return name.lower().startswith("bad") or bool(_JOIN.match(name))


def _on_trigger_channel(raw: mne.io.BaseRaw) -> dict[str, Ints]:
    triggers = [raw.ch_names[pick] for pick in mne.pick_types(raw.info, stim=True, exclude=[])]
    # Neuromag's single lines repeat the bits of its summed channel.
    summed = [name for name in ("STI101", "STI 014") if name in triggers][:1]
    found = {}
    for name in summed or triggers:
        # BioSemi keeps the amplifier's state above the code's 16 bits, and codes may then fall.
        mask = 2**16 - 1 if name.lower() == "status" else None
        events = mne.find_events(raw, name, shortest_event=1, mask=mask)
        # Lines that switch a sample apart leave a passing code just before the real one.
        settled = np.diff(events[:, 0], append=np.iinfo(np.int32).max) > 1
        if len(events):
            found[name] = _by_name(events[settled])
    return {
        code if len(found) == 1 else f"{name}/{code}": samples
        for name, codes in found.items()
        for code, samples in codes.items()
    }


def _in_table(raw: mne.io.BaseRaw, path: Path) -> dict[str, Ints]:
    """Columns as in BIDS: onset and duration in seconds, and trial_type or value."""
    from ...tables import read_table

    table = read_table(path)
    onsets = table.numbers(["onset"], allow_missing=True)[:, 0]
    labels = [table.text(name) for name in ("trial_type", "value") if table.find(name)]
    names = np.array(
        [next(filter(None, row)) for row in zip(*labels, ["event"] * len(onsets), strict=True)]
    )
    timed, spans = np.isfinite(onsets), np.array([_marks_span(name) for name in names])
    durations = np.zeros(len(onsets))
    if table.find("duration"):
        durations = np.nan_to_num(table.numbers(["duration"], allow_missing=True)[:, 0])
    bad = timed & spans
    raw.annotations.append(raw.first_time + onsets[bad], durations[bad], names[bad])
    return {
        str(name): raw.first_samp
        + raw.time_as_index(onsets[timed & (names == name)], use_rounding=True)
        for name in dict.fromkeys(names[timed & ~spans])
    }
