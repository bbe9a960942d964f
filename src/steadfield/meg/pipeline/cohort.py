"""Many recordings, each of which succeeds or fails alone."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..._files import output_folder
from ..._parallel import run_tasks
from ..._progress import logger, quiet
from ...exceptions import InputError
from ..io.saving import OUTPUTS, write_rows
from ..result.privacy import RevealingError, condition_name
from ..result.table import COLUMNS, source_table
from .analysis import Choice
from .job import Job
from .single import localize_job

_SUMMARY = (
    "id",
    "status",
    "condition",
    "sources",
    "goodness_of_fit",
    *COLUMNS,
    "problem",
    "outcome",
)


@dataclass(frozen=True)
class Member:
    """A recording of a cohort. ``fault`` says why it cannot be run, if that is known already."""

    id: str
    job: Job
    fault: str = ""

    @property
    def folder(self) -> str:
        return re.sub(r"[^\w-]+", "_", self.id)[:120]


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]
    sources: list[dict[str, float]] = field(default_factory=list)
    error: str = ""  # in full, for the terminal: it may hold paths


def localize_cohort(
    members: list[Member], choice: Choice, folder: Path, overwrite: bool = False, n_jobs: int = 1
) -> list[Outcome]:
    """Save each recording's results in a folder of its id, and all sources in ``summary.csv``."""
    name, count = Counter(member.folder.casefold() for member in members).most_common(1)[0]
    if count > 1:
        raise InputError(f"Several recordings would be saved as {name!r}; give each its own id.")
    for member in members:
        if not overwrite and any(any((folder / member.folder).glob(glob)) for glob in OUTPUTS):
            raise InputError(
                f"{folder} holds earlier results ({member.folder}); "
                "choose another folder or pass --overwrite."
            )
    # Workers have working directories of their own.
    members = [replace(member, job=member.job.absolute()) for member in members]
    outcomes = []
    with output_folder(folder, ["summary.csv"], overwrite) as staging:
        task = partial(_run, choice=choice, folder=folder.absolute())
        for outcome in run_tasks(task, members, n_jobs, processes=True):
            outcomes.append(outcome)
            state = f"failed: {outcome.error}" if outcome.error else "done"
            logger.info("[%d/%d] %s %s", len(outcomes), len(members), outcome.summary["id"], state)
        rows = [o.summary | source for o in outcomes for source in o.sources or [{}]]
        write_rows(staging / "summary.csv", _SUMMARY, rows)
    return outcomes


def _run(member: Member, choice: Choice, folder: Path) -> Outcome:
    try:
        if member.fault:
            raise InputError(member.fault)
        # Earlier results were refused at the start, and a cluster may run a task twice.
        with quiet():
            result = localize_job(member.job, choice, folder / member.folder, overwrite=True)
    except Exception as error:  # whatever went wrong, the other recordings go on
        problem = f"{type(error).__name__}; run this recording alone to see more."
        if isinstance(error, InputError):
            problem = error.reason if isinstance(error, RevealingError) else str(error)
        failure = {"id": member.id, "status": "failed", "problem": problem}
        return Outcome(failure, error=str(error) or problem)
    summary = {
        "id": member.id,
        "status": "ok",
        "condition": condition_name(result.measured),
        "sources": len(result.positions),
        "goodness_of_fit": result.goodness_of_fit,
        "outcome": result.outcome,
    }
    return Outcome(summary, source_table(result))
