"""Writing results to a folder."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from ..._files import output_folder
from ..._progress import step
from ..._types import Floats
from ..._versions import versions
from ...tables import write_table
from ..group.conditions import Conditions
from ..group.study import Group
from ..report import conditions_page, group_page, result_page
from ..result import Result
from ..result.contrast import CONTRAST_COLUMNS, contrast_rows
from ..result.table import COLUMNS, source_table
from .estimates import write_grid, write_mne_files
from .record import findings, write_record

# Of any MEG run, so that one replaces another whole. The globs match only recorded files.
OUTPUTS = (
    *("sources.csv", "report.html", "record.json", "sources-*", "[0-9]*-*/*"),
    *(f"{name}*.csv" for name in ("time_courses", "waveforms", "power", "methods", "contrasts")),
)
GROUP_OUTPUTS = ("report*.html", "group*.csv")


def save(
    result: Result | Group, folder: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a result's tables, report, record and MNE files, as ``steadfield localize`` does.

    Parameters
    ----------
    result : Result or Group
    folder : path
        Made if need be. The files appear in it together, once all have been written.
    overwrite : bool
        Replace earlier results in the folder; without it they are an error. Other files stay.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> meg.save(meg.localize(run.evoked, run.forward, run.noise_cov), "results")
    >>> from pathlib import Path
    >>> Path("results/report.html").is_file()
    True
    """
    names = GROUP_OUTPUTS if isinstance(result, Group) else OUTPUTS
    with output_folder(Path(folder).expanduser(), names, overwrite) as staging:
        if isinstance(result, Group):
            write_groups(staging, [result], [])
        else:
            write_result(staging, result, {})


def write_result(
    folder: Path,
    result: Result,
    origin: dict[str, Any],
    grid: mne.SourceSpaces | None = None,
    truth: Floats | None = None,
) -> None:
    """Write every file of one result; ``truth`` marks simulated positions."""
    write_rows(folder / "sources.csv", COLUMNS, source_table(result))
    moments = {f"{axis}_nAm": 1e9 * result.moments[:, a] for a, axis in enumerate("xyz")}
    _write_courses(folder / "time_courses.csv", result.times, moments)
    signed = {"nAm": result.time_courses, "unsmoothed_nAm": result.unsmoothed_courses}
    if (bands := result.time_course_bands) is not None:
        signed |= {"low_nAm": bands[0], "high_nAm": bands[1]}
    _write_courses(folder / "waveforms.csv", result.times, {k: 1e9 * v for k, v in signed.items()})
    if (power := getattr(result, "power_courses", None)) is not None:
        _write_courses(folder / "power.csv", result.problem.all_times, {"power_change": power})
    write_record(folder / "record.json", origin | {"result": findings(result)})
    write_mne_files(folder, result)
    if grid is not None:
        write_grid(folder, grid)
    with step("Drawing the report"):
        _write_page(folder, result_page(result, origin | {"versions": versions()}, truth))


def write_conditions(
    folder: Path, conditions: Conditions, origin: dict[str, Any], grid: mne.SourceSpaces | None
) -> None:
    """Write each recording's files in a folder of its own, and what they share beside those."""
    parts, rows, has_runs = [], [], len(conditions.results) > len(conditions.waveforms)
    for number, (run, name, result) in enumerate(conditions.parts, 1):
        label = re.sub(r"\W+", "_", name, flags=re.ASCII)[:60] + f"_run{run}" * has_runs
        (own := folder / f"{number}-{label}").mkdir()
        write_result(own, result, origin)
        parts.append({"folder": own.name, "condition": name, "run": run})
        rows += [row | {"condition": name, "run": run} for row in source_table(result)]
    write_rows(folder / "sources.csv", (*COLUMNS, "condition", "run"), rows)
    tested = [row for item in conditions.contrasts.items() for row in contrast_rows(*item)]
    if conditions.contrasts:
        write_rows(folder / "contrasts.csv", CONTRAST_COLUMNS, tested)
    write_record(folder / "record.json", origin | {"parts": parts, "contrasts": tested})
    if grid is not None:
        write_grid(folder, grid)
    with step("Drawing the report"):
        _write_page(folder, conditions_page(conditions, parts, origin | {"versions": versions()}))


def write_groups(folder: Path, groups: list[Group], absent: list[tuple[str, str]]) -> None:
    """``absent`` holds the id and the reason of each recording without a result."""
    if rows := [row for group in groups for row in group.source_rows()]:
        write_rows(folder / "group_sources.csv", list(rows[0]), rows)
    if any(group.contrasts for group in groups):
        tested = [row for group in groups for row in group.contrast_rows()]
        write_rows(folder / "group_contrasts.csv", ("task", *CONTRAST_COLUMNS, "subjects"), tested)
    _write_page(folder, group_page(groups, absent, {"versions": versions()}))


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write these columns of the rows, to six digits; a missing value or NaN is empty."""
    cells = [[_cell(row.get(column)) for column in columns] for row in rows]
    write_table(pd.DataFrame(cells, columns=list(columns), dtype=object), path)


def _cell(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _write_courses(path: Path, times: Any, courses: dict[str, Floats]) -> None:
    """A column of times, then source by source one for each of ``courses`` (k, times)."""
    columns = {"time_ms": 1000 * np.asarray(times)}
    for index in range(len(next(iter(courses.values())))):
        columns |= {f"source_{index + 1}_{name}": each[index] for name, each in courses.items()}
    write_table(pd.DataFrame(columns), path, "%.8g")


def _write_page(folder: Path, page: str) -> None:
    (folder / "report.html").write_text(page, encoding="utf-8")
