"""Options that several commands share."""

from typing import Annotated

import typer

Jobs = Annotated[
    int, typer.Option(help="Cores to use; -1 for all. The results do not depend on it.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is here."),
]
