"""Independent tasks on several cores, with results that do not depend on how many."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@cache
def _blas() -> ThreadpoolController:
    # The controller sees only loaded libraries, and SciPy brings a BLAS of its own.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Cap BLAS at one thread: its rounding depends on the thread count."""
    return _blas().limit(limits=1)


def run_tasks(
    function: Callable[[Task], Outcome], tasks: Sequence[Task], n_jobs: int | None = None
) -> Iterator[Outcome]:
    """Yield ``function(task)`` in order, from threads unless a joblib backend is configured."""
    from joblib import Parallel, delayed

    with single_threaded_blas():
        pool = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")
        yield from pool(delayed(function)(task) for task in tasks)
