"""``steadfield changepoints``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._files import output_folder
from .._progress import logger, show
from ..exceptions import InputError
from ._options import DecimalMark, Header, Sep, Sheet

if TYPE_CHECKING:
    from ..tables import Table

_OUTPUTS = ("segments.csv", "changepoints.png")


def changepoints(
    table: Annotated[
        Path, typer.Argument(help="A text table or workbook, one row for each sample.")
    ],
    columns: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Columns to search. Default: all with numbers but time."),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Labels the rows. Default: a column named time, date or similar."
        ),
    ] = None,
    noise_sd: Annotated[
        float | None,
        typer.Option(help="Take the noise as white, of this size in the columns' unit."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for segments.csv and changepoints.png.")
    ] = None,
    overwrite: Annotated[bool, typer.Option(help="Replace earlier results in --out.")] = False,
    sep: Sep = None,
    decimal: DecimalMark = None,
    header: Header = None,
    sheet: Sheet = None,
    date_order: Annotated[
        str | None,
        typer.Option(metavar="dmy|mdy|ymd", help="For dates like 01/02/2024."),
    ] = None,
) -> None:
    """Find where the level of a table's columns changes."""
    import numpy as np
    import pandas as pd

    from ..changepoints import find_changepoints
    from ..tables import read_table, write_table
    from ._times import ordered_times, plot_against, time_column

    data = read_table(table, sep=sep, decimal=decimal, header=header, sheet=sheet)
    time = data.column(time) if time else time_column(data)
    names = _signal_columns(data, columns, time)
    time = None if time in names else time
    times = None if time is None else ordered_times(data, time, date_order)
    found = find_changepoints(pd.DataFrame(data.numbers(names), columns=names), noise_sd=noise_sd)
    for name in np.array(names)[np.isinf(found.noise_sd)] if len(names) > 1 else []:
        logger.info("Column %r only rises or only falls, so it took no part.", str(name))

    first = np.concatenate([[0], found.indices])
    last = np.append(found.indices, len(data)) - 1
    segments = {"first_sample": first, "last_sample": last}
    if time is not None:
        are_numbers = times is not None and times.dtype.kind == "f"
        labels = np.asarray(times) if are_numbers else np.array(data.text(time), dtype=object)
        segments |= {f"first_{time}": labels[first], f"last_{time}": labels[last]}
    for name, levels in zip(names, found.levels.T, strict=True):
        segments[f"level_{name}" if name in segments else name] = levels

    if out is not None:
        import matplotlib.pyplot as plt

        with output_folder(out, _OUTPUTS, overwrite, [table]) as staging:
            write_table(pd.DataFrame(segments), staging / _OUTPUTS[0])
            figure = plot_against(found, times, str(time))
            figure.savefig(staging / _OUTPUTS[1], dpi=130)
            plt.close(figure)
        logger.info("Wrote %s and %s to %s.", *_OUTPUTS, out)
    listed = ", ".join(map(str, found.indices)) or "none"
    shown = pd.DataFrame(segments).to_string(index=False, max_rows=200, max_cols=16)
    show(f"Change points in {len(data)} samples (counted from 0): {listed}\n{shown}")


def _signal_columns(data: "Table", columns: str | None, time: str | None) -> list[str]:
    if columns is not None:
        asked = [columns] if data.find(columns) else columns.split(",")
        return list(dict.fromkeys(data.column(name) for name in asked))
    numeric = data.numeric_names()
    names = [name for name in numeric if name != time and name not in data.unnamed]
    if not (names := names or numeric[-1:]):
        raise InputError(
            f"{data.source} has no column of plain numbers; remove units and other text from them."
        )
    used = {*names, time}
    if left_out := [name for name in data.names if name not in used]:
        logger.info("Left out: %s.", ", ".join(map(repr, left_out)))
    return names
