"""The time column of ``steadfield changepoints``: which it is, and whether it is in order."""

import re

import numpy as np
import pandas as pd

from .._progress import logger
from ..exceptions import InputError
from ..tables import AmbiguousDates, Table

_TIME = re.compile(r"(time|t|date|datetime|timestamp|year|index|sample)([ _(\[].*)?", re.IGNORECASE)
_HOUR = np.timedelta64(1, "h")


def time_column(table: Table) -> str | None:
    """The first column that is named like a time, or else the first that holds dates."""
    named = next(filter(_TIME.fullmatch, table.names), None)
    return named or next(filter(table.holds_times, table.names), None)


def ordered_times(table: Table, name: str, date_order: str | None) -> np.ndarray | None:
    """Numbers, dates or times of day that run one way. None if they can only label the rows."""
    if table.holds_times(name):
        try:
            times = table.times(name, date_order)
        except AmbiguousDates as doubt:
            if any(_steps_back(reading).size for reading in doubt.readings):
                raise
            logger.warning("%s The rows are in order either way, so the result holds.", doubt)
            return None
    elif name in table.numeric_names():
        times = table.numbers([name])[:, 0]
    else:
        logger.warning("%r holds neither numbers nor dates, so its order was not checked.", name)
        return None
    if (back := _steps_back(times)).size:
        raise InputError(
            f"{table.source}, line {table.lines[back[0] + 1]}: {name!r} is out of order; "
            "sort the rows by it, or name the time column with --time."
        )
    return times


def _steps_back(times: np.ndarray) -> np.ndarray:
    """The steps that go against the rest, other than those that a clock takes."""
    steps = np.diff(times)
    if times.dtype.kind == "m":
        steps[steps < -12 * _HOUR] += 24 * _HOUR  # past midnight
    signs = np.sign(steps.astype(float))
    back = np.flatnonzero(signs == (-1 if signs.sum() >= 0 else 1))
    if times.dtype.kind == "M" and back.size:
        # Summer time ends once a year, early on a Sunday, and an hour then comes twice.
        after = pd.DatetimeIndex(times[back + 1])
        repeated = (abs(steps[back]) <= _HOUR) & (after.day_of_week == 6) & (after.hour <= 3)
        back = back[~repeated | after.year.duplicated()]
    return back
