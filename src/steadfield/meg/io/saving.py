"""Writing a result to a folder."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..._files import output_folder, spreadsheet_text
from ..._progress import step
from ..._types import Floats
from ..report import result_page
from ..result import Result
from ..result.table import COLUMNS, source_table
from .record import findings, versions, write_record

OUTPUTS = (
    *("sources.csv", "time_courses.csv", "report.html", "record.json", "sources-src.fif"),
    *("sources-[lr]h.stc", "sources-vl.stc", "sources-[0-9]*-vl.stc", "sources-[0-9]*.dip"),
)


def save(result: Result, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a result's tables, report, record and MNE files, as ``steadfield localize`` does.

    Parameters
    ----------
    result : Result
    folder : path
        Made if need be. The files appear in it together, once all have been written.
    overwrite : bool
        Replace earlier results in the folder; without it they are an error.
    """
    with output_folder(Path(folder).expanduser(), OUTPUTS, overwrite) as staging:
        write_result(staging, result, {})


def write_result(
    folder: Path,
    result: Result,
    origin: dict[str, Any],
    grid: mne.SourceSpaces | None = None,
    truth: Floats | None = None,
) -> None:
    """Write every file of ``OUTPUTS`` that applies; ``truth`` marks simulated positions."""
    write_rows(folder / "sources.csv", COLUMNS, source_table(result))
    _write_time_courses(folder / "time_courses.csv", result)
    write_record(folder / "record.json", origin | {"result": findings(result)})
    with mne.use_log_level("error"):
        _write_estimate(folder, result.stc)
        for number, dipole in enumerate(result.dipoles, 1):
            dipole.save(folder / f"sources-{number}.dip")
        if grid is not None:
            _write_grid(folder / "sources-src.fif", grid)
    with step("Drawing the report"):
        page = result_page(result, origin | {"versions": versions()}, truth)
    (folder / "report.html").write_text(page, encoding="utf-8")


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a CSV file in which a missing value or NaN is empty, and no text is a formula."""

    def cell(value: Any) -> str:
        if isinstance(value, str):
            return spreadsheet_text(value)
        return "" if np.isnan(value) else f"{value:.6g}"

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([cell(row.get(column, "")) for column in columns] for row in rows)


def _write_time_courses(path: Path, result: Result) -> None:
    names = [f"source_{n + 1}_{axis}_nAm" for n in range(len(result.moments)) for axis in "xyz"]
    values = np.vstack([1000 * result.times, *(1e9 * result.moments)]).T
    np.savetxt(path, values, "%.8g", ",", header=",".join(["time_ms", *names]), comments="")


def _write_estimate(folder: Path, stc: Any) -> None:
    """An .stc file holds one hemisphere or one volume, so a mixed estimate takes several."""
    parts = list(
        zip(
            stc.vertices,
            np.split(stc.data, np.cumsum([len(v) for v in stc.vertices])[:-1]),
            strict=True,
        )
    )
    if isinstance(stc, mne.SourceEstimate | mne.MixedSourceEstimate):
        (stc if len(parts) == 2 else stc.surface()).save(folder / "sources")
        parts = parts[2:]
    for number, (vertices, data) in enumerate(parts, 1):
        name = "sources" if len(parts) == 1 else f"sources-{number}"
        mne.VolSourceEstimate(data, [vertices], stc.tmin, stc.tstep).save(folder / f"{name}-vl.stc")


def _write_grid(path: Path, grid: mne.SourceSpaces) -> None:
    # A new list of the same spaces leaves out the working directory and command line.
    mne.SourceSpaces([space | {"subject_his_id": None} for space in grid]).save(path)
