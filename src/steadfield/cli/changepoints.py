"""``steadfield changepoints``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._files import output_folder
from .._progress import logger, show
from ..exceptions import InputError
from ._options import DecimalMark, Header, Sep, Sheet

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from ..changepoints import Changepoints
    from ..tables import Table

_OUTPUTS = ("changes.csv", "segments.csv", "changepoints.png")
_FIXING = "Fixing the search (chosen from the data by default)"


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
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="auto, level, trend, level+noise or trend+noise: what may change.",
            rich_help_panel=_FIXING,
        ),
    ] = "auto",
    period: Annotated[
        float | None,
        typer.Option(help="The season's length in samples; 0 for none.", rich_help_panel=_FIXING),
    ] = None,
    n_changes: Annotated[
        int | None, typer.Option(help="Find exactly this many.", rich_help_panel=_FIXING)
    ] = None,
    penalty: Annotated[
        float | None,
        typer.Option(help="What a change must gain, in noise variances.", rich_help_panel=_FIXING),
    ] = None,
    min_size: Annotated[
        int, typer.Option(help="The fewest samples in a segment.", rich_help_panel=_FIXING)
    ] = 1,
    noise_sd: Annotated[
        float | None,
        typer.Option(
            help="Take the noise as white, of this size in the columns' unit.",
            rich_help_panel=_FIXING,
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for changes.csv, segments.csv and a plot.")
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
    """Find where the level, slope or noise of a table's columns changes."""
    import numpy as np
    import pandas as pd

    from ..changepoints import find_changepoints
    from ..tables import read_table, write_table
    from ._time_grid import grid_places, grid_times
    from ._times import ordered_times, time_column

    data = read_table(table, sep=sep, decimal=decimal, header=header, sheet=sheet)
    time = data.column(time) if time else time_column(data)
    names = _signal_columns(data, columns, time)
    time = None if time in names else time
    times = None if time is None else ordered_times(data, time, date_order)
    numbers, places = data.numbers(names, allow_missing=True), grid_places(times, len(data))
    if (missing := np.isnan(numbers)).any():
        line = data.lines[missing.any(axis=1).argmax()]
        logger.warning("%d missing values, from line %d on, count as gaps.", missing.sum(), line)
    if absent := places[-1] + 1 - len(data):
        logger.info("%r skips %d steps, which count as gaps.", time, absent)
    found = find_changepoints(
        pd.DataFrame(numbers, places, names).reindex(range(places[-1] + 1)),
        model=model,
        period=period,
        n_changes=n_changes,
        penalty=penalty,
        min_size=min_size,
        noise_sd=noise_sd,
    )
    for name in np.array(names)[np.isinf(found.noise_sd)]:
        logger.info("Column %r only rises or only falls, so it took no part.", str(name))

    labels = {"sample": np.arange(len(data))}
    if time is not None:
        are_numbers = times is not None and times.dtype.kind == "f"
        labels[time] = np.asarray(times) if are_numbers else np.array(data.text(time), dtype=object)
    changes, segments = _tables(found, places, labels)

    if out is not None:
        import matplotlib.pyplot as plt

        with output_folder(out, _OUTPUTS, overwrite, [table]) as staging:
            write_table(changes, staging / _OUTPUTS[0])
            write_table(segments, staging / _OUTPUTS[1])
            # Times of day start again at midnight, so they make no axis.
            has_axis = times is not None and times.dtype.kind != "m"
            figure = found.plot(grid_times(times, places), time) if has_axis else found.plot()
            figure.savefig(staging / _OUTPUTS[2], dpi=130)
            plt.close(figure)
        logger.info("Wrote %s, %s and %s to %s.", *_OUTPUTS, out)
    listed = ", ".join(map(str, np.searchsorted(places, found.indices))) or "none"
    show(f"Change points in {len(data)} samples (counted from 0): {listed}\nModel: {found.model}.")
    for frame in [changes] * (len(changes) > 0) + [segments]:
        show("\n" + frame.to_string(index=False, max_rows=200, max_cols=16))


def _tables(
    found: "Changepoints", places: "np.ndarray", labels: dict[str, "np.ndarray"]
) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """A row for each change and one for each segment, in terms of the table's own rows."""
    import numpy as np
    import pandas as pd

    starts, earliest, latest = (
        np.searchsorted(places, each) for each in (found.indices, *found.intervals.T)
    )
    first, last = np.append(0, starts), np.append(starts, len(places)) - 1
    changes: dict[str, object] = {"kind": found.kinds}
    segments: dict[str, object] = {}
    for name, values in labels.items():
        changes[f"at_{name}"] = values[starts]
        changes |= {f"earliest_{name}": values[earliest], f"latest_{name}": values[latest]}
        segments |= {f"first_{name}": values[first], f"last_{name}": values[last]}
    names = found.names or []
    for name, levels in zip(names, found.levels.T, strict=True):
        segments[f"level_{name}" if name in segments else name] = levels
    extras = {"slope": found.slopes} if found.model.shape == "trend" else {}
    if found.model.spread != "constant":
        extras["spread"] = found.spreads
    frames = [pd.DataFrame(v, columns=[f"{k}_{name}" for name in names]) for k, v in extras.items()]
    return pd.DataFrame(changes), pd.concat([pd.DataFrame(segments), *frames], axis=1)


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
