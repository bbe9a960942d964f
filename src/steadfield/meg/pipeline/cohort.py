"""Many recordings, each of which succeeds or fails alone. A run that is stopped can go on."""

import csv
import gc
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..._files import earlier_results, locked, tidy
from ..._parallel import run_tasks
from ..._progress import logger, quiet
from ...exceptions import InputError
from ..group.study import Group
from ..io.saving import OUTPUTS
from ..io.stored import stored_request
from ..result.privacy import RevealingError
from .choice import MethodChoice
from .provenance import provenance
from .single import localize_job
from .summary import Member, MemberOutcome, Summary

_DIED = "Its worker was killed, perhaps for lack of memory; run this recording alone."


@dataclass(frozen=True)
class Cohort:
    outcomes: list[MemberOutcome]
    groups: list[Group]


def localize_cohort(
    members: list[Member],
    listing: Path,
    choice: MethodChoice,
    folder: Path,
    overwrite: bool = False,
    n_jobs: int = 1,
) -> Cohort:
    """Save each recording's results in a folder of its id, then a summary and a group report.

    ``listing`` is the table or folder that they came from. Results that this very request has
    made before are kept.
    """
    name, count = Counter(member.folder.casefold() for member in members).most_common(1)[0]
    if count > 1:
        raise InputError(f"Several recordings would be saved as {name!r}; give each its own id.")
    # Workers have working directories of their own.
    members = [replace(member, job=member.job.absolute()) for member in members]
    with locked(folder := folder.absolute()):
        done = [m for m in members if _is_done(m, choice, folder / m.folder, overwrite)]
        if not overwrite:
            _refuse_another_cohort(folder, members)
        summary = Summary(folder, members, [listing])
        for member in members:
            if member in done or member.skipped:
                summary.record(member)
        summary.write()
        if done:
            logger.info("%d of %d recordings were done before.", len(done), len(members))
        waiting = [member for member in members if member.id in summary.pending]
        try:
            for member, problem, error in _surviving(waiting, choice, folder, n_jobs):
                summary.record(member, problem, error)
                summary.write()
                state, left = f"failed: {error}" if error else "done", len(summary.pending)
                logger.info("[%d/%d] %s %s", len(members) - left, len(members), member.id, state)
        finally:
            for member in waiting:
                tidy(folder / member.folder)
        return Cohort(list(summary.outcomes.values()), summary.write_with_groups())


def _is_done(member: Member, choice: MethodChoice, folder: Path, overwrite: bool) -> bool:
    if not earlier_results(folder, OUTPUTS):
        return False
    stored = stored_request(folder)
    with suppress(InputError, OSError):  # its own run will say what is wrong
        if stored == provenance(member.job, [choice.for_job(member.job)])["request"]:
            return True
    # Without a record, they are the remains of a run that was killed while saving.
    if not overwrite and (folder / "record.json").exists():
        raise InputError(
            f"{folder.parent} holds earlier results ({folder.name}) of other inputs, settings or "
            "versions; choose another folder or pass `overwrite=True`."
        )
    return False


def _refuse_another_cohort(folder: Path, members: list[Member]) -> None:
    if earlier_results(folder, ["summary.csv"]):
        with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
            listed = {row.get("id", "").removeprefix("'") for row in csv.DictReader(file)}
        if not listed <= {member.id.removeprefix("'") for member in members}:
            raise InputError(
                f"{folder} holds earlier results (summary.csv) of other recordings; choose "
                "another folder or pass `overwrite=True`."
            )


def _surviving(
    members: list[Member], choice: MethodChoice, folder: Path, n_jobs: int
) -> Iterator[tuple[Member, str, str]]:
    """A dead worker takes its fellows' tasks with it, so the first left is then tried alone."""
    task, alone = partial(_run, choice=choice, folder=folder), False
    left = {member.id: member for member in members}
    while left:
        batch = list(left.values())[: 1 if alone else None]
        try:
            for name, problem, error in run_tasks(
                task, batch, n_jobs, processes=True, ordered=False
            ):
                yield left.pop(name), problem, error
            alone = False
        except Exception as error:
            if not (isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"):
                raise
            if alone:
                yield left.pop(batch[0].id), _DIED, _DIED
            alone = not alone


def _run(member: Member, choice: MethodChoice, folder: Path) -> tuple[str, str, str]:
    """Return the id, and any problem: for the summary, then in full, when it may hold paths."""
    try:
        if member.fault:
            raise InputError(member.fault)
        # Earlier results were refused at the start, and a cluster may run a task twice.
        with quiet():
            localize_job(member.job, choice, folder / member.folder, overwrite=True)
    except Exception as error:  # whatever went wrong, the other recordings go on
        problem = f"{type(error).__name__}; run this recording alone to see more."
        if isinstance(error, InputError):
            problem = error.reason if isinstance(error, RevealingError) else str(error)
        return member.id, problem.replace(f"{folder}/", ""), str(error) or problem
    finally:
        gc.collect(1)  # the command collects seldom, and cycles may hold a recording's arrays
    return member.id, "", ""
