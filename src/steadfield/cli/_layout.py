"""Where a text table starts, and how it writes separators and decimals."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from ..exceptions import InputError

WHITESPACE = " "
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".", "?"})
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SAMPLE_LINES, _SAMPLE_COLUMNS = 200, 200

Rows = dict[int, list[str]]  # cells by line number


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    names: list[str]
    skipped_lines: int


def find_layout(text: str, source: str) -> Layout:
    """Judge the layout from the first lines of ``text``."""
    head = text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines = {
        number: line.removeprefix("# ")
        for number, line in enumerate(head, 1)
        if line.strip(' \t,;|"') and not re.fullmatch(r"sep=.", line)
    }
    if not lines:
        raise InputError(f"{source} is empty; give a table with a row of column names.")
    try:
        separator = _separator(lines, source)
        rows = {number: _split(line, separator) for number, line in lines.items()}
    except csv.Error as error:
        raise InputError(f"{source} is not a table ({error}); save it as CSV.") from None
    width = _usual_width(list(rows.values()))[0]
    header = _header_line(rows, width, source)
    if header is None:
        names, skipped = [f"column {i + 1}" for i in range(width)], min(rows) - 1
    else:
        names, skipped = rows[header], header
    body = {number: cells for number, cells in rows.items() if number > skipped}
    if not body:
        raise InputError(f"{source} has no rows of data below its column names.")
    return Layout(separator, _decimal(body, separator, source), names, skipped)


def _split(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in the later rows, below any title, and its share."""
    later = rows[len(rows) // 2 :]
    width, count = Counter(map(len, later)).most_common(1)[0]
    return width, count / len(later)


def _separator(lines: dict[int, str], source: str) -> str:
    """The first separator that splits the rows evenly; one that splits none for one column."""
    sample = list(lines.values())
    for separator in ("\t", ";", "|", ",", WHITESPACE):
        if not any(separator in line for line in sample[-20:]):
            continue
        rows = [_split(line, separator) for line in sample[-20:]]
        width, share = _usual_width(rows)
        if separator == "," and all(_NUMBER.fullmatch(line.strip()) for line in sample[1:][-10:]):
            # "1,5" is one number or two, and only a header can tell which.
            words = [line for line in sample if not _NUMBER.fullmatch(line.strip())]
            if not words:
                number, line = next(item for item in lines.items() if "," in item[1])
                raise InputError(
                    f"{source}, line {number}: {line!r} could be one number or two; "
                    "add a first line of column names."
                )
            if "," not in words[-1]:
                return ";"
        if separator == "," and re.fullmatch(r"\s*[-+\d,eE]*\d( +[-+\d,eE]+)+\s*", sample[-1]):
            continue  # decimal commas between spaces
        if separator == WHITESPACE and not any(map(_NUMBER.fullmatch, rows[-1])):
            continue  # one column of text
        if width > 1 and share > 0.5:
            return separator
    return "," if "," in sample[0] and "," in sample[-1] else ";"


def _header_line(rows: Rows, width: int, source: str) -> int | None:
    """The fullest line above the first row of numbers; None if the numbers start at once."""
    later = [cells for cells in list(rows.values())[len(rows) // 2 :][:10] if len(cells) == width]
    numeric = [
        column
        for column in range(width)
        if 2 * sum(bool(_NUMBER.fullmatch(cells[column])) for cells in later) > len(later)
    ]

    counted = [*map(str, range(width))]
    pandas_headers = (counted, ["", *counted[:-1]]) if width > 1 else ()

    def is_data(cells: list[str]) -> bool:
        if len(cells) < width or (cells in pandas_headers and cells is rows[min(rows)]):
            return False
        given = [cells[column] for column in numeric if cells[column].lower() not in MISSING]
        return bool(given) and all(map(_NUMBER.fullmatch, given))

    start = next((number for number, cells in rows.items() if is_data(cells)), None)
    above = [number for number in rows if start is None or number < start]
    if not above:
        return None

    def rank(number: int) -> tuple[int, bool, bool, int]:
        cells = rows[number]
        fullness = sum(map(bool, cells[1:width]))
        # Of equally full lines, take the first after the last gap: titles stand apart.
        opens_block = start is not None and number - 1 not in rows
        return fullness, not any(cells[width:]), opens_block, number if opens_block else -number

    header = max(above, key=rank)
    if len(rows[header]) < width and any(any(cells[len(rows[header]) :]) for cells in later):
        raise InputError(
            f"{source}, line {header}: {len(rows[header])} column names for rows of {width} "
            "cells; name every column, and quote values that hold the separator."
        )
    return header


def _decimal(body: Rows, separator: str, source: str) -> str:
    """The decimal mark, unless every number that has one could be a count of thousands."""
    marked = [
        (number, cell)
        for number, cells in body.items()
        for cell in cells[:_SAMPLE_COLUMNS]
        if ("," in cell or "." in cell) and _NUMBER.fullmatch(cell)
    ]
    for _, cell in marked:
        if not _MAYBE_THOUSANDS.fullmatch(cell):
            return "," if "," in cell else "."
    for number, cell in marked:
        # Semicolons come from countries where a point groups thousands.
        if "," in cell or (separator == ";" and len(body[number]) > 1):
            raise InputError(
                f"{source}, line {number}: {cell!r} could be a decimal or thousands; save the "
                "table with commas between columns, decimal points and no thousands separators."
            )
    return "."
