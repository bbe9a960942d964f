"""Choosing the reader, and keeping what it has to say."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne

from ....exceptions import InputError
from ...head.sensors import sensor_names
from ...problem.consistency.geometry import unplaced
from ...problem.consistency.header import check_content, holds_fields
from ...problem.messages import Doubt, listed
from ..events import events_of_trials
from ..reading import reading
from . import bids, ctf, kit

FIF = (".fif", ".fif.gz")
_FOLDERS = (".ds", ".mff", ".mefd", ".pdf")
_4D_DATA = ("c,*", "e,*", "hc,*", "he,*", "0")
# MNE's warnings about a file that ends early.
_CUT_SHORT = re.compile("Invalid tag|tag directory missing|does not match the file size|Omitted")


@dataclass(frozen=True)
class Opened:
    """A list of averages, or Epochs or Raw whose samples may still be on disk."""

    content: Any
    parts: tuple[Path, ...]  # the files that hold the samples
    sidecars: tuple[Path, ...]  # and those that describe them
    lists_events: (
        bool  # a BIDS table gave the annotations, so the trigger channel only repeats them
    )
    notes: tuple[str, ...]

    @property
    def info(self) -> mne.Info:
        return (self.content[0] if isinstance(self.content, list) else self.content).info


def is_recording(folder: Path) -> bool:
    """Whether a folder is one vendor's recording, and not a collection."""
    return folder.suffix.lower() in _FOLDERS or (folder / "config").is_file()


def open_recording(
    path: Path, given: kit.Digitisation | None = None, role: str = "data", remedy: str = ""
) -> Opened:
    """Open a file or a vendor's folder; ``given`` are KIT's files, if they are not beside it."""
    notes: list[str] = []
    with (
        reading(path, role, remedy or "give an undamaged evoked, epochs or raw file"),
        _listening() as said,
    ):
        content, sidecars = _read(path, given or kit.Digitisation(), notes)
        described = bids.dataset_path(path)
        tables = bids.sidecars(described) if described else {}
        is_raw = isinstance(content, mne.io.BaseRaw)
        stored = [Path(name).absolute() for name in content.filenames if name] if is_raw else []
        if described:
            content = bids.with_sidecars(content, described, has_own_geometry=bool(sidecars))
        if path.suffix.lower() == ".set" and not is_raw:
            _name_by_time_zero(content, mne.read_annotations(path))
        if path.suffix.lower() == ".ds":
            content = ctf.as_acquired(content, path, notes)
    if is_raw and any(_CUT_SHORT.search(str(each.message)) for each in said):
        notes.append(_without_the_ragged_end(content, path))
    if path.suffix.lower() == ".vhdr":
        sidecars += path.parent.glob(f"{path.stem}.vmrk")
    parts = [path] if path.is_dir() else dict.fromkeys([path.absolute(), *stored])
    return Opened(content, (*parts,), (*sidecars, *tables.values()), "events" in tables, (*notes,))


@contextmanager
def _listening() -> Iterator[list[Any]]:
    """Collect MNE's warnings, which it gives only while it is logging."""
    logger, mute = logging.getLogger("mne"), logging.Filter("nothing")
    logger.addFilter(mute)
    try:
        with warnings.catch_warnings(record=True) as said, mne.use_log_level("warning"):
            warnings.simplefilter("always")
            yield said
    finally:
        logger.removeFilter(mute)


def _read(path: Path, given: kit.Digitisation, notes: list[str]) -> tuple[Any, list[Path]]:
    """The content, and the files beside it that place its sensors."""
    name, suffix = path.name.lower(), path.suffix.lower()
    if suffix in kit.SUFFIXES:
        return kit.read(path, given)
    if given.files:
        raise InputError("`markers`, `head_points` and `head_shape` are for KIT files alone.")
    if name.endswith(FIF):
        return _read_fif(path), []
    if suffix == ".ds":
        return ctf.read(path), []
    if (path / "config").is_file() or any(map(path.match, _4D_DATA)):
        return _read_4d(path)
    if name.endswith("_meg.bin"):
        return _read_fil(path, notes)
    if suffix in (".edf", ".bdf"):
        return mne.io.read_raw(path, infer_types=bids.dataset_path(path) is None), []
    if suffix == ".set":
        with suppress(TypeError):  # the file holds trials
            return mne.io.read_raw_eeglab(path), []
        return mne.read_epochs_eeglab(path), []
    return mne.io.read_raw(path), []


def _read_fif(path: Path) -> Any:
    # Projectors stay off until the bad channels are known, or they would spread their faults.
    evokeds = []
    with suppress(ValueError):
        evokeds = mne.read_evokeds(path, proj=False, allow_maxshield="yes")
    if evokeds:
        averages = [evoked for evoked in evokeds if holds_fields(evoked)]
        check_content((averages or evokeds)[0])
        return averages
    with suppress(ValueError):
        return mne.read_epochs(path, proj=False, preload=False)
    return mne.io.read_raw_fif(path, allow_maxshield="yes")


def _read_4d(path: Path) -> tuple[Any, list[Path]]:
    if path.is_dir():
        found = sorted(file for pattern in _4D_DATA for file in path.glob(pattern))
        if len(found) != 1:
            names = listed([file.name for file in found]) or "none"
            raise InputError(f"Give one of the 4D folder's data files; it has {names}.")
        path = found[0]
    config, shape = beside = [path.absolute().with_name(name) for name in ("config", "hs_file")]
    raw = mne.io.read_raw_bti(path, config, shape if shape.exists() else None)
    return raw, [file for file in beside if file.exists()]


def _read_fil(path: Path, notes: list[str]) -> tuple[Any, list[Path]]:
    """The format lists every slot of the electronics, and positions for those on the head."""
    raw = mne.io.read_raw_fil(path)
    sensors = sensor_names(raw.info, "meg")
    if (spare := unplaced(raw.info, sensors)) != sensors and spare:
        raw.drop_channels(spare)
        notes.append(f"Left out, without a position: {listed(spare)}.")
    ends = ("meg.json", "channels.tsv", "positions.tsv", "coordsystem.json")
    beside = [path.with_name(path.name[: -len("meg.bin")] + end) for end in ends]
    return raw, [file for file in beside if file.exists()]


def _name_by_time_zero(epochs: mne.BaseEpochs, marks: mne.Annotations) -> None:
    """MNE names an EEGLAB trial after every event in it, so one condition would become many."""
    sfreq = epochs.info["sfreq"]
    triggers = len(epochs.times) * epochs.selection - round(epochs.tmin * sfreq)
    found = {
        name: marks.onset[marks.description == name] * sfreq for name in set(marks.description)
    }
    epochs.events, epochs.event_id = events_of_trials(triggers, dict(sorted(found.items())), sfreq)


def _without_the_ragged_end(raw: mne.io.BaseRaw, path: Path) -> Doubt:
    if path.name.lower().endswith(FIF):  # its last buffer is listed, but may be incomplete
        raw.crop(0, max(raw.times[-1] - raw.buffer_size_sec, 0), verbose="error")
    return Doubt(
        f"The recording's file is cut short: only its first {raw.times[-1]:.1f} s can be read. "
        "If there is more, copy it again."
    )
