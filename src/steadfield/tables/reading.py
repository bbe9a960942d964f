"""From a file to a ``Table``."""

import csv
import re
from pathlib import Path

from ..exceptions import InputError
from .layout import WHITESPACE, below, find_layout, records, split
from .numbers import Decimal, find_decimal
from .table import Table

MAX_MEGABYTES = 1000
MAX_CELLS = 50_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_SEPARATORS = {"comma": ",", "semicolon": ";", "bar": "|", "space": WHITESPACE, "tab": "\t"}


def read_table(
    path: str | Path,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a text table or a workbook. What is not stated is found, or refused if ambiguous.

    Parameters
    ----------
    path : str or Path
        UTF-8, UTF-16 or Windows-1252 text, or an Excel or OpenDocument workbook.
    sep : str, optional
        One character, or "comma", "semicolon", "tab", "bar" or "space".
    decimal : {".", ",", "point", "comma"}, optional
        The other of the two may then group thousands.
    header : int, optional
        The line that holds the column names, counted from 1; 0 if there is none.
    sheet : str, optional
        A workbook's sheet. By default the first that holds a table.

    Returns
    -------
    Table

    Examples
    --------
    >>> read_table("flow.csv", decimal=",").numbers(["flow"])
    """
    path = Path(path)
    separator, marks = _separator(sep), _decimal(decimal)
    if header is not None and header < 0:
        raise InputError(f"`header` must be a line number, or 0 for none; got {header}.")
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} is not a file; give the path of a CSV file or a workbook.")
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(f"{path} is over {MAX_MEGABYTES} MB; pass the data as an array in Python.")
    if path.suffix.lower() in WORKBOOKS:
        from .workbooks import SEPARATOR, read_sheet

        (text, marks), separator = read_sheet(path, sheet, marks), SEPARATOR
    elif sheet is not None:
        raise InputError(f"{path} is not a workbook; leave `sheet` out.")
    else:
        text = _read_text(path)
    try:
        layout = find_layout(text, path.name, separator, header)
        if text.count("\n") * len(layout.names) > MAX_CELLS:
            raise InputError(f"{path} has over {MAX_CELLS:,} cells; pass an array in Python.")
        lines = records(text, layout.skipped_lines)
        rows = ((number, split(line, layout.separator)) for number, line in lines)
        if not any(mark in text for mark in ".," if mark != layout.separator or '"' in text):
            marks = marks or Decimal(".")
        # Semicolons come from countries where a point groups thousands.
        marks = marks or find_decimal(rows, layout.separator != ";" or len(layout.names) == 1)
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}); save it as CSV.") from None
    body = b"\n" + below(text, layout.skipped_lines).encode()  # an empty row fixes the width
    del text, lines, rows  # a gigabyte, at the limit
    return Table(path.name, body, layout, marks)


def _read_text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    content = path.read_bytes() or b"\n"
    # A byte-order mark decides. Statistical detectors misjudge a few letters among numbers.
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{path} is not text (line {line} holds a NUL byte); save it as 'CSV UTF-8' or .xlsx."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(r"\n```\s*\Z", "\n", text)


def _separator(sep: str | None) -> str | None:
    if sep is None:
        return None
    found = _SEPARATORS.get(sep.lower(), sep.replace(r"\t", "\t"))
    if len(found) != 1 or not found.isascii() or found.isalnum() or found in '"\r\n':
        raise InputError(
            f"`sep` must be one sign, or one of {', '.join(_SEPARATORS)}; got {sep!r}."
        )
    return found


def _decimal(decimal: str | None) -> Decimal | None:
    if decimal is None:
        return None
    if decimal.lower() not in _DECIMALS:
        raise InputError(f"`decimal` must be point or comma; got {decimal!r}.")
    return Decimal(_DECIMALS[decimal.lower()], stated=True)
