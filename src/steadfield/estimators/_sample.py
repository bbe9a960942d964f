"""Checks of what ``fit`` is told about the rows."""

from typing import Any

import numpy as np

from .._checks import as_floats
from .._types import Floats, Ints
from ..exceptions import InputError
from ..selection.folds import Splits, split_rows
from ..solvers.design import centre


def as_row_values(values: Any, name: str, count: int) -> Floats:
    """One number of at least 0 for each row, not all 0; ones for None."""
    if values is None:
        return np.ones(count)
    array = as_floats(values, name, (0, 1))
    array = array if array.ndim else np.full(count, array)
    if len(array) != count:
        raise InputError(f"X has {count} rows and {name} has {len(array)}; pass one for each row.")
    if array.min() < 0:
        raise InputError(f"{name} is negative at row {array.argmin()}; it must be 0 or more.")
    if not array.any():
        raise InputError(f"Every {name} is zero; at least one row needs a weight above zero.")
    return array


def as_labels(values: Any, name: str, count: int, each: str = "row") -> Ints:
    """Labels of any kind as numbers from 0."""
    import pandas as pd

    if np.ndim(values) != 1 or len(values) != count:
        raise InputError(f"{name} must hold one label for each {each}: {count} in all.")
    codes = pd.factorize(np.asarray(values, dtype=None if hasattr(values, "dtype") else object))[0]
    if codes.min() < 0:
        raise InputError(f"{name} has no label at {each} {codes.argmin()}; give every {each} one.")
    return codes


def distinct_rows(X: Floats, y: Floats, weights: Floats) -> tuple[Ints | None, Floats]:
    """The rows that carry information (None for all), and their weights with a mean of one.

    A row of zero weight carries none. Nor does a copy of a row of continuous measurements, which
    chance cannot make: it adds its weight to the original's. Equal rows of discrete data stay.
    """
    rows = np.flatnonzero(weights)
    keys = X[rows, 0]
    if _repeats(keys):  # one column of measurements nearly always settles it
        keys = np.einsum("ij,j->i", X, np.cos(np.arange(1.0, X.shape[1] + 1)))[rows]
    if _repeats(keys):
        first, inverse = np.unique(keys, return_index=True, return_inverse=True)[1:]
        table = np.column_stack([X[rows], y[rows]])
        # Continuous: at least two columns, the target included, never repeat among the originals.
        some = np.flatnonzero(np.diff(np.sort(table[first[:64]], axis=0), axis=0).all(axis=0))[:16]
        continuous = np.diff(np.sort(table[np.ix_(first, some)], axis=0), axis=0).all(axis=0)
        if len(first) >= 8 and continuous.sum() >= 2 and (table[first][inverse] == table).all():
            order = np.argsort(first)
            totals = np.bincount(inverse, weights[rows])[order]
            return rows[first[order]], totals / totals.mean()
    weights = weights[rows] / weights.max()
    return None if len(rows) == len(X) else rows, weights / weights.mean()


def _repeats(values: Floats) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())


def tuning_rows(
    estimator: Any, X: Floats, y: Floats, sample_weight: Any, groups: Any, stratify: bool = False
) -> tuple[Any, Floats, Splits | None]:
    """The rows that a penalised estimator uses, their weights, and its folds if it needs any."""
    weights, rows = as_row_values(sample_weight, "sample_weight", len(X)), None
    crossed = isinstance(estimator.alpha, str) and estimator.alpha.lower() == "cv"
    if groups is not None:
        as_labels(groups, "groups", len(X))
    if sample_weight is None and not crossed and not _repeats(X[:, 0]):
        return slice(None), weights, None
    if not crossed or (estimator.cv is None and groups is None):
        rows, weights = distinct_rows(X, y, weights)
    used, weights = slice(None) if rows is None else rows, weights / weights.mean()
    if not crossed:
        return used, weights, None
    X, y = X[used], y[used]
    if estimator.cv is None and estimator.fit_intercept:
        X = centre(X)[0]
    pairs = split_rows(X, y, estimator.cv, groups, y if stratify else None)
    return used, weights, Splits(pairs, weights if np.ptp(weights) else None)
