"""A design matrix, and its Gram matrix made a few columns at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats, check_finite
from .._kernels.gather import column_squares
from .._types import Floats, Ints
from ..exceptions import InputError

_CACHE_BYTES = 128e6
SINGLE_ROUNDING = 2.0**-24

Workspace = TypeVar("Workspace")


class Gram:
    """A symmetric matrix known by its diagonal and by columns that are made when first needed.

    Parameters
    ----------
    diagonal : ndarray of shape (features,)
    columns : callable
        Takes indices and returns those columns as the rows of an (indices, features) array.
    rank : int, optional
        An upper bound on the rank, which sizes the workspace.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import Gram
    >>> places = np.arange(4)
    >>> gram = Gram(np.ones(4), lambda indices: 0.5 ** abs(indices[:, None] - places))
    >>> gram.columns(np.array([1])).tolist()
    [[0.5, 1.0, 0.5, 0.25]]
    """

    def __init__(
        self, diagonal: Floats, columns: Callable[[Ints], Floats], rank: int | None = None
    ) -> None:
        self._make_columns = columns
        self._describe(as_floats(diagonal, "diagonal", 1), rank or 64)

    def _describe(self, diagonal: Floats, rank: int, norms: Floats | None = None) -> None:
        self.diagonal = diagonal
        self.norms = np.sqrt(np.abs(diagonal)) if norms is None else norms
        self.n_features = len(diagonal)
        self.rank = min(rank, len(diagonal))
        self._idle: dict[Any, Any] = {}

    def columns(self, indices: Ints) -> Floats:
        """Return these columns of the Gram matrix, as rows."""
        return self._make_columns(indices)

    @contextmanager
    def borrow(self, kind: Callable[[Any], Workspace]) -> Iterator[Workspace]:
        """Lend a solver the workspace that it last left. Threads that overlap get one each."""
        workspace = self._idle.pop(kind, None)
        if workspace is None:
            workspace = kind(self)
        yield workspace
        self._idle[kind] = workspace

    def cache(self) -> AbstractContextManager["ColumnCache"]:
        """Borrow the columns made so far."""
        return self.borrow(ColumnCache)


class Design(Gram):
    """A checked matrix ``X`` with the Gram matrix ``X'X / n - correction``.

    Every solver takes one in place of ``X``. Calls that share it share its Gram columns.

    Parameters
    ----------
    X : array of shape (samples, features)
        Not copied if it is C-ordered float64, so do not change it afterwards.
    correction : float or array of shape (features,) or (features, features), optional
        The diagonal, or the whole, of a symmetric matrix. The result may be indefinite.

    Attributes
    ----------
    norms : ndarray of shape (features,)
        The root mean square of each column of ``X``.
    diagonal : ndarray of shape (features,)
        The diagonal of the Gram matrix, correction included.

    References
    ----------
    Loh and Wainwright (2012), for the corrected Gram matrix.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import Design, lasso
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> design = Design(X)
    >>> [int(lasso(design, y, alpha).support.sum()) for alpha in (1.5, 0.1)]
    [1, 2]
    """

    def __init__(self, X: ArrayLike, correction: ArrayLike | None = None) -> None:
        # The sums of squares below check a ready array, which saves a pass over it.
        self.X = X if is_ready(X) else as_floats(X, "X", 2)
        self.n_samples, n_features = self.X.shape
        squares = column_squares(self.X) / self.n_samples
        if not np.isfinite(squares).all():
            check_finite(self.X, "X")
            raise InputError("X holds values too large to square; rescale it.")
        self.correction = _as_correction(correction, n_features)
        diagonal = squares
        if self.correction is not None:
            full = self.correction.ndim == 2
            diagonal = squares - (self.correction.diagonal() if full else self.correction)
        self._describe(diagonal, self.n_samples, np.sqrt(squares))

    def columns(self, indices: Ints) -> Floats:
        """Return these columns of the Gram matrix, as rows."""
        rows = (self.X[:, indices].T / self.n_samples) @ self.X
        if self.correction is not None and self.correction.ndim == 2:
            rows -= self.correction[indices]
        rows[np.arange(len(indices)), indices] = self.diagonal[indices]
        return rows

    def targets(self, y: ArrayLike) -> tuple[Floats, bool]:
        """Return ``y`` checked, with a row for each target, and whether it was a single vector."""
        y = as_targets(y, self.n_samples)
        return np.ascontiguousarray(np.atleast_2d(y.T)), y.ndim == 1

    def correlate(self, targets: Floats) -> Floats:
        """Return ``X'y / n`` for each row ``y`` of ``targets``."""
        return (targets / self.n_samples) @ self.X

    def correlation_bounds(self, residual: Floats) -> Floats:
        """Return a little more than ``|X'r|``, from a product in single precision."""
        length = np.linalg.norm(residual) or 1.0
        cosines = np.abs((residual / length).astype(np.float32) @ self.unit_single)
        error = (self.n_samples + 8) * SINGLE_ROUNDING * np.sqrt(self.n_samples)
        return (cosines + error) * (length * self.norms)

    @cached_property
    def unit_single(self) -> np.ndarray:
        """``X`` in single precision, with each column that is not zero scaled by `norms`."""
        single, inverses = (
            np.empty(self.X.shape, np.float32),
            1 / np.where(self.norms, self.norms, 1),
        )
        return np.multiply(self.X, inverses, out=single, casting="same_kind")


class ColumnCache:
    """Gram columns: that of feature ``j`` is ``rows[slots[j]]``, unless ``slots[j]`` is -1."""

    def __init__(self, gram: Gram) -> None:
        n_features, expected = gram.n_features, 4 * gram.rank
        self.budget = max(int(_CACHE_BYTES / (8 * n_features)), 16)
        self.rows = np.empty((min(expected, self.budget, n_features), n_features))
        self.slots = np.full(n_features, -1, dtype=np.intp)
        self.count = 0

    def fetch(self, gram: Gram, indices: Ints) -> Floats:
        """Return these columns as rows."""
        self.make(gram, indices, indices)
        return self.rows[self.slots[indices]]

    def make(self, gram: Gram, indices: Ints, in_use: Ints) -> None:
        """Make those of these columns that are missing. A full cache keeps only ``in_use``."""
        indices = indices[self.slots[indices] < 0]
        if not len(indices):
            return
        if self.count >= max(self.budget, 2 * len(in_use)):
            self._keep_only(in_use)
        start, stop = self.count, self.count + len(indices)
        if stop > len(self.rows):
            grown = np.empty((min(stop + stop // 2, len(self.slots)), len(self.slots)))
            grown[:start] = self.rows[:start]
            self.rows = grown
        self.rows[start:stop] = gram.columns(indices)
        self.slots[indices] = np.arange(start, stop)
        self.count = stop

    def _keep_only(self, indices: Ints) -> None:
        held = indices[self.slots[indices] >= 0]
        held = held[np.argsort(self.slots[held])]
        for slot, feature in enumerate(held):
            self.rows[slot] = self.rows[self.slots[feature]]
        self.slots[:] = -1
        self.slots[held] = np.arange(len(held))
        self.count = len(held)


def as_targets(y: ArrayLike, rows: int, ndim: int | tuple[int, ...] = (1, 2)) -> Floats:
    """Return ``y`` checked against a design of so many rows."""
    y = as_floats(y, "y", ndim)
    if len(y) != rows:
        raise InputError(f"X has {rows} rows and y has {len(y)}; pass one row for each sample.")
    return y


def as_design(X: ArrayLike | Design) -> Design:
    """Return ``X`` itself if it is a `Design` already."""
    return X if isinstance(X, Design) else Design(X)


def uncorrected(X: ArrayLike | Design) -> Design:
    """Return `as_design`, for a method that needs residuals: a correction leaves none."""
    design = as_design(X)
    if design.correction is not None:
        raise InputError("This method has no corrected form; pass a Design without a correction.")
    return design


def centre(values: Floats, overwrite: bool = False) -> tuple[Floats, Floats]:
    """Return the centred values and the column means. A constant column becomes exactly zero."""
    first = values[0].copy()
    centred = np.subtract(values, first, out=values if overwrite else None)
    shift = centred.sum(axis=0) / len(values)
    centred -= shift
    return centred, first + shift


def column_sizes(X: Floats) -> Floats:
    """The root mean square of each column; 1 for a column of zeros."""
    sizes = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    return np.where(sizes > 0, sizes, 1.0)


def is_ready(X: Any) -> TypeGuard[Floats]:
    """Whether ``X`` is a matrix in the layout that kernels are compiled for."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0
    return is_matrix and X.dtype == np.float64 and X.flags.carray


def _as_correction(correction: ArrayLike | None, n_features: int) -> Floats | None:
    if correction is None:
        return None
    values = as_floats(correction, "correction", (0, 1, 2))
    if values.shape != (n_features,) * values.ndim:
        raise InputError(
            f"correction has shape {values.shape}; pass a number, {n_features} numbers "
            f"or a {n_features} x {n_features} matrix."
        )
    if not values.any():
        return None
    return np.full(n_features, values) if values.ndim == 0 else values
