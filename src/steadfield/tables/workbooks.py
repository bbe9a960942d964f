"""A sheet of a workbook as text, so that one set of rules reads every table."""

import csv
import io
import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .._progress import logger
from ..exceptions import InputError
from .numbers import Decimal, find_decimal

SEPARATOR = "\t"
MAX_UNPACKED_MEGABYTES = 500
MAX_CELLS = 20_000_000


def read_sheet(path: Path, sheet: str | None, decimal: Decimal | None) -> tuple[str, Decimal]:
    """The sheet's cells, and the decimal mark of those numbers that it stores as text."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > MAX_UNPACKED_MEGABYTES * 1e6:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_MEGABYTES} MB; save the sheet as CSV."
                )
        with path.open("rb") as file:
            rows = _rows(CalamineWorkbook.from_filelike(file), sheet, path.name)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}); save it again as .xlsx or CSV, "
            "with no password."
        ) from None
    texts = ([cell.strip() if isinstance(cell, str) else "" for cell in row] for row in rows)
    decimal = decimal or find_decimal(enumerate(texts, 1), point_is_usual=True)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=SEPARATOR, lineterminator="\n")
    writer.writerows([_written(cell, decimal.mark) for cell in row] for row in rows)
    return text.getvalue(), decimal


def _rows(workbook: CalamineWorkbook, sheet: str | None, source: str) -> list[list[Any]]:
    """The named sheet, or the first that holds more than notes."""

    def cells(name: str) -> list[list[Any]]:
        found = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if found.end and (found.end[0] + 1) * (found.end[1] + 1) > MAX_CELLS:
            raise InputError(
                f"{source}, sheet {name!r} spans over {MAX_CELLS:,} cells; delete stray cells "
                "far from the table, or save it as CSV."
            )
        return found.to_python(skip_empty_area=False)

    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None:
        for each in sheets:
            if each.name.strip().casefold() == sheet.strip().casefold():
                return cells(each.name)
        listed = ", ".join(repr(each.name) for each in sheets)
        raise InputError(f"{source} has no sheet {sheet!r}; give `sheet` one of {listed}.")
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    filled = {name: rows for name in visible if (rows := cells(name))}
    if not filled:
        return []
    tables = (name for name, rows in filled.items() if _holds_a_table(rows))
    name = next(tables, next(iter(filled)))
    if others := ", ".join(repr(other) for other in filled if other != name):
        logger.warning("Read sheet %r of %s; `sheet` chooses another: %s.", name, source, others)
    return filled[name]


def _holds_a_table(rows: list[list[Any]]) -> bool:
    filled = ([cell for cell in row if cell != ""] for row in rows[:200])
    return sum(len(row) > 1 or not all(isinstance(c, str) for c in row) for row in filled) > 1


def _written(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).replace("\r", "")
