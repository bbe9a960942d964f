"""A cohort's summary, true at every moment, and its group report."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._files import output_folder
from ..._progress import step
from ..group.participant import Part, Participant
from ..group.study import Group
from ..io.saving import GROUP_OUTPUTS, write_groups, write_rows
from ..io.stored import read_stored
from ..result.table import COLUMNS
from .job import Job

_NAMES = ("summary.csv", *GROUP_OUTPUTS)
_SUMMARY = (
    *("id", "status", "condition", "sources", "goodness_of_fit", *COLUMNS),
    *("problem", "outcome", "doubts", "run", "group_source"),
)


@dataclass(frozen=True)
class Member:
    """A recording of a cohort. ``fault`` says why it cannot be run, if that is known already."""

    id: str
    job: Job
    fault: str = ""
    skipped: bool = False  # it is named, but there is nothing to run
    person: str = ""  # recordings of one person count once in a group; by default the id
    task: str = ""  # only recordings of one task form a group

    @property
    def folder(self) -> str:
        return re.sub(r"[^\w-]+", "_", self.id)[:120]


@dataclass(frozen=True)
class MemberOutcome:
    member: Member
    status: str = "pending"
    parts: tuple[Part, ...] = ()
    problem: str = ""
    error: str = ""  # in full, for the terminal: it may hold paths


class Summary:
    def __init__(self, folder: Path, members: list[Member], listing: list[Path]) -> None:
        self.folder = folder
        self.outcomes = {member.id: MemberOutcome(member) for member in members}
        self._inputs = [path for member in members for path in member.job.inputs]
        self._inputs += listing

    @property
    def pending(self) -> set[str]:
        return {name for name, outcome in self.outcomes.items() if outcome.status == "pending"}

    def record(self, member: Member, problem: str = "", error: str = "") -> None:
        if member.skipped:
            outcome = MemberOutcome(member, "skipped", problem=member.fault)
        elif problem:
            outcome = MemberOutcome(member, "failed", problem=problem, error=error)
        else:
            outcome = MemberOutcome(member, "ok", read_stored(self.folder / member.folder))
        self.outcomes[member.id] = outcome

    def write(self, groups: list[Group] | None = None) -> None:
        matched = {key: n for group in groups or () for key, n in group.numbers.items()}
        rows = [row for outcome in self.outcomes.values() for row in _rows(outcome, matched)]
        with output_folder(self.folder, _NAMES, True, self._inputs) as staging:
            write_rows(staging / "summary.csv", _SUMMARY, rows)
            if groups:
                others = [(o.member.id, o.problem) for o in self.outcomes.values() if o.problem]
                write_groups(staging, groups, others)

    def write_with_groups(self) -> list[Group]:
        tasks: dict[str, list[Participant]] = {}
        for outcome in self.outcomes.values():
            if outcome.parts:
                member = outcome.member
                names = member.id, member.person or member.id, member.folder
                tasks.setdefault(member.task, []).append(Participant.of(*names, outcome.parts))
        with step("Matching sources across subjects"):
            groups = [Group.of(task, each) for task, each in tasks.items()]
            groups = [group for group in groups if len(group.people) > 1]
            self.write(groups)
        return groups


def _rows(outcome: MemberOutcome, matched: dict[tuple[str, int], int]) -> list[dict[str, Any]]:
    name = outcome.member.id
    common = {"id": name, "status": outcome.status, "problem": outcome.problem}
    return [
        common
        | {
            "condition": part.findings["condition"],
            "sources": len(part.sources),
            "goodness_of_fit": part.findings["goodness_of_fit"],
            "outcome": part.findings["outcome"],
            "doubts": " ".join(part.findings["doubts"]),
            "run": part.run,
            "group_source": matched.get((name, index)),
        }
        | source
        for part in outcome.parts
        for index, source in enumerate(part.sources or [{}])
    ] or [common]
