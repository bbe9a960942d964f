"""Dates and times of day, with the order of day and month taken from the whole column."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..exceptions import InputError

ORDERS = ("dmy", "mdy", "ymd")
_SHORT = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])m)?", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].*)?")
_WITH_YEAR = re.compile(
    r"\d{4}([./-]\d\d?([./-]\d\d?)?|-?Q[1-4]|\d{4}(?=T))([T ].*)?|\d\d?/\d{4}"
    r"|(\w+,? )?(\d\w{0,3}[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
    r"[ -](\d\w{0,3},? )?\d{4}\b.*|\d\d?-[a-z]{3}-\d\d\b.*",
    re.IGNORECASE,
)


class AmbiguousDates(InputError):
    """Day and month could be in either order. ``readings`` holds the dates for each."""

    readings: Sequence[np.ndarray] = ()


def looks_like_time(cell: str) -> bool:
    """Whether a cell has the shape of a date or a time of day."""
    return any(form.fullmatch(cell) for form in (_SHORT, _CLOCK, _WITH_YEAR))


def read_times(cells: Sequence[str], order: str | None) -> list[np.ndarray]:
    """The different readings that leave the fewest cells unread, which are NaT.

    Dates are datetime64, in UTC if they state an offset. Times of day alone are timedelta64.
    """
    if all(map(_ISO.fullmatch, cells)):  # long records are mostly written so
        return [_parsed(cells)]
    if 2 * sum(bool(_CLOCK.fullmatch(cell)) for cell in cells) > len(cells):
        return [_since_midnight(cells)]
    if order or not any(map(_SHORT.fullmatch, cells)):
        return [_dates(cells, order or "ymd")]
    readings = [_dates(cells, each) for each in ORDERS]
    unread = [np.isnat(reading).sum() for reading in readings]
    best = [readings[index] for index in range(3) if unread[index] == min(unread)]
    # A two-digit year comes first only where nothing else fits: 31/01/24 is not in 2031.
    if len(best) > 1 and best[-1] is readings[-1]:
        best.pop()
    return best[:1] if np.array_equal(best[0], best[-1]) else best


def _dates(cells: Sequence[str], order: str) -> np.ndarray:
    def year_first(cell: str) -> str | None:
        if not (short := _SHORT.fullmatch(cell)):
            return cell if _WITH_YEAR.fullmatch(cell) else None
        parts = dict(zip(order, short.group(1, 3, 4), strict=True))
        year, month, day = (int(parts[letter]) for letter in "ymd")
        if month > 12 or day > 31:
            return None
        if len(parts["y"]) < 4:
            year += 1900 if year > 68 else 2000  # as POSIX has it
        return f"{year}-{month:02}-{day:02}{short[5]}"

    return _parsed([*map(year_first, cells)])


def _parsed(cells: Sequence[str | None]) -> np.ndarray:
    texts = pd.Series(cells, dtype=object)
    with warnings.catch_warnings(action="ignore"):  # of zone names that pandas does not know
        dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    return dates.dt.tz_localize(None).to_numpy()


def _since_midnight(cells: Sequence[str]) -> np.ndarray:
    def seconds(cell: str) -> float:
        if not (clock := _CLOCK.fullmatch(cell)):
            return np.nan
        hours = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
        return 3600 * hours + 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))

    return pd.to_timedelta([*map(seconds, cells)], unit="s").to_numpy()
