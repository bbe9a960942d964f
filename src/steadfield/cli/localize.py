"""``steadfield localize``."""

from pathlib import Path
from typing import Annotated

import typer

from ..exceptions import InputError
from . import _meg_options as options
from . import _meg_output as output
from ._meg_setup import skip_mne_kernels_unless_cached
from ._options import Jobs, Scheduler

_TABLES = (".csv", ".tsv", ".txt")
_VENDOR_FOLDERS = (".ds", ".mff", ".mefd")


def localize(
    data: Annotated[
        Path,
        typer.Argument(help="An evoked, epochs or raw file; or a cohort's table or BIDS folder."),
    ],
    out: options.Out,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"{options.METHODS}.")] = "auto",
    correction: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{options.CORRECTIONS}.")
    ] = None,
    sources: Annotated[
        int | None, typer.Option(metavar="N", help="Return so many sources. Default: as found.")
    ] = None,
    condition: options.Condition = None,
    tmin: options.Tmin = None,
    tmax: options.Tmax = None,
    cov: options.Cov = None,
    data_cov: options.DataCov = None,
    bads: options.Bads = None,
    channels: options.Channels = "all",
    events: options.Events = None,
    highpass: options.Highpass = None,
    lowpass: options.Lowpass = None,
    forward: options.Forward = None,
    bem: options.Bem = None,
    trans: options.Trans = None,
    spacing_mm: options.Spacing = 8.0,
    head_pos: options.HeadPos = None,
    translation_mm: options.Translation = None,
    rotation_deg: options.Rotation = None,
    gain_error: options.Gain = None,
    additive_error: options.Additive = None,
    multiplicative_error: options.Multiplicative = None,
    overwrite: options.Overwrite = False,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Find the sources of an MEG or EEG recording, or of a cohort, and write a report."""
    job = options.job_from(locals())
    skip_mne_kernels_unless_cached()
    from .._parallel import on_cluster
    from ..meg.pipeline.analysis import Choice
    from ..meg.pipeline.bids import bids_members
    from ..meg.pipeline.cohort import localize_cohort
    from ..meg.pipeline.single import localize_job

    choice = Choice.named(method, correction, sources=sources)
    if data.suffix.lower() in _TABLES:
        from ._cohort_table import table_members

        members = table_members(job)
    elif data.is_dir() and data.suffix.lower() not in _VENDOR_FOLDERS:
        members = bids_members(job)
    else:
        with on_cluster(scheduler):
            result = localize_job(job, choice, out, overwrite, jobs)
        output.print_result(result)
        output.print_written(out / "report.html")
        return

    with on_cluster(scheduler):
        outcomes = localize_cohort(members, choice, out, overwrite, jobs)
    output.print_cohort(outcomes)
    output.print_written(out / "summary.csv")
    if failed := sum(bool(outcome.error) for outcome in outcomes):
        raise InputError(f"{failed} of {len(outcomes)} recordings failed; see the reasons above.")
