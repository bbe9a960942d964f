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

_READING = "Reading the table (found from the file by default)"
Sep = Annotated[
    str | None,
    typer.Option(
        metavar="SIGN",
        help="What separates cells: comma, semicolon, tab, bar, space or any one sign.",
        rich_help_panel=_READING,
    ),
]
DecimalMark = Annotated[
    str | None,
    typer.Option(metavar="point|comma", help="The decimal mark.", rich_help_panel=_READING),
]
Header = Annotated[
    int | None,
    typer.Option(
        metavar="LINE",
        help="The line of the column names, counted from 1; 0 if there is none.",
        rich_help_panel=_READING,
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The sheet of a workbook.", rich_help_panel=_READING),
]
