"""The columns that a user names for a refit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._types import Ints
from ..exceptions import InputError


def as_columns(
    support: ArrayLike | None, p: int, names: Sequence[str] | None = None, argument: str = "support"
) -> Ints:
    """Ascending column indices from indices, a mask or some of ``names``; all for None."""
    if support is None:
        return np.arange(p)
    mixed = isinstance(support, list | tuple) and any(isinstance(s, str) for s in support)
    given: Any = np.atleast_1d(np.asarray(support, dtype="O" if mixed else None))
    if given.dtype == bool and given.shape == (p,):
        return np.flatnonzero(given)
    if given.ndim == 1 and given.dtype.kind in "OU":
        place = {name: index for index, name in enumerate(() if names is None else names)}
        items = given.tolist()
        if unknown := [item for item in items if isinstance(item, str) and item not in place]:
            raise InputError(
                f"{argument} names the column {unknown[0]!r}, which X does not have; "
                "pass a DataFrame with that column, or give indices."
            )
        given = np.array([place.get(item, item) for item in items])
    whole = given.dtype.kind in "iu" or given.size == 0
    if given.ndim != 1 or not whole or (given < 0).any() or (given >= p).any():
        raise InputError(f"{argument} must be column indices below {p}, or a mask of {p} columns.")
    return np.unique(given).astype(np.intp)
