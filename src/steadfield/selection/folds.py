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


@dataclass(frozen=True)
class Splits:
    """Training and held-out rows. With ``weights``, the rows come multiplied by their roots."""

    pairs: list[tuple[Ints, Ints]]
    weights: Floats | None = None


def make_folds(X: Floats, y: Floats, cv: Any, fit_intercept: bool) -> Iterator[Fold]:
    """Yield one fold at a time, since each holds a copy of ``X``."""
    splits = cv if isinstance(cv, Splits) else Splits(split_rows(X, y, cv))
    for train, test in splits.pairs:
        if splits.weights is None:
            yield _fold(X, y, train, test, fit_intercept)
        else:
            yield _weighted_fold(X, y, train, test, fit_intercept, np.sqrt(splits.weights))


def _fold(X: Floats, y: Floats, train: Ints, test: Ints, fit_intercept: bool) -> Fold:
    X_train, y_train, X_test, y_test = X[train], y[train], X[test], y[test]
    if fit_intercept:
        X_test -= centre(X_train, overwrite=True)[1]
        y_test -= centre(y_train, overwrite=True)[1]
    return Fold(X_train, y_train, X_test, y_test, test)


def _weighted_fold(
    X: Floats, y: Floats, train: Ints, test: Ints, fit_intercept: bool, root: Floats
) -> Fold:
    """Each part's weights are brought back to a mean of one."""
    if not (root[train].any() and root[test].any()):
        raise InputError("cv has a split whose rows all have zero weight; leave it out.")
    parts = []
    for rows in train, test:
        size = np.sqrt(np.mean(root[rows] ** 2))
        for values in X, y:
            mean = (
                fit_intercept
                * np.tensordot(root[train], values[train], 1)
                / np.sum(root[train] ** 2)
            )
            parts.append((values[rows] - np.multiply.outer(root[rows], mean)) / size)
    X_train, y_train, X_test, y_test = parts
    return Fold(X_train, y_train, X_test, y_test, test)


def squared_error(X_test: Floats, y_test: Floats, path: Path, test_rows: Ints) -> Floats:
    """Return the mean squared error on held-out data at each penalty."""
    errors = path.coef @ X_test.T - y_test.T
    return np.mean(errors**2, axis=tuple(range(1, errors.ndim)))


def split_rows(
    X: Floats, y: Floats, cv: Any, groups: Any = None, strata: Floats | None = None
) -> list[tuple[Ints, Ints]]:
    """The training and held-out rows of each fold.

    A splitter sees ``y`` and ``groups``. Our own folds keep each group whole, or else spread each
    of the ``strata`` evenly.
    """
    rows = np.arange(len(X))
    if hasattr(cv, "split") and not isinstance(cv, str):
        extra = () if groups is None else (groups,)
        pairs = list(cv.split(X, y.reshape(len(y), -1).squeeze(), *extra))
    elif np.iterable(cv) and not isinstance(cv, str):
        if not (pairs := list(cv)):
            raise InputError(
                "cv holds no splits; pass a list, since a generator serves one fit only."
            )
    else:
        pairs = [(np.delete(rows, test), test) for test in _held_out(X, cv, groups, strata)]
    pairs = [(rows[train], rows[test]) for train, test in pairs]
    if not all(len(train) and len(test) for train, test in pairs):
        raise InputError("cv has a split with no training or no held-out rows; leave it out.")
    return pairs


def _held_out(X: Floats, cv: Any, groups: Any, strata: Floats | None) -> list[Ints]:
    codes = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
    n, unit = (
        codes.max() + 1,
        "rows, but n_samples=" if groups is None else "groups, but there are ",
    )
    count = max(min(DEFAULT_FOLDS, n), 2) if cv is None else as_count(cv, "cv", 2)
    if count > n:
        raise InputError(
            f"{count} folds need {count} {unit}{n}; pass a number as alpha, or fewer folds."
        )
    if groups is not None:
        folds = np.argsort(np.argsort(-np.bincount(codes), kind="stable")) % count
        return [np.flatnonzero(folds[codes] == fold) for fold in range(count)]
    if cv is not None and strata is None:
        return np.array_split(codes, count)
    order = _order_of_rows(X) if cv is None else codes
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    return [np.sort(order[first::count]) for first in range(count)]


def _order_of_rows(X: Floats) -> Ints:
    """Rows by their distance from the origin, an order that neither units nor sorting change."""
    squares = np.einsum("ij,ij->j", X, X)
    distances = np.einsum("ij,ij,j->i", X, X, 1 / np.where(squares > 0, squares, 1.0))
    return np.argsort(distances.astype(np.float32), kind="stable")
