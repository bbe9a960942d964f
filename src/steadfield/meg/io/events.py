"""The events of a continuous recording."""

import csv
from pathlib import Path

import mne
import numpy as np

from ..._types import Ints
from ...exceptions import InputError
from .reading import reading


def read_events(raw: mne.io.BaseRaw, path: Path | None) -> dict[str, Ints]:
    """Return each condition's samples, from a file or else the annotations and trigger channel."""
    if path is None:
        found = _on_trigger_channel(raw) | _annotated(raw)
    else:
        with reading(path, "events", "give an MNE events file or a BIDS events.tsv"):
            is_bids = path.suffix.lower() == ".tsv"
            found = _in_bids_table(raw, path) if is_bids else _by_name(mne.read_events(path))
    if not found:
        raise InputError("The recording is continuous and no events were found; give --events.")
    return found


def bids_rows(path: Path) -> list[dict[str, str]]:
    """Return the rows of a BIDS table, without the cells that it marks as missing."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [[cell.strip() for cell in row] for row in csv.reader(file, delimiter="\t")]
    header, *rows = filter(any, rows)
    return [
        {
            key.lower(): cell
            for key, cell in zip(header, row, strict=False)
            if cell not in ("", "n/a")
        }
        for row in rows
    ]


def _by_name(events: Ints, codes: dict[str, int] | None = None) -> dict[str, Ints]:
    codes = codes or {str(code): code for code in np.unique(events[:, 2]) if code}
    return {str(name): events[events[:, 2] == code, 0] for name, code in codes.items()}


def _annotated(raw: mne.io.BaseRaw) -> dict[str, Ints]:
    names = sorted({name for name in raw.annotations.description if not _marks_span(name)})
    codes = {name: code for code, name in enumerate(names, 1)}
    return _by_name(*mne.events_from_annotations(raw, codes)) if codes else {}


def _marks_span(name: str) -> bool:
    return name.lower().startswith(("bad", "edge"))


def _on_trigger_channel(raw: mne.io.BaseRaw) -> dict[str, Ints]:
    triggers = [raw.ch_names[pick] for pick in mne.pick_types(raw.info, stim=True, exclude=[])]
    # Neuromag's single lines repeat the bits of its summed channel.
    summed = [name for name in ("STI101", "STI 014") if name in triggers][:1]
    found = {}
    for name in summed or triggers:
        events = mne.find_events(raw, name, shortest_event=1)
        # Lines that switch a sample apart leave a passing code just before the real one.
        settled = np.diff(events[:, 0], append=np.iinfo(np.int32).max) > 1
        if len(events):
            found[name] = _by_name(events[settled])
    return {
        code if len(found) == 1 else f"{name}/{code}": samples
        for name, codes in found.items()
        for code, samples in codes.items()
    }


def _in_bids_table(raw: mne.io.BaseRaw, path: Path) -> dict[str, Ints]:
    onsets: dict[str, list[float]] = {}
    for row in bids_rows(path):
        if "onset" not in row:
            raise ValueError("it needs tabs between columns, and an onset in every row")
        name, onset = row.get("trial_type", row.get("value", "event")), float(row["onset"])
        if _marks_span(name):
            raw.annotations.append(raw.first_time + onset, float(row.get("duration", 0)), name)
        else:
            onsets.setdefault(name, []).append(onset)
    return {
        name: raw.first_samp + raw.time_as_index(times, use_rounding=True)
        for name, times in onsets.items()
    }
