"""``steadfield compare``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import _meg_options as options
from . import _meg_output as output
from ._meg_setup import skip_mne_kernels_unless_cached
from ._options import Jobs, Scheduler

_METHODS_HELP = (
    f"Any of {options.METHODS}, each with an optional correction, as in lasso+simex. "
    "Default: auto, minimum_norm, dspm, sloreta, lasso, mixed_norm and, given trials, beamformer."
)


@options.with_job_options
def compare(
    settings: dict[str, Any],
    data: Annotated[Path, typer.Argument(help="An evoked, epochs or raw file.")],
    out: options.Out,
    methods: Annotated[
        list[str] | None, typer.Option("--methods", "--method", metavar="M,M", help=_METHODS_HELP)
    ] = None,
    overwrite: options.Overwrite = False,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Run several imaging methods on one recording, and report them side by side."""
    skip_mne_kernels_unless_cached()
    from .._parallel import on_cluster
    from ..meg.pipeline.comparison import compare_job
    from ..meg.pipeline.job import Job

    with on_cluster(scheduler):
        entries = compare_job(
            Job(data, **settings), list(options.split_list(methods)), out, overwrite, jobs
        )
    output.print_comparison(entries)
    output.print_written(out / "report.html")
