"""Where a text table starts, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .._progress import logger
from ..exceptions import InputError
from .dates import looks_like_time
from .numbers import MISSING, is_number, to_number

WHITESPACE = " "
MAX_COLUMNS = 200_000
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2_000_000
# A line, with any line breaks that stand in quoted cells.
_RECORD = re.compile(r'(?:[^\n"]++|(?<![^,;|\s])"(?:[^"]++|"")*+"(?![^,;|\s])|")*+(?:\n|\Z)')
_NO_ROW = re.compile(r'[\s,;|"]*|sep=.\s*|```\w*\s*')

Rows = dict[int, list[str]]  # cells by line number


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    skipped_lines: int


def records(text: str, skipped_lines: int = 0) -> Iterator[tuple[int, str]]:
    """The lines that hold anything, numbered from 1 as a spreadsheet numbers its rows."""
    for number, record in enumerate(_RECORD.finditer(text), 1):
        if number > skipped_lines and not _NO_ROW.fullmatch(record[0]):
            yield number, record[0].removesuffix("\n")


def below(text: str, lines: int) -> str:
    """The text after its first lines."""
    return text[next(islice(_RECORD.finditer(text), lines, None)).start() :]


def split(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line.replace("\n", " ")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_layout(text: str, source: str, separator: str | None, header: int | None) -> Layout:
    """Judge from the first lines of ``text`` whatever is not given."""
    lines = _sample(text, source, max((header or 0) - 1, 0))
    if header and header not in lines:
        raise InputError(f"{source} has no column names on line {header}; correct `header`.")
    if not lines:
        raise InputError(f"{source} is empty; give a table with a row of column names.")
    separator = separator or _separator(lines, source)
    rows = {number: split(line, separator) for number, line in lines.items()}
    width = _usual_width(list(rows.values()))[0]
    if header is None:
        header = _header_line(rows, width, source)
    if not header:
        return Layout(separator, [f"column {i + 1}" for i in range(width)], min(rows) - 1)
    if header == max(rows):
        raise InputError(f"{source} has no rows of data below its column names.")
    named = len(rows[header])
    if named < width and any(any(cells[named:]) for cells in _later(rows, width)):
        raise InputError(
            f"{source}, line {header}: {named} column names for rows of {width} cells; name every "
            "column and quote values that hold the separator, or state `sep` or `header`."
        )
    _refuse_a_second_header(rows, header, width, source)
    return Layout(separator, rows[header], header)


def _refuse_a_second_header(rows: Rows, header: int, width: int, source: str) -> None:
    number, cells = next(item for item in rows.items() if item[0] > header)
    over_values = [cells[i] for i in _valued(rows, width) if i < len(cells)]
    words = [cell for cell in over_values if cell.lower() not in MISSING]
    if len(words) > 1 and not any(map(_is_value, words)):
        raise InputError(
            f"{source}, line {number}: {words[0][:40]!r} looks like a unit or a second row of "
            f"names; delete that line, or pass `header={number}` if it names the columns."
        )


def _sample(text: str, source: str, skipped_lines: int) -> dict[int, str]:
    lines, size = {}, 0
    for number, line in islice(records(text, skipped_lines), _SAMPLE_LINES):
        if max(map(line.count, ",;\t|")) > MAX_COLUMNS or len(line.split()) > MAX_COLUMNS:
            raise InputError(f"{source} has over {MAX_COLUMNS} columns; pass an array in Python.")
        lines[number] = line.removeprefix("# ")
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) >= 20:
            break
    return lines


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in the later rows, below any title, and its share."""
    later = rows[len(rows) // 2 :]
    width, count = Counter(map(len, later)).most_common(1)[0]
    return width, count / len(later)


def _later(rows: Rows, width: int) -> list[list[str]]:
    return [cells for cells in list(rows.values())[len(rows) // 2 :][:10] if len(cells) == width]


def _separator(lines: dict[int, str], source: str) -> str:
    """The first separator that splits the rows evenly; one that splits none for one column."""
    sample = list(lines.values())
    for separator in ("\t", ";", "|", ",", WHITESPACE):
        if not any(separator in line for line in sample[-20:]):
            continue
        rows = [split(line, separator) for line in sample[-20:]]
        width, share = _usual_width(rows)
        if separator == "," and all(is_number(line.strip()) for line in sample[1:][-10:]):
            # "1,5" is one number or two, and only a header can tell which.
            words = [line for line in sample if not is_number(line.strip())]
            if not words:
                number, line = next(item for item in lines.items() if "," in item[1])
                raise InputError(
                    f"{source}, line {number}: {line!r} could be one number or two; "
                    "pass `sep=';'` for one or `sep=','` for two."
                )
            if "," not in words[-1]:
                return ";"
        if separator == "," and re.fullmatch(r"\s*[-+\d,eE]*\d( +[-+\d,eE]+)+\s*", sample[-1]):
            continue  # decimal commas between spaces
        if separator == WHITESPACE and not any(map(is_number, rows[-1])):
            continue  # one column of text
        if width > 1 and share > 0.5:
            return separator
    return "," if "," in sample[0] and "," in sample[-1] else ";"


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_time(cell)


def _valued(rows: Rows, width: int) -> list[int]:
    """The columns that mostly hold numbers or times."""
    later = _later(rows, width)
    return [i for i in range(width) if 2 * sum(_is_value(row[i]) for row in later) > len(later)]


def _header_line(rows: Rows, width: int, source: str) -> int:
    """The fullest line above the first row of values; 0 if the values start at once."""
    valued = _valued(rows, width)

    def is_data(cells: list[str]) -> bool:
        if len(cells) < width:
            return False
        given = [cells[column] for column in valued if cells[column].lower() not in MISSING]
        return bool(given) and all(map(_is_value, given))

    start = next((number for number, cells in rows.items() if is_data(cells)), None)

    def rank(number: int) -> tuple[int, bool, bool, int]:
        cells = rows[number]
        fullness = sum(map(bool, cells[1:width]))
        # Of equally full lines, take the first after the last gap: titles stand apart.
        opens_block = start is not None and number - 1 not in rows
        return fullness, not any(cells[width:]), opens_block, number if opens_block else -number

    above = [number for number in rows if start is None or number < start]
    header = max(above, key=rank, default=0)
    if start is None or (header and (width == 1 or rank(header)[0])):
        return header
    shown = ", ".join(rows[start][:3]) + (", ..." if width > 3 else "")
    body = [cells for number, cells in rows.items() if number > start and len(cells) >= width]
    if _numbers_are_names(rows[start], body, valued):
        message = "%s, line %d (%s) was read as column names; if it is data, pass `header=0`."
        logger.warning(message, source, start, shown)
        return start
    if not header:
        message = "%s, line %d (%s) was read as data; if it names the columns, pass `header=%d`."
        logger.warning(message, source, start, shown, start)
    return header


def _numbers_are_names(first: list[str], body: list[list[str]], valued: list[int]) -> bool:
    """Channel numbers, years and wavelengths run in order, and are unlike the values below."""
    counted = [*map(str, range(len(first)))]
    if len(first) > 1 and first in (counted, ["", *counted[:-1]]):  # as pandas writes
        return True
    columns = [column for column in valued if is_number(first[column])][:100]
    if len(columns) < 2 or len(body) < 3:
        return False
    cells = [[row[column].replace(",", ".") for column in columns] for row in (first, *body)]
    numbers = np.array([[to_number(cell, ".") for cell in row] for row in cells])
    names, values = numbers[0], numbers[1:]
    steps = np.diff(names)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    far = (names < low - (high - low)) | (names > high + (high - low))
    whole = [[cell.isdecimal() for cell in row] for row in cells]
    only_whole_row = all(whole[0]) and (np.mean(whole[1:], axis=0) < 0.5).all()
    return bool(far.all() or (only_whole_row and len(columns) > 2))
