"""Checks of user input, shared by every entry point."""

from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._types import Floats
from .exceptions import InputError

MOST_CELLS = 150_000_000


def as_floats(values: ArrayLike, name: str, ndim: int | tuple[int, ...]) -> Floats:
    """Return a finite, non-empty float64 array in the one layout that kernels are compiled for.

    The result may share memory with ``values``, so callers must not write to it.
    """
    try:
        array = np.asarray(values)
        if not np.iscomplexobj(array):
            array = np.require(array, np.float64, ["C", "W", "A"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of numbers ({error}).") from error
    if np.iscomplexobj(array):
        raise InputError(f"{name} is complex; pass real values.")
    allowed = (ndim,) if isinstance(ndim, int) else ndim
    if array.ndim not in allowed:
        wanted = " or ".join(map(str, allowed))
        raise InputError(f"{name} has shape {array.shape}; pass {wanted}-dimensional data.")
    if array.size == 0:
        raise InputError(f"{name} is empty (shape {array.shape}); pass at least one value.")
    check_finite(array, name, getattr(values, "columns", None))
    return array


def check_finite(array: np.ndarray, name: str, columns: Sequence[Any] | None = None) -> None:
    """Refuse NaN and infinity, naming the first row and column that holds one."""
    # A finite sum of squares proves it, in one pass and with no mask.
    if array.dtype == np.float64 and array.flags.c_contiguous and np.vdot(array, array) < np.inf:
        return
    finite = np.isfinite(array)
    if finite.all():
        return
    index = np.unravel_index(np.argmin(finite), array.shape)
    place = f" at row {index[0]}" if index else ""
    if array.ndim > 1:
        place += f", column {index[1] if columns is None else repr(columns[int(index[1])])}"
    kind = "NaN" if np.isnan(array[index]) else "infinity"
    raise InputError(f"{name} holds {kind}{place}; remove or replace such values.")


def check_size(rows: int, columns: int) -> None:
    """Refuse, before it is made, a dense design whose working copies would not fit in memory."""
    if rows * columns > MOST_CELLS:
        raise InputError(
            f"X would be {rows:,} x {columns:,} when dense, and the most that is allowed is "
            f"{MOST_CELLS:,} values; leave out columns, such as those that are nearly all zero."
        )


def as_number(
    value: Any, name: str, low: float = 0.0, high: float = np.inf, *, above_low: bool = False
) -> float:
    """Return a finite number in ``[low, high]``, or in ``(low, high]`` with ``above_low``."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if np.isfinite(number) and low <= number <= high and not (above_low and number == low):
            return number
    bounds = f"above {low:g}" if above_low else f"of at least {low:g}"
    if np.isfinite(high):
        bounds += f" and at most {high:g}"
    raise InputError(f"{name} must be a finite number {bounds}, not {value!r}.")


def as_count(value: Any, name: str, low: int = 1, high: int | None = None) -> int:
    """Return a whole number of at least ``low``, and at most ``high``."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and value >= low:
        if high is not None and value > high:
            raise InputError(f"{name} is {value:,}; the most that is allowed is {high:,}.")
        return int(value)
    raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return the member of ``choices`` (all lower case) that ``value`` names, in any case."""
    if isinstance(value, str) and value.lower() in choices:
        return value.lower()
    raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def listed(items: Sequence[str], most: int = 6) -> str:
    """The first few items for a message, and how many more there are."""
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def as_covariance(values: ArrayLike, name: str) -> Floats:
    """Return a symmetric positive semi-definite matrix, judged whatever the units of its rows."""
    matrix = as_floats(values, name, 2)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} has shape {matrix.shape}; a covariance is square.")
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = scale[scale > 0].min(initial=1.0)
    correlation = matrix / np.outer(scale, scale)
    # Wide enough for a matrix that was stored in single precision.
    tolerance = 1e-6
    if np.abs(correlation - correlation.T).max() > tolerance:
        raise InputError(f"{name} is not symmetric; pass a covariance matrix.")
    eigenvalues = np.linalg.eigvalsh(correlation)
    if eigenvalues[0] < -tolerance * max(eigenvalues[-1], 1.0):
        raise InputError(f"{name} is not positive semi-definite; pass a covariance matrix.")
    return (matrix + matrix.T) / 2
