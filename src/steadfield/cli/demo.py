"""``steadfield demo``."""

from pathlib import Path
from typing import Annotated

import typer

from . import _meg_options as options
from . import _meg_output as output
from ._meg_setup import skip_mne_kernels


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the recording and its report here.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Draws the noise and the errors.")] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate a recording whose lead field is wrong, and find its sources."""
    # A demo is usually run once, and MNE takes far longer to compile its kernels than they save.
    skip_mne_kernels()
    from ..meg.pipeline.demo import run_demo

    output.print_demo(run_demo(out, overwrite, seed))
    if out:
        output.print_written(out / "report.html")
    else:
        print("For the report, add --out DIR.")
