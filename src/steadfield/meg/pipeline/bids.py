"""The recordings of a BIDS-style folder, with the files that go with each."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ...exceptions import InputError
from ..io.events import bids_rows
from ..io.reading import reading
from .cohort import Member
from .job import Job

_NAME = re.compile(
    r"(?P<entities>sub-[^_.]+(?:_[^_.-]+-[^_.]+)*?)[_-]"
    r"(?P<ending>(?:ave|epo|meg|eeg|raw|cov|fwd|trans|bem|bem-sol|eve|events|channels|headpos)\..+)",
    re.IGNORECASE,
)
# Where one recording is there in several forms, the earliest here is taken.
_RECORDINGS = (
    *("ave.fif", "epo.fif", "raw.fif", "meg.fif", "meg.ds", "meg.con", "meg.sqd", "meg.bin"),
    "eeg.fif",
)
_COMPANIONS = {
    "cov": ("cov.fif",),
    "forward": ("fwd.fif",),
    "bem": ("bem-sol.fif", "bem.fif"),
    "trans": ("trans.fif",),
    "events": ("events.tsv", "eve.fif"),
    "head_pos": ("headpos.pos",),
    "channels": ("channels.tsv",),
}
_NOT_DATA = {"sub-emptyroom", "task-noise", "acq-calibration", "acq-crosstalk"}


@dataclass(frozen=True)
class _File:
    path: Path
    entities: tuple[str, ...]
    ending: str

    @classmethod
    def parse(cls, path: Path) -> Self | None:
        if not (match := _NAME.fullmatch(path.name)):
            return None
        entities = match["entities"].split("_")
        splits = [entity for entity in entities if entity.startswith("split-")]
        if splits and splits[0].removeprefix("split-").lstrip("0") != "1":
            return None  # MNE follows the first part to the others
        kept = tuple(entity for entity in entities if entity not in splits)
        return cls(path, kept, match["ending"].lower().removesuffix(".gz"))


def bids_members(job: Job) -> list[Member]:
    """Return a member for each recording under ``job.data``; the job's own files come first."""
    root = job.data
    subjects = [root] if root.name.startswith("sub-") else sorted(root.glob("sub-*"))
    paths = [path for subject in subjects for path in (subject, *sorted(subject.rglob("*")))]
    files = [file for path in paths if (file := _File.parse(path)) and path.parent.suffix != ".ds"]
    recordings: dict[tuple[str, ...], _File] = {}
    for ending in _RECORDINGS:
        for file in files:
            if file.ending == ending and _NOT_DATA.isdisjoint(file.entities):
                recordings.setdefault(file.entities, file)
    if not recordings:
        raise InputError(
            f"{root} holds no recording named like sub-01/meg/sub-01_task-x_meg.fif (or _ave.fif, "
            "_epo.fif, _meg.ds); list the files in a table instead."
        )
    return [_member(recordings[entities], files, job) for entities in sorted(recordings)]


def _member(recording: _File, files: list[_File], job: Job) -> Member:
    name, job = "_".join(recording.entities), replace(job, data=recording.path)
    roles = set(_COMPANIONS) - set(job.files)
    is_cut = recording.ending in ("ave.fif", "epo.fif")
    if is_cut:
        roles.discard("events")
    # Data that were processed may have had their movement compensated.
    if is_cut or any(entity.startswith("proc-") for entity in recording.entities):
        roles.discard("head_pos")
    try:
        found = {
            role: path for role in sorted(roles) if (path := _companion(recording, role, files))
        }
        if table := found.pop("channels", None):
            with reading(table, "channels", "it needs the columns name and status"):
                bads = [
                    row["name"]
                    for row in bids_rows(table)
                    if row.get("status", "").lower() == "bad"
                ]
            job = replace(job, bads=(*job.bads, *bads))
    except InputError as error:
        return Member(name, job, getattr(error, "reason", str(error)))
    if "bem" not in found and not job.bem:
        found.pop("trans", None)  # it has nothing to place
    return Member(name, replace(job, **found))  # type: ignore[arg-type]


def _companion(recording: _File, role: str, files: list[_File]) -> Path | None:
    """As in BIDS, a file applies if the recording has all its entities, and the fullest wins."""
    endings = _COMPANIONS[role]
    ranked = sorted(
        (
            -len(file.entities),
            file.path.parent != recording.path.parent,
            endings.index(file.ending),
            file.path,
        )
        for file in files
        if file.ending in endings and set(file.entities) <= set(recording.entities)
    )
    if len(ranked) > 1 and ranked[0][:3] == ranked[1][:3]:
        raise InputError(f"Several {endings[0]} files suit this recording equally; keep one.")
    return ranked[0][-1] if ranked else None
