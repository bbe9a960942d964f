"""A cohort's table: one recording a row, with a column for each option that differs."""

from dataclasses import replace
from difflib import get_close_matches
from math import isnan
from pathlib import Path
from typing import Any

from .._progress import logger
from ..exceptions import InputError
from ..meg.pipeline.job import Job
from ..meg.pipeline.summary import Member
from ..tables import Table, read_table
from ._meg_options import PLACEHOLDERS, parsed, value_type

_ALIASES = {"covariance": "cov", "noise_cov": "cov", "fwd": "forward", "bad_channels": "bads"}
_EVERYDAY_WORDS = ("subject", "subjects_dir", "control", "band", "markers")  # no slip if near them


def table_members(job: Job, **reading: Any) -> list[Member]:
    """Return the rows of the table ``job.data``; a cell that is filled in overrides the job."""
    table = read_table(job.data, **reading)
    table.column("data")
    headings = {
        name: heading
        for name in ("id", "data", *PLACEHOLDERS)
        if (heading := table.find(name) or table.find(name.replace("_", "-")))
    }
    _check_other_columns(table, set(headings.values()))
    ids = table.text(headings.pop("id")) if "id" in headings else [""] * len(table)
    columns = {name: _cells(table, name, heading) for name, heading in headings.items()}
    members = []
    for row, name in enumerate(ids):
        given = {option: cells[row] for option, cells in columns.items() if cells[row] != ""}
        fault = "" if "data" in given else f"Line {table.lines[row]} of the table has no data file."
        person = given.get("subject", "")
        if not (job.subjects_dir or "subjects_dir" in given):
            given.pop("subject", None)  # then it only says whose recording this is
        own = replace(job, **{key: _value(key, cell, job) for key, cell in given.items()})
        # Not the file's name, which may be the subject's.
        members.append(Member(name or f"recording-{row + 1:03}", own, fault, person=person))
    # A subject's folder may bear their name, so people are known by their first recording's id.
    first = {member.person: member.id for member in reversed(members) if member.person}
    return [replace(member, person=first.get(member.person, "")) for member in members]


def _cells(table: Table, option: str, heading: str) -> list[Any]:
    if option == "data" or value_type(option) is not float:
        return table.text(heading)
    numbers = table.numbers([heading], allow_missing=True)[:, 0].tolist()
    return ["" if isnan(number) else number for number in numbers]


def _value(option: str, cell: Any, job: Job) -> Any:
    if option == "bads":
        return job.bads + parsed(option, [cell])
    if option == "condition":
        return parsed(option, [name.strip() for name in cell.split(";")])
    value = Path(cell) if option == "data" or value_type(option) is Path else parsed(option, cell)
    if isinstance(value, Path):
        return job.data.parent / Path(cell.replace("\\", "/")).expanduser()
    return value


def _check_other_columns(table: Table, used: set[str]) -> None:
    """Other columns are the user's own, and are not copied, unless one is a slip for an option."""
    others = [name for name in table.names if name not in used and name not in table.unnamed]
    meanings = {name: name for name in PLACEHOLDERS if name not in _EVERYDAY_WORDS} | _ALIASES
    for name in others:
        if close := get_close_matches(name.lower(), meanings, 1, 0.8):
            raise InputError(
                f"{table.source} has a column {name!r}; rename it, to {meanings[close[0]]!r} if "
                "that is meant."
            )
    if others:
        logger.warning(
            "Columns that are not options were ignored: %s.", ", ".join(map(repr, others))
        )
