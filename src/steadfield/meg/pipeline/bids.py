"""The recordings of a BIDS dataset or of its derivatives, with the files that go with each."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mne_bids import get_entities_from_fname

from ...exceptions import InputError
from ...tables import read_table
from ..io.recordings.bids import dataset_path
from .job import Job
from .summary import Member

_NAME = re.compile(
    r"(?i)(?P<stem>sub-[^_.]+(?:_[^_.-]+-[^_.]+)*?)[_-](?P<ending>[a-z]+(-sol)?(\..+)?)"
)
_MEG = ("fif", "ds", "con", "sqd", "bin", "pdf")
_EEG = ("fif", "vhdr", "edf", "bdf", "set")
# Where one recording is there in several forms, the earliest here is taken.
_RECORDINGS = (
    *("ave.fif", "epo.fif", "raw.fif", "meg"),
    *(f"meg.{suffix}" for suffix in _MEG),
    *(f"eeg.{suffix}" for suffix in _EEG),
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
# The stages of mne-bids-pipeline, the cleanest first; None is the one that has no name.
_STAGES = ("clean", "ica", "ssp", None, "filt", "sss")
_BY_PRODUCTS = re.compile(r"icafit|ica\+.*|ecg|eog")
_NOT_SUBJECTS = ("sub-emptyroom", "sub-average")
_KEYS = {"subject": "sub", "session": "ses", "acquisition": "acq", "processing": "proc"}
_KEYS |= {"description": "desc", "recording": "rec"}


@dataclass(frozen=True)
class _File:
    path: Path
    entities: dict[str, str]  # less the split, and a derivative's stage
    stage: str | None
    ending: str

    @classmethod
    def parse(cls, path: Path) -> Self | None:
        if not (match := _NAME.fullmatch(path.name)):
            return None
        found = get_entities_from_fname(match["stem"], on_error="ignore")
        entities = {_KEYS.get(key, key): value for key, value in found.items() if value}
        if entities.pop("split", "1").lstrip("0") != "1":
            return None  # MNE follows the first part to the others
        ending, stage = match["ending"].lower().removesuffix(".gz"), None
        if entities.get("proc") in _STAGES and not ending.startswith(("meg", "eeg")):
            stage = entities.pop("proc", None)
        return cls(path, entities, stage, ending)

    @property
    def name(self) -> str:
        return "_".join(f"{key}-{value}" for key, value in self.entities.items())

    @property
    def is_recording(self) -> bool:
        kinds = (self.entities.get(key, "") for key in ("proc", "desc"))
        return (
            self.ending in _RECORDINGS
            and self.entities.get("task") != "noise"
            and self.entities.get("acq") not in ("calibration", "crosstalk")
            and not any(map(_BY_PRODUCTS.fullmatch, kinds))
        )

    @property
    def is_cut(self) -> bool:
        return self.ending in ("ave.fif", "epo.fif")

    @property
    def preference(self) -> tuple[bool, int, int]:
        """Cleaned trials show their noise, so they come before their average."""
        cleaned_trials = self.ending == "epo.fif" and self.stage == "clean"
        return not cleaned_trials, _RECORDINGS.index(self.ending), _STAGES.index(self.stage)

    def applies_to(self, other: "_File") -> bool:
        return self.entities.items() <= other.entities.items()


def bids_members(job: Job, task: str | None = None, join_runs: bool = False) -> list[Member]:
    """Return a member for each recording under ``job.data``; the job's own files come first."""
    root = job.data
    subjects = [root] if root.name.startswith("sub-") else sorted(root.glob("sub-*/"))
    members = []
    for subject in (subject for subject in subjects if subject.name not in _NOT_SUBJECTS):
        paths = [path for path in sorted(subject.rglob("*")) if path.parent.suffix != ".ds"]
        files = [file for path in paths if (file := _File.parse(path))]
        found = [_member(recording, files, job) for recording in _recordings(files)]
        found = [member for member in found if task in (None, member.task)]
        reason = "No MEG or EEG recording" + " of that task" * bool(task) + " was found."
        members += (_joined(found) if join_runs else found) or [
            Member(subject.name, job, reason, True)
        ]
    if all(member.skipped for member in members):
        raise InputError(
            f"{root} holds no recording named like sub-01/meg/sub-01_task-{task or 'x'}_meg.fif "
            "(or _ave.fif, _epo.fif, _eeg.vhdr); list the files in a table instead."
        )
    return members


def _recordings(files: list[_File]) -> list[_File]:
    best: dict[str, _File] = {}
    for file in sorted((f for f in files if f.is_recording), key=lambda f: f.preference):
        best.setdefault(file.name, file)
    # A pipeline's trials hold all of the runs that it filtered on the way.
    cut = [file for file in best.values() if file.is_cut]
    return [
        file
        for _, file in sorted(best.items())
        if not (file.ending == "raw.fif" and file.stage and any(c.applies_to(file) for c in cut))
    ]


def _member(recording: _File, files: list[_File], job: Job) -> Member:
    person, task = f"sub-{recording.entities['sub']}", recording.entities.get("task", "")
    job = replace(job, data=recording.path)
    if job.subjects_dir and not job.subject:
        names = [n for n in (person, recording.entities["sub"]) if (job.subjects_dir / n).is_dir()]
        job = replace(job, subject=names[0]) if names else replace(job, subjects_dir=None)
    member = Member(recording.name, job, person=person, task=task)
    listed = job.events or any(
        f.ending in _COMPANIONS["events"] and f.applies_to(recording) for f in files
    )
    if task.startswith("rest") and not (listed or recording.is_cut):
        return replace(member, fault="A resting recording has no events.", skipped=True)
    roles = set(_COMPANIONS) - set(job.files)
    if dataset_path(recording.path):  # mne-bids reads its tables
        roles -= {"events", "channels"}
    if recording.is_cut:
        roles.discard("events")
    # Data that were processed may have had their movement compensated.
    if recording.is_cut or recording.stage or "proc" in recording.entities:
        roles.discard("head_pos")
    try:
        found = {
            role: path for role in sorted(roles) if (path := _companion(recording, role, files))
        }
        if table := found.pop("channels", None):
            job = replace(job, bads=(*job.bads, *_marked_bad(table)))
    except InputError as error:
        return replace(member, fault=getattr(error, "reason", str(error)))
    if "bem" not in found and not (job.bem or job.subject):
        found.pop("trans", None)  # it has nothing to place
    return replace(member, job=replace(job, **found))  # type: ignore[arg-type]


def _companion(recording: _File, role: str, files: list[_File]) -> Path | None:
    """As in BIDS, a file applies if the recording has all its entities, and the fullest wins."""
    endings = _COMPANIONS[role]
    ranked = sorted(
        (
            -len(file.entities),
            file.path.parent != recording.path.parent,
            endings.index(file.ending),
            _STAGES.index(file.stage),
            file.path,
        )
        for file in files
        if file.ending in endings
        and file.applies_to(recording)
        # Another modality's tables are in its own folder.
        and (not file.ending.endswith(".tsv") or file.path.parent in recording.path.parents)
    )
    if len(ranked) > 1 and ranked[0][:-1] == ranked[1][:-1]:
        raise InputError(f"Several {endings[0]} files suit this recording equally; keep one.")
    return ranked[0][-1] if ranked else None


def _marked_bad(path: Path) -> list[str]:
    table = read_table(path, sep="tab", header=1)
    if not table.find("status"):
        return []
    rows = zip(table.text("name"), table.text("status"), strict=True)
    return [name for name, status in rows if status.lower() == "bad"]


def _joined(members: list[Member]) -> list[Member]:
    """Make one member of those that differ only in their run."""
    runs: dict[str, list[Member]] = {}
    for member in members:
        runs.setdefault(re.sub(r"_run-[^_]+", "", member.id), []).append(member)
    joined = []
    for name, (first, *others) in runs.items():
        fault = next((member.fault for member in (first, *others) if member.fault), "")
        if any(replace(other.job, data=first.job.data) != first.job for other in others):
            fault = "The runs have model files of their own; join them in Python."
        job = replace(first.job, runs=tuple(other.job.data for other in others))
        joined.append(replace(first, id=name, job=job, fault=fault))
    return joined
