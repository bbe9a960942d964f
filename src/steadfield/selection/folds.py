"""The folds of a cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import as_count
from .._types import Floats, Ints
from ..exceptions import InputError
from ..solvers.design import centre
from ..solvers.results import Path

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """Training and held-out data, both centred by the training means if there is an intercept."""

    X_train: Floats
    y_train: Floats
    X_test: Floats
    y_test: Floats
    test_rows: Ints


def make_folds(X: Floats, y: Floats, cv: Any, fit_intercept: bool) -> Iterator[Fold]:
    """Yield one fold at a time, since each holds a copy of ``X``."""
    rows = np.arange(len(X))
    for train, test in _splits(X, y, cv):
        yield _fold(X, y, rows[train], rows[test], fit_intercept)


def _fold(X: Floats, y: Floats, train: Ints, test: Ints, fit_intercept: bool) -> Fold:
    X_train, y_train, X_test, y_test = X[train], y[train], X[test], y[test]
    if not (len(X_train) and len(X_test)):
        raise InputError("cv has a split with no training or no held-out rows; leave it out.")
    if fit_intercept:
        X_test -= centre(X_train, overwrite=True)[1]
        y_test -= centre(y_train, overwrite=True)[1]
    return Fold(X_train, y_train, X_test, y_test, test)


def squared_error(X_test: Floats, y_test: Floats, path: Path, test_rows: Ints) -> Floats:
    """Return the mean squared error on held-out data at each penalty."""
    errors = path.coef @ X_test.T - y_test.T
    return np.mean(errors**2, axis=tuple(range(1, errors.ndim)))


def _splits(X: Floats, y: Floats, cv: Any) -> list[tuple[Ints, Ints]]:
    if hasattr(cv, "split") and not isinstance(cv, str):
        return list(cv.split(X, y.reshape(len(y), -1).squeeze()))
    if np.iterable(cv) and not isinstance(cv, str):
        if splits := list(cv):
            return splits
        raise InputError("cv holds no splits; pass a list, since a generator serves one fit only.")
    n = len(X)
    count = max(min(DEFAULT_FOLDS, n), 2) if cv is None else as_count(cv, "cv", 2)
    if count > n:
        raise InputError(
            f"{count} folds need {count} rows, but n_samples={n}; "
            "pass a number as alpha, or fewer folds."
        )
    rows = np.arange(n)
    if cv is None:
        order = _order_of_rows(X)
        tests = [np.sort(order[first::count]) for first in range(count)]
    else:
        tests = np.array_split(rows, count)
    return [(np.delete(rows, test), test) for test in tests]


def _order_of_rows(X: Floats) -> Ints:
    """Rows by their distance from the origin, an order that neither units nor sorting change."""
    squares = np.einsum("ij,ij->j", X, X)
    distances = np.einsum("ij,ij,j->i", X, X, 1 / np.where(squares > 0, squares, 1.0))
    return np.argsort(distances.astype(np.float32), kind="stable")
