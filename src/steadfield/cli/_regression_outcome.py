"""The target of ``steadfield fit``, and the family of model that it calls for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._types import Floats
from ..exceptions import InputError
from ..tables import Table

# Of two words, these name the event, though they come first in the alphabet.
_EVENT_FIRST = ({"case", "control"}, {"dead", "living"}, {"died", "survived"}, {"ja", "nein"})


@dataclass(frozen=True)
class Target:
    """``y`` has NaN where a value is missing. For the logistic family it is 1 at the ``event``."""

    y: Floats
    family: str
    event: str | None = None


def folded(cells: list[str]) -> pd.Series:
    """Text whose letter case and Unicode form no longer matter."""
    return pd.Series(cells).str.normalize("NFKC").str.casefold()


def read_outcome(table: Table, target: str, family: str, event: str | None) -> Target:
    """Read the target. The family ``"auto"`` is logistic for two values, and otherwise linear."""
    # Reading numbers as text would parse the whole file again.
    cells = folded([""] if target in table.numeric_names() else table.text(target))
    if cells[cells != ""].nunique() != 2:
        values = pd.Series(table.numbers([target], allow_missing=True)[:, 0])
    elif family in ("auto", "logistic"):
        values = cells.mask(cells == "")
    else:
        raise InputError(f"{target!r} holds two words, not numbers; leave --family out.")
    levels = sorted(values.dropna().unique())
    if family == "auto":
        family = "logistic" if len(levels) == 2 else "linear"
    if family == "logistic":
        if len(levels) != 2:
            raise InputError(
                f"{target!r} holds {len(levels)} different values, and a logistic fit needs 2; "
                "recode it, or choose another --family."
            )
        names = [level if isinstance(level, str) else f"{level:g}" for level in levels]
        chosen = names[set(names) not in _EVENT_FIRST] if event is None else folded([event])[0]
        if chosen not in names:
            raise InputError(f"--event must be {names[0]!r} or {names[1]!r}, not {event!r}.")
        y = np.where(values.isna(), np.nan, values == levels[names.index(chosen)])
        return Target(y, family, chosen)
    if event is not None:
        raise InputError(f"--event is for logistic fits, and this one is {family}; leave it out.")
    if family == "poisson" and (negative := (values < 0).to_numpy()).any():
        raise InputError(
            f"{table.source}, line {table.lines[negative.argmax()]}, column {target!r}: a count "
            "cannot be negative; correct it, or choose another --family."
        )
    return Target(values.to_numpy(float), family)
