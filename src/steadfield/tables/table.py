"""The columns of a table, as text, numbers or times."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._progress import logger
from .._types import Floats
from ..exceptions import InputError
from .dates import ORDERS, AmbiguousDates, looks_like_time, read_times
from .layout import WHITESPACE, Layout, records
from .numbers import MISSING, Decimal, is_number, marks_that_fit, to_number

# Before 3.1, pandas drops the digits after the 17th, leading zeros included, unless told not to.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
# A number with thousands separators, a currency or a unit.
_DRESSED = re.compile(r"\W{0,2}(\d{1,3}([.,'\s]\d{3})+|\d+)([.,]\d+)?\s?[^\d\s]{0,5}")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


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

    def __init__(self, source: str, body: bytes, layout: Layout, decimal: Decimal) -> None:
        self.source, self._layout, self._decimal = source, layout, decimal
        self._body = body
        self._texts: dict[int, list[str]] = {}
        values = self._parse()
        filled = values.notna().to_numpy()
        holds_anything = filled.any(axis=1)
        if not holds_anything.all():  # a row of NA is not an empty row
            written_on = [number - 2 for number, _ in records(body.decode())]
            holds_anything |= np.isin(np.arange(len(values)), written_on)
        self._rows = np.flatnonzero(holds_anything)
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
                f"{source} has several columns named {twice!r}; name each differently, or "
                "give the line of the names as `header`."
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
        position = self._position[self.column(name)]
        if position not in self._texts:
            self._texts[position] = self._stripped(position)
        return self._texts[position].copy()

    def _stripped(self, position: int) -> list[str]:
        cells = self._values[position]
        if pd.api.types.infer_dtype(cells) != "string":
            cells = self._parse(dtype={position: object})[position].iloc[self._rows]
        cells = cells.fillna("").str.strip()
        # Among words, "none" is a category; it is missing only among numbers.
        return cells.mask(cells.str.lower().isin(MISSING - {"none"}), "").tolist()

    def numeric_names(self) -> list[str]:
        """The columns meant to hold numbers: one written oddly is an error, not one to skip."""
        names = [name for name in self.names if not self._holds_only_times(name)]
        found = np.array(~np.isnan(self._convert(names)[0]).all(axis=0))
        parsed = self._parsed[[self._position[name] for name in names]]
        for column in np.flatnonzero(~found & ~parsed).tolist():
            cells = filter(None, self.text(names[column]))
            found[column] = all(_DRESSED.fullmatch(c) and not looks_like_time(c) for c in cells)
        return [names[column] for column in np.flatnonzero(found).tolist()]

    def _holds_only_times(self, name: str) -> bool:
        """By its first cells, since every date is distinct, and slow to try as a number."""
        position = self._position[name]
        if self._parsed[position]:
            return False
        cells = [str(cell).strip() for cell in self._values[position].iloc[:100]]
        return all(looks_like_time(cell) and not is_number(cell) for cell in cells)

    def numbers(self, names: Sequence[str], allow_missing: bool = False) -> Floats:
        """Columns as a (rows, columns) array. Missing values are refused, or NaN if allowed."""
        names = [self.column(name) for name in names]
        self._refuse_a_summary_row()
        self._refuse_unclear_thousands(names)
        numbers, missing = self._convert(names)
        bad = ~np.isfinite(numbers) & ~(missing & allow_missing)
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            place = self._place(int(row), names[column])
            if missing[row, column]:
                raise InputError(f"{place}: the value is missing; fill it in or delete the line.")
            raise InputError(
                f"{place}: {self.text(names[column])[row][:40]!r} is not a finite number; write it "
                f"like -1234{self._decimal.mark}5, or delete the line if it holds no data."
            )
        return numbers

    def holds_times(self, name: str) -> bool:
        """Whether a column is mostly dates or times of day."""
        position = self._position[self.column(name)]
        cells = [] if self._parsed[position] else [*filter(None, self.text(name))][:100]
        return 2 * sum(map(looks_like_time, cells)) > len(cells)

    def times(self, name: str, date_order: str | None = None) -> np.ndarray:
        """Dates as datetime64, in UTC if they have offsets; bare times of day as timedelta64.

        ``date_order`` is "dmy", "mdy" or "ymd". Without it, `AmbiguousDates` is raised unless
        some date in the column shows the order.
        """
        if date_order is not None and (date_order := date_order.lower()) not in ORDERS:
            raise InputError(f"`date_order` must be dmy, mdy or ymd; got {date_order!r}.")
        self._refuse_a_summary_row()
        cells = self.text(name := self.column(name))
        readings = read_times(cells, date_order)
        if (unread := np.isnat(readings[0])).any():
            row = int(unread.argmax())
            raise InputError(
                f"{self._place(row, name)}: {cells[row][:40]!r} is not a date or time like the "
                "others; correct it, or delete the line if it holds no data."
            )
        if len(readings) > 1:
            row = int((readings[0] != readings[1]).argmax())
            error = AmbiguousDates(
                f"{self._place(row, name)}: {cells[row][:40]!r} could have the day or the month "
                "first; pass `date_order=dmy` or `date_order=mdy`."
            )
            error.readings = readings
            raise error
        return readings[0]

    def _place(self, row: int, name: str) -> str:
        return f"{self.source}, line {self.lines[row]}, column {name!r}"

    def _refuse_a_summary_row(self) -> None:
        if (last := self._values.iloc[-1].dropna()).empty:
            return
        label = str(last.iloc[0]).strip()
        if _SUMMARY.fullmatch(label) and (self._values[last.index[0]] == last.iloc[0]).sum() == 1:
            raise InputError(
                f"{self.source}, line {self.lines[-1]}: {label!r} looks like a summary of the "
                "rows above; delete that line."
            )

    def _refuse_unclear_thousands(self, names: Sequence[str]) -> None:
        for name in [] if self._decimal.stated else names:
            position = self._position[name]
            doubt = self._decimal.doubts.get(position) or self._lone_thousands(name)
            if doubt:
                raise InputError(
                    f"{self.source}, line {doubt[0]}, column {name!r}: {doubt[1]!r} could be a "
                    "decimal or thousands; state the decimal mark with `decimal=point` or "
                    "`decimal=comma`."
                )

    def _lone_thousands(self, name: str) -> tuple[int, str] | None:
        """1.234 among numbers like 0,5 may be a typo, unless another is written like 1.234,5."""
        if self._parsed[self._position[name]]:
            return None
        mark, other = ".," if self._decimal.mark == "." else ",."
        cells = self._values[self._position[name]].dropna().astype(str).str.strip()
        grouped = [cell for cell in cells if other in cell and mark in marks_that_fit(cell)]
        if not grouped or any(len(marks_that_fit(cell)) == 1 for cell in grouped):
            return None
        if not any(mark in cell and marks_that_fit(cell) for cell in cells):
            return None
        return self.lines[self.text(name).index(grouped[0])], grouped[0]

    def _convert(self, names: Sequence[str]) -> tuple[Floats, np.ndarray]:
        """The numbers (NaN where there is none), and which cells are missing values."""
        positions = np.array([self._position[name] for name in names], dtype=int)
        parsed = self._parsed[positions]
        numbers = np.empty((len(self), len(names)))
        numbers[:, parsed] = self._values.iloc[:, positions[parsed]].to_numpy(float)
        missing = np.isnan(numbers)
        for column in np.flatnonzero(~parsed).tolist():
            codes, distinct = pd.factorize(self._values[positions[column]].to_numpy(object))
            cells = [*(str(cell).strip() for cell in distinct), ""]  # an empty cell has code -1
            missing[:, column] = np.array([cell.lower() in MISSING for cell in cells])[codes]
            numbers[:, column] = np.array([to_number(c, self._decimal.mark) for c in cells])[codes]
        return numbers, missing

    @cached_property
    def _parsed(self) -> np.ndarray:
        return np.array([dtype.kind in "biuf" for dtype in self._values.dtypes])

    def _parse(self, **options: Any) -> pd.DataFrame:
        layout = self._layout
        # Known to pandas, the commonest words leave a column of numbers on its fast path.
        words = [word for word in ("NA", "NaN", "nan", "n/a") if word.encode() in self._body]
        named = dict.fromkeys(range(len(layout.names)), ("", *words))
        na_values = named | {len(named): ("",)} if words else [""]
        try:
            return pd.read_csv(
                io.BytesIO(self._body),
                sep=r"\s+" if layout.separator == WHITESPACE else layout.separator,
                decimal=self._decimal.mark,
                names=range(len(layout.names) + 1),  # the spare one takes a trailing separator
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=na_values,
                low_memory=False,
                **_EXACT,
                **options,
            ).iloc[1:]
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise self._too_many_cells(int(found[1]) - 1 + layout.skipped_lines) from None
            raise InputError(f"{self.source} has a quotation mark that is never closed.") from None

    def _too_many_cells(self, line: int) -> InputError:
        return InputError(
            f"{self.source}, line {line}: more cells than the {len(self._layout.names)} columns; "
            "put quotation marks around values that hold the separator, or state `sep`."
        )
