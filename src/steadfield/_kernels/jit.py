"""The one decorator that compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no folder that it can write its cache to
        return numba.njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compile with strict floating-point arithmetic."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile with sums free to be reordered and fused, so that reductions vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inner_kernel(function: Function) -> Function:
    """A `vector_kernel` that is pasted into its callers, whose loops it is too short to leave."""
    return _compile(function, fastmath={"reassoc", "contract"}, forceinline=True)
