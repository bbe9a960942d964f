"""``steadfield compare``."""

from pathlib import Path
from typing import Annotated

import typer

from . import _meg_options as options
from . import _meg_output as output
from ._meg_setup import skip_mne_kernels_unless_cached
from ._options import Jobs, Scheduler

_METHODS_HELP = (
    f"Any of {options.METHODS}, each with an optional correction, as in lasso+simex. "
    "Default: auto, minimum_norm, dspm, sloreta, lasso, mixed_norm and, given trials, beamformer."
)


def compare(
    data: Annotated[Path, typer.Argument(help="An evoked, epochs or raw file.")],
    out: options.Out,
    methods: Annotated[
        list[str] | None, typer.Option("--methods", "--method", metavar="M,M", help=_METHODS_HELP)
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
    """Run several imaging methods on one recording, and report them side by side."""
    job = options.job_from(locals())
    skip_mne_kernels_unless_cached()
    from .._parallel import on_cluster
    from ..meg.pipeline.comparison import compare_job

    with on_cluster(scheduler):
        entries = compare_job(job, list(options.split_list(methods)), out, overwrite, jobs)
    output.print_comparison(entries)
    output.print_written(out / "report.html")
