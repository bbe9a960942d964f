"""A cohort's table: one recording a row, with a column for each option that differs."""

from dataclasses import fields, replace
from difflib import get_close_matches
from math import isnan
from pathlib import Path
from typing import Any

from .._progress import logger
from ..exceptions import InputError
from ..meg.pipeline.cohort import Member
from ..meg.pipeline.job import FILES, Job
from ..tables import Table, read_table
from ._meg_options import split_list

_TEXTS = ("condition", "channels", "bads")
_OPTIONS = tuple(field.name for field in fields(Job))
_ALIASES = {"covariance": "cov", "noise_cov": "cov", "fwd": "forward", "bad_channels": "bads"}


def table_members(job: Job) -> list[Member]:
    """Return the rows of the table ``job.data``; a cell that is filled in overrides the job."""
    table = read_table(job.data)
    table.column("data")
    headings = {
        name: heading
        for name in ("id", *_OPTIONS)
        if (heading := table.find(name) or table.find(name.replace("_", "-")))
    }
    _check_other_columns(table, set(headings.values()))
    ids = table.text(headings.pop("id")) if "id" in headings else [""] * len(table)
    columns = {name: _cells(table, name, heading, job) for name, heading in headings.items()}
    members = []
    for row, name in enumerate(ids):
        given = {option: cells[row] for option, cells in columns.items() if cells[row] is not None}
        fault = "" if "data" in given else f"Line {table.lines[row]} of the table has no data file."
        # Not the file's name, which may be the subject's.
        members.append(Member(name or f"recording-{row + 1:03}", replace(job, **given), fault))
    return members


def _cells(table: Table, option: str, heading: str, job: Job) -> list[Any]:
    if option not in (*FILES, *_TEXTS):
        numbers = table.numbers([heading], allow_missing=True)[:, 0].tolist()
        return [None if isnan(number) else number for number in numbers]
    texts = table.text(heading)
    if option in FILES:
        paths = [Path(text.replace("\\", "/")).expanduser() for text in texts]
        return [
            job.data.parent / path if text else None
            for path, text in zip(paths, texts, strict=True)
        ]
    if option == "bads":
        return [job.bads + split_list([text]) for text in texts]
    return [text or None for text in texts]


def _check_other_columns(table: Table, used: set[str]) -> None:
    """Other columns are the user's own, and are not copied, unless one is a slip for an option."""
    others = [name for name in table.names if name not in used and name not in table.unnamed]
    meanings = {name: name for name in _OPTIONS if name != "data"} | _ALIASES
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
