"""Independent tasks on several cores or machines, with results that do not depend on how many."""

import os
import pickle
import platform
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from ._progress import logger
from ._versions import PACKAGES, versions
from .exceptions import InputError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 10
_client: ContextVar[Any] = ContextVar("client", default=None)


@cache
def _blas() -> ThreadpoolController:
    # The controller sees only loaded libraries, and SciPy brings a BLAS of its own.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Cap BLAS at one thread: its rounding depends on the thread count."""
    return _blas().limit(limits=1)


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Run the SIMEX fits, cohorts and studies started inside this block on a Dask cluster.

    Parameters
    ----------
    scheduler : str or None
        The address that ``dask scheduler`` prints. With None, work stays on this machine.

    Returns
    -------
    context manager

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> W = np.random.default_rng(0).normal(size=(50, 3))
    >>> address = None  # or such as "tcp://127.0.0.1:8786"
    >>> with sf.on_cluster(address):
    ...     model = sf.Simex(sf.Lasso(0.1), sf.AdditiveError(0.1)).fit(W, W[:, 0])
    """
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask; install 'steadfield[dask]'.") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r} ({error}); start one with "
            "'dask scheduler' and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            logger.warning("Waiting for a worker; start one with 'dask worker %s'.", scheduler)
        _check_workers(client, set(client.nthreads()))
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


def _check_workers(client: Any, addresses: set[str]) -> None:
    """Ask with functions of the standard library, which a worker of any version can run."""
    if not addresses:
        return
    ours = versions()
    questions = {"python": (platform.python_version,)} | {
        name: (version, name) for name in PACKAGES
    }
    for name, question in questions.items():
        answers = client.run(*question, workers=list(addresses), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, OSError):  # the worker has died, and its tasks are run again
                continue
            theirs = answer if isinstance(answer, str) else "missing"
            parts = 2 if name == "python" else None  # Python's patches change no result
            if theirs.split(".")[:parts] != ours[name].split(".")[:parts]:
                raise InputError(
                    f"On the Dask worker {address}, {name} is {theirs}, and here it is "
                    f"{ours[name]}; install the same versions on every machine."
                )


def run_tasks(
    function: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    n_jobs: int | None = None,
    *,
    processes: bool = False,
    ordered: bool = True,
) -> Iterator[Outcome]:
    """Yield ``function(task)`` for each task, in order or, if not ``ordered``, as they finish.

    Inside `on_cluster` the tasks go to Dask. Otherwise they run on ``n_jobs`` threads, or on
    ``processes`` if they spend their time in Python.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            f"The number of jobs must be a count, or -1 for all cores; got {n_jobs!r}."
        )
    if (client := _client.get()) is not None:
        yield from _run_on_dask(client, function, tasks, ordered)
        return
    from joblib import Parallel, cpu_count, delayed

    if n_jobs is not None:
        n_jobs = min(n_jobs, max(cpu_count(), 2))  # more would only take memory
    owner = os.getpid()
    with single_threaded_blas():
        pool = Parallel(
            n_jobs=n_jobs,
            prefer="processes" if processes else "threads",
            return_as="generator" if ordered else "generator_unordered",
            # Batches hold back finished work, and memory maps are read-only.
            batch_size=1,
            max_nbytes=None,
        )
        yield from pool(delayed(_call_for)(owner, function, task) for task in tasks)


def _call_for(owner: int, function: Callable[[Task], Outcome], task: Task) -> Outcome:
    if os.getppid() == owner:
        _end_with(owner)
    return _call(function, task)


@cache
def _end_with(parent: int) -> None:
    """A process that is killed cannot stop its workers, so they watch for its end."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _call(function: Callable[[Task], Outcome], task: Task) -> Outcome:
    # Not undone afterwards: other threads of a worker may be in the middle of their tasks.
    single_threaded_blas()
    return function(task)


def _call_packed(
    function: Callable[[Any], Outcome], index: int, task: bytes
) -> tuple[int, Outcome]:
    return index, _call(function, pickle.loads(task))


def _run_on_dask(
    client: Any, function: Callable[[Task], Outcome], tasks: Sequence[Task], ordered: bool
) -> Iterator[Outcome]:
    """joblib's Dask backend scatters large arguments, which are lost when their worker dies.

    Here the scheduler holds every input, so it can run any task again. Inputs travel packed,
    or Dask would search them for task graphs of its own.
    """
    from cloudpickle import dumps  # type: ignore[import-untyped]
    from distributed import as_completed

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, dumps(function), pure=False)
    futures = (
        client.submit(_call_packed, shared, index, dumps(task), pure=False)
        for index, task in enumerate(tasks)
    )
    running = as_completed(loop=client.loop)
    early: dict[int, Outcome] = {}
    checked: set[str] = set()
    for turn in range(len(tasks)):
        while (turn not in early) if ordered else not early:
            # Enough to keep every worker busy, counting those that have joined since.
            room = 4 * max(sum(client.nthreads().values()), 1) - running.count()
            running.update(list(islice(futures, max(room, 0))))
            finished = next(running)
            joined = set(client.nthreads()) - checked
            _check_workers(client, joined)
            checked |= joined
            index, outcome = finished.result()
            early[index] = outcome
        yield early.pop(turn) if ordered else early.popitem()[1]
