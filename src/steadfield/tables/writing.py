"""The one writer of CSV files."""

from pathlib import Path
from typing import Any

import pandas as pd


def write_table(frame: pd.DataFrame, path: str | Path, float_format: str | None = None) -> None:
    """Write UTF-8 CSV in which no cell and no column name is a spreadsheet formula.

    Parameters
    ----------
    frame : DataFrame
        Its index is not written. Missing values become empty cells.
    path : str or Path
    float_format : str, optional
        Such as ``"%.6g"``, for the columns of floats. By default no digit is lost.

    Examples
    --------
    >>> write_table(pd.DataFrame({"name": ["=1+1"], "value": [-2.5]}), "out.csv")
    """
    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    for position in safe.select_dtypes(exclude="number"):
        safe[position] = pd.Series(map(_as_text, safe[position]), safe.index, dtype=object)
    safe.to_csv(
        path,
        header=[_as_text(str(name)) for name in frame.columns],
        index=False,
        float_format=float_format,
        lineterminator="\r\n",  # as RFC 4180 has it; cells that hold either are then quoted
        errors="backslashreplace",
    )


def _as_text(cell: Any) -> Any:
    if isinstance(cell, str | Path) and str(cell).lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell
