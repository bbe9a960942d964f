"""One subject's recordings, from their files to a folder of results."""

from pathlib import Path

import mne

from ..._files import output_folder
from ..._progress import step
from ..._types import Floats
from ..group.conditions import Conditions
from ..io.saving import OUTPUTS, write_conditions, write_result
from ..result import Result
from .analysis import Analysis, run_jointly
from .choice import MethodChoice
from .job import Job
from .provenance import provenance


def localize_job(
    job: Job, choice: MethodChoice, folder: Path, overwrite: bool = False, n_jobs: int = 1
) -> Result | Conditions:
    """Read a job's files, localise, and save. Several conditions or runs share their sources."""
    choice = choice.for_job(job)
    with output_folder(folder, OUTPUTS, overwrite, job.inputs) as staging:
        analyses = Analysis.load(job, [choice])
        if not analyses[1:]:
            result = analyses[0].run(choice, n_jobs)
            write_analysis(staging, result, analyses[0], choice)
            return result
        results = run_jointly(analyses, choice)
        with step("Comparing the conditions"):
            recordings = [analysis.recording for analysis in analyses]
            conditions = Conditions.of(results, recordings, len(job.conditions))
        write_conditions(staging, conditions, provenance(job, [choice]), _grid(analyses[0]))
    return conditions


def write_analysis(
    folder: Path,
    result: Result,
    analysis: Analysis,
    choice: MethodChoice,
    truth: Floats | None = None,
) -> None:
    write_result(folder, result, provenance(analysis.job, [choice]), _grid(analysis), truth)


def _grid(analysis: Analysis) -> mne.SourceSpaces | None:
    return None if analysis.job.forward else analysis.forward["src"]
