"""How numbers are written: decimal marks, thousands, and words for a missing value."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".", "?"})
_TRUTH = {"true": 1.0, "false": 0.0}
_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}\xa0\u2009\u202f"
_OTHER = {".": ",", ",": "."}
_FORMS = {
    mark: re.compile(
        rf"[-+\N{{MINUS SIGN}}]?(?:(?:\d+|[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(?:\1\d{{3}})*)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_TO_PYTHON = {
    mark: str.maketrans(mark + "\N{MINUS SIGN}", ".-", other + _SPACES)
    for mark, other in _OTHER.items()
}
_ENOUGH_VOTES = 1000


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(form.fullmatch(cell) for form in _FORMS.values())


def to_number(cell: str, decimal: str) -> float:
    """NaN if the cell is no number with this decimal mark."""
    if _FORMS[decimal].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[decimal]))
    return _TRUTH.get(cell.lower(), math.nan)


def marks_that_fit(cell: str) -> str:
    """The decimal marks with which a cell that holds a point or a comma is a number."""
    if "." not in cell and "," not in cell:
        return ""
    return "".join(mark for mark, form in _FORMS.items() if form.fullmatch(cell))


@dataclass(frozen=True)
class Decimal:
    """A table's decimal mark.

    Attributes
    ----------
    stated : bool
        Whether the user gave it.
    doubts : dict
        By column, the line and text of a number such as 1,234 that nothing in the table explains.
    """

    mark: str
    stated: bool = False
    doubts: dict[int, tuple[int, str]] = field(default_factory=dict)


def find_decimal(rows: Iterable[tuple[int, Sequence[str]]], point_is_usual: bool) -> Decimal:
    """Read numbered rows until they show the mark, to the last row if need be."""
    votes: Counter[str] = Counter()
    either: dict[int, tuple[int, str]] = {}
    whole: set[int] = set()
    for line, cells in rows:
        for column, cell in enumerate(cells):
            if cell.isdecimal():
                whole.add(column)
            elif len(marks := marks_that_fit(cell)) == 1:
                votes[marks] += 1
            elif marks:
                either.setdefault(column, (line, cell))
        if votes.total() >= _ENOUGH_VOTES:
            break
    if votes:
        return Decimal(votes.most_common(1)[0][0])
    # Three decimals throughout are ordinary, but 926 beside 1.148 is how thousands look.
    doubts = {
        column: place
        for column, place in either.items()
        if "," in place[1] or not point_is_usual or column in whole
    }
    return Decimal(".", doubts=doubts)
