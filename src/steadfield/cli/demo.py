"""``steadfield demo``."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from .._progress import show
from ..exceptions import InputError
from . import _meg_options as options
from . import _meg_output as output
from ._meg_setup import skip_mne_kernels


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the recording and its report here.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Draws the noise and the errors.")] = 0,
    cohort: Annotated[
        int | None, typer.Option(metavar="N", help="Only write a BIDS dataset of so many subjects.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate a recording whose lead field is wrong, and find its sources."""
    # A demo is usually run once, and MNE takes far longer to compile its kernels than they save.
    skip_mne_kernels()
    if cohort is not None:
        _write_cohort(out, cohort, seed)
        return
    from ..meg.pipeline.demo import run_demo

    output.print_demo(run_demo(out, overwrite, seed))
    if out:
        output.print_written(out / "report.html")
    else:
        print("For the report, add --out DIR.")


def _write_cohort(out: Path | None, subjects: int, seed: int) -> None:
    from ..meg.pipeline.demo_cohort import CONDITIONS, write_demo_cohort

    if out is None:
        raise InputError("`cohort` needs `out`, a new folder for the dataset.")
    write_demo_cohort(out, subjects, seed)
    conditions = " ".join(f"--condition {name}" for name in CONDITIONS)
    show(f"Wrote {out}. To analyse it:")
    show(f"steadfield localize {quote(str(out))} {conditions} --tmin 0 --tmax 0.25 --out results")
