"""``steadfield localize``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..exceptions import InputError
from . import _meg_options as options
from . import _meg_output as output
from ._meg_setup import skip_mne_kernels_unless_cached
from ._options import DecimalMark, Header, Jobs, Scheduler, Sep, Sheet

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DATA_HELP = "A recording, or a subject's runs; or a cohort's table or BIDS folder."


@options.with_job_options
def localize(
    settings: dict[str, Any],
    data: Annotated[list[Path], typer.Argument(help=_DATA_HELP)],
    out: options.Out,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"{options.METHODS}.")] = "auto",
    correction: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{options.CORRECTIONS}.")
    ] = None,
    sources: Annotated[
        int | None, typer.Option(metavar="N", help="Return so many sources. Default: as found.")
    ] = None,
    task: Annotated[
        str | None, typer.Option("--task", metavar="NAME", help="In a BIDS folder, only this task.")
    ] = None,
    join_runs: Annotated[
        bool, typer.Option("--join-runs", help="In a BIDS folder, fit a subject's runs jointly.")
    ] = False,
    overwrite: options.Overwrite = False,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    sep: Sep = None,
    decimal: DecimalMark = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Find the sources of an MEG or EEG recording, or of a cohort, and write a report."""
    skip_mne_kernels_unless_cached()
    from .._parallel import on_cluster
    from ..meg.io.recordings.opening import is_recording
    from ..meg.pipeline.choice import MethodChoice
    from ..meg.pipeline.job import Job

    job, choice = (
        Job(data[0], tuple(data[1:]), **settings),
        MethodChoice.named(method, correction, sources=sources),
    )
    is_table = job.data.suffix.lower() in _TABLES
    is_folder = job.data.is_dir() and not is_recording(job.data)
    if (task or join_runs) and not is_folder:
        raise InputError("`task` and `join_runs` are for a BIDS folder; leave them out.")
    if not (is_table or is_folder):
        from ..meg.pipeline.single import localize_job

        with on_cluster(scheduler):
            output.print_findings(localize_job(job, choice, out, overwrite, jobs))
        output.print_written(out / "report.html")
        return

    from ..meg.pipeline.cohort import localize_cohort

    if job.runs:
        raise InputError("Give one table or BIDS folder, or else the files of one subject's runs.")
    if is_table:
        from ._cohort_table import table_members

        members = table_members(job, sep=sep, decimal=decimal, header=header, sheet=sheet)
    else:
        from ..meg.pipeline.bids import bids_members

        members = bids_members(job, task, join_runs)
    with on_cluster(scheduler):
        cohort = localize_cohort(members, job.data, choice, out, overwrite, jobs)
    output.print_cohort(cohort)
    output.print_written(out / "summary.csv", *[out / "report.html"] * bool(cohort.groups))
    if failed := sum(outcome.status == "failed" for outcome in cohort.outcomes):
        raise InputError(f"{failed} of {len(members)} recordings failed; see the reasons above.")
