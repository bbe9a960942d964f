"""One recording, from its files to a folder of results."""

from pathlib import Path
from typing import Any

from ..._files import output_folder
from ..._types import Floats
from ..io.record import fingerprint
from ..io.saving import OUTPUTS, write_result
from ..result import Result
from .analysis import Analysis, Choice
from .job import FILES, Job


def localize_job(
    job: Job, choice: Choice, folder: Path, overwrite: bool = False, n_jobs: int = 1
) -> Result:
    """Read a job's files, localise, and save."""
    with output_folder(folder, OUTPUTS, overwrite) as staging:
        analysis = Analysis.load(job, [choice])
        result = analysis.run(choice, n_jobs)
        write_analysis(staging, result, analysis)
    return result


def write_analysis(
    folder: Path, result: Result, analysis: Analysis, truth: Floats | None = None
) -> None:
    """Write a result with its provenance, and its grid unless the user gave the forward model."""
    grid = None if analysis.job.forward else analysis.forward["src"]
    write_result(folder, result, provenance(analysis), grid, truth)


def provenance(analysis: Analysis) -> dict[str, Any]:
    """Return the inputs and settings of an analysis."""
    job, error = analysis.job, analysis.error
    # The condition is stored with the findings, once it has been made anonymous.
    settings = {key: value for key, value in vars(job).items() if key not in (*FILES, "condition")}
    settings.update(
        translation_mm=error.translation_mm, rotation_deg=error.rotation_deg, gain_error=error.gain
    )
    inputs = {role: fingerprint(path) for role, path in job.files.items()}
    return {"inputs": inputs, "settings": settings}
