"""Several methods on one recording."""

import time
from pathlib import Path
from typing import Any

import mne

from ..._files import output_folder
from ..._progress import step
from ..._versions import versions
from ...exceptions import InputError
from ..io.record import findings, write_record
from ..io.saving import OUTPUTS, write_rows
from ..report import Entry, comparison_page
from ..result.table import COLUMNS, source_table
from .analysis import Analysis
from .choice import MethodChoice
from .job import Job
from .provenance import provenance

_USUAL = ("auto", "minimum_norm", "dspm", "sloreta", "lasso", "mixed_norm")


def compare_job(
    job: Job, names: list[str], folder: Path, overwrite: bool = False, n_jobs: int = 1
) -> list[Entry]:
    """Run methods named like ``lasso`` or ``lasso+simex``; with none, the usual ones."""
    choices = list(
        dict.fromkeys(MethodChoice.named(*name.split("+", 1)) for name in names or _USUAL)
    )
    if len(job.parts()) > 1:
        raise InputError("Methods are compared on one condition; give one.")
    with output_folder(folder, OUTPUTS, overwrite, job.inputs) as staging:
        [analysis] = Analysis.load(job, choices)
        if not names and (job.data_cov or isinstance(analysis.recording, mne.BaseEpochs)):
            choices.append(MethodChoice("beamformer"))
        entries = [_timed(analysis, choice, n_jobs) for choice in choices]
        _write(staging, provenance(job, choices), entries)
    return entries


def _timed(analysis: Analysis, choice: MethodChoice, n_jobs: int) -> Entry:
    start = time.perf_counter()
    try:
        result = analysis.run(choice, n_jobs)
    except InputError as error:
        raise InputError(f"{choice}: {error}") from error
    return Entry(str(choice), result, time.perf_counter() - start)


def _write(folder: Path, origin: dict[str, Any], entries: list[Entry]) -> None:
    summaries = [entry.summary for entry in entries]
    write_rows(folder / "methods.csv", list(summaries[0]), summaries)
    sources = [{"method": e.name} | row for e in entries for row in source_table(e.result)]
    write_rows(folder / "sources.csv", ("method", *COLUMNS), sources)
    results = {entry.name: findings(entry.result) for entry in entries}
    write_record(folder / "record.json", origin | {"results": results})
    with step("Drawing the report"):
        page = comparison_page(entries, origin | {"versions": versions()})
    (folder / "report.html").write_text(page, encoding="utf-8")
