"""Reading tables as people save them, and writing CSV that a spreadsheet cannot run."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._files import spreadsheet_text
from .._progress import logger
from .._types import Floats
from ..exceptions import InputError
from ._layout import MISSING, WHITESPACE, Layout, find_layout

MAX_MEGABYTES = 1000
MAX_COLUMNS = 200_000
# A number with thousands separators, a currency or a unit.
_DRESSED = re.compile(r"\W{0,2}(\d{1,3}([.,'\s]\d{3})+|\d+)([.,]\d+)?\s?[^\d\s]{0,5}")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_table(path: Path) -> "Table":
    """Read UTF-8 text separated by commas, semicolons, tabs, bars or spaces."""
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} is not a file; give the path of a CSV or text table.")
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(f"{path} is over {MAX_MEGABYTES} MB; pass the data as an array in Python.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'.") from None
    layout = find_layout(text, path.name)
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS} columns; pass an array in Python.")
    return Table(path.name, text.encode(), layout)


def write_csv(path: Path, columns: Mapping[str, Any]) -> None:
    """Write named columns, with text that looks like a formula made harmless."""

    def harmless(cell: Any) -> Any:
        return spreadsheet_text(cell) if isinstance(cell, str) else cell

    frame = pd.DataFrame(columns)
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].map(harmless)
    frame.rename(columns=harmless).to_csv(path, index=False)


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


class Table:
    """The cells of a table, without its title, empty rows and empty unnamed columns.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    names : list of str
        Column names as written. A column without one is "column 1", "column 2" and so on.
    unnamed : list of str
        The columns that the header leaves blank, such as the row labels that R and pandas write.
    lines : ndarray
        The line of the file that each row stands on.
    """

    def __init__(self, source: str, content: bytes, layout: Layout) -> None:
        self.source, self._content, self._layout = source, content, layout
        values = self._parse(decimal=layout.decimal)
        filled = values.notna().to_numpy()
        self._rows = np.flatnonzero(filled.any(axis=1))
        if not self._rows.size:
            raise InputError(f"{source} has no rows of data below its column names.")
        self._values = values.iloc[self._rows]
        self.lines = self._rows + layout.skipped_lines + 1
        if gaps := self._rows[-1] + 1 - self._rows[0] - len(self._rows):
            logger.info("Skipped %d empty rows of %s.", gaps, source)

        written, used = [*layout.names, ""], filled.any(axis=0)
        if used[-1]:
            raise self._too_many_cells(self.lines[filled[self._rows, -1].argmax()])
        kept = [(name or f"column {i + 1}", i) for i, name in enumerate(written) if name or used[i]]
        self.names = [name for name, _ in kept]
        self.unnamed = [name for name, position in kept if not written[position]]
        self._position = dict(kept)
        if len(self._position) < len(kept):
            twice = Counter(self.names).most_common(1)[0][0]
            raise InputError(
                f"{source} has several columns named {twice!r}; name each differently."
            )

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, name: str) -> str | None:
        """The column that ``name`` means, in any letter case; None if there is none."""
        if name in self._position:
            return name
        matches = [column for column in self.names if _key(column) == _key(name)]
        if len(matches) > 1:
            raise InputError(
                f"{name!r} could be {matches[0]!r} or {matches[1]!r} in {self.source}; "
                "write it exactly."
            )
        return matches[0] if matches else None

    def column(self, name: str) -> str:
        """As ``find``, for a column that must be there."""
        if (found := self.find(name)) is not None:
            return found
        listed = ", ".join(map(repr, self.names[:20])) + (", ..." if len(self.names) > 20 else "")
        raise InputError(f"{self.source} has no column {name!r}; its columns are {listed}.")

    def text(self, name: str) -> list[str]:
        """A column as written, without surrounding spaces; a missing value is ''."""
        cells = self._cells[self._position[self.column(name)]].fillna("").str.strip()
        # Among words, "none" is a category; it is missing only among numbers.
        return cells.mask(cells.str.lower().isin(MISSING - {"none"}), "").tolist()

    def numeric_names(self) -> list[str]:
        """The columns meant to hold numbers: one written oddly is an error, not one to skip."""
        found = np.array(~np.isnan(self._convert(self.names)[0]).all(axis=0))
        for column in np.flatnonzero(~found & ~self._parsed[[*self._position.values()]]).tolist():
            found[column] = all(
                map(_DRESSED.fullmatch, filter(None, self.text(self.names[column])))
            )
        return [self.names[column] for column in np.flatnonzero(found).tolist()]

    def numbers(self, names: Sequence[str], allow_missing: bool = False) -> Floats:
        """Columns as a (rows, columns) array. Missing values are refused, or NaN if allowed."""
        names = [self.column(name) for name in names]
        label = self._values.iat[-1, 0]
        if isinstance(label, str) and _SUMMARY.fullmatch(label.strip()):
            raise InputError(
                f"{self.source}, line {self.lines[-1]}: {label!r} looks like a summary of the "
                "rows above; delete that line."
            )
        numbers, missing = self._convert(names)
        bad = ~np.isfinite(numbers) & ~(missing & allow_missing)
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            place = f"{self.source}, line {self.lines[row]}, column {names[column]!r}"
            if missing[row, column]:
                raise InputError(f"{place}: the value is missing; fill it in or delete the line.")
            raise InputError(
                f"{place}: {self.text(names[column])[row][:40]!r} is not a finite number; write it "
                f"like -1234{self._layout.decimal}5, or delete the line if it holds no data."
            )
        return numbers

    def _convert(self, names: Sequence[str]) -> tuple[Floats, np.ndarray]:
        """The numbers (NaN where there is none), and which cells are missing values."""
        positions = np.array([self._position[name] for name in names], dtype=int)
        parsed = self._parsed[positions]
        numbers = np.empty((len(self), len(names)))
        numbers[:, parsed] = self._values.iloc[:, positions[parsed]].to_numpy(float)
        missing = np.isnan(numbers)
        for column in np.flatnonzero(~parsed).tolist():
            cells = pd.Series(self.text(names[column]), dtype=object)
            missing[:, column] = cells.str.lower().isin(MISSING)
            cells = cells.str.lower().str.replace("\N{MINUS SIGN}", "-")
            if self._layout.decimal == ",":
                cells = cells.str.translate(str.maketrans(",.", ".,"))
            cells = cells.replace({"true": "1", "false": "0"})
            numbers[:, column] = pd.to_numeric(cells, errors="coerce")
        return numbers, missing

    @cached_property
    def _parsed(self) -> np.ndarray:
        return np.array([dtype.kind in "biuf" for dtype in self._values.dtypes])

    @cached_property
    def _cells(self) -> pd.DataFrame:
        return self._parse(dtype=object).iloc[self._rows]

    def _parse(self, **options: Any) -> pd.DataFrame:
        layout = self._layout
        # One spare column takes a trailing separator. An empty first row fixes the width.
        body = b"\n" + self._content.split(b"\n", layout.skipped_lines)[-1]
        try:
            return pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if layout.separator == WHITESPACE else layout.separator,
                names=range(len(layout.names) + 1),
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **options,
            ).iloc[1:]
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise self._too_many_cells(int(found[1]) - 1 + layout.skipped_lines) from None
            raise InputError(f"{self.source} has a quotation mark that is never closed.") from None

    def _too_many_cells(self, line: int) -> InputError:
        return InputError(
            f"{self.source}, line {line}: more cells than the {len(self._layout.names)} columns; "
            "put quotation marks around values that hold the separator."
        )
