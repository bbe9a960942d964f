"""Running a study, or what is left of it."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import as_choice, as_count
from .._files import locked
from .._parallel import run_tasks
from .._progress import logger, quiet, track
from .._versions import versions
from ..exceptions import InputError
from .store import START_AGAIN, Store
from .study import Study

if TYPE_CHECKING:
    import pandas as pd

MAX_REPETITIONS = 20_000
_REPLAYS_AFTER_UPGRADE = 3  # a count of successes can agree by chance
Task = tuple[str, int]  # a case and a repetition


def run_study(
    study: Study,
    folder: str | Path,
    *,
    repetitions: int | None = None,
    cases: Sequence[str] | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    overwrite: bool = False,
) -> "pd.DataFrame":
    """Run the repetitions that ``folder`` does not hold yet, and report on all that it holds.

    Writes NAME.jsonl as results arrive, then NAME.csv, NAME.md and NAME.png.

    Parameters
    ----------
    study : Study
        A value of ``steadfield.studies.catalogue.STUDIES``.
    folder : path
    repetitions : int, optional
        By default the study's own number. With 0 nothing is run.
    cases : list of str, optional
        Some of ``study.cases``; by default all.
    seed : int, optional
        By default the stored seed, or else 0. The results depend on this alone: not on
        ``n_jobs``, a cluster, or interruptions.
    n_jobs : int, optional
        Cores to use; -1 for all.
    overwrite : bool
        Discard the stored results and start again.

    Returns
    -------
    pandas.DataFrame
        A row for each method, level and measure, with the published figure if there is one.

    References
    ----------
    Davies (2017) and Owrang (2018). ``study.source`` names the table or figure.

    Examples
    --------
    >>> from steadfield.studies.catalogue import STUDIES
    >>> from steadfield.studies.runner import run_study
    >>> table = run_study(STUDIES["covariance-error"], "studies", repetitions=3)
    >>> table.level.unique().tolist()
    [50.0, 200.0, 1000.0]
    """
    count = as_count(study.repetitions if repetitions is None else repetitions, "`repetitions`", 0)
    if count > MAX_REPETITIONS:
        raise InputError(f"`repetitions` must be at most {MAX_REPETITIONS:,}, not {count:,}.")
    chosen = {
        as_choice(case, f"A case of {study.name}", study.cases) for case in cases or study.cases
    }
    seed = None if seed is None else as_count(seed, "`seed`", 0)
    folder = Path(folder)
    if not count and (overwrite or not (folder / f"{study.name}.jsonl").exists()):
        raise InputError(f"That leaves no results of {study.name} to report; raise `repetitions`.")
    with locked(folder):
        store = Store(folder, study, seed, overwrite)
        wanted = [(case, index) for index in range(count) for case in study.cases if case in chosen]
        tasks = [task for task in wanted if task not in store.results]
        if changed := _case_that_changed(study, store, tasks, n_jobs):
            _report(study, store)
            raise InputError(
                f"{store.path} cannot be extended, as its case {changed!r} now gives other results "
                f"({_changes(study, store) or 'with the same versions'}). Its report is written, "
                f"and `repetitions=0` shows it. To run more, {START_AGAIN}."
            )
        description = f"{study.name}: {len(tasks)} tasks to run, {len(wanted) - len(tasks)} stored"
        for result in _run(study, store, tasks, n_jobs, description):
            store.add(result)
        return _report(study, store)


def _run(
    study: Study, store: Store, tasks: list[Task], n_jobs: int | None, description: str
) -> Iterator[dict[str, Any]]:
    attempt = partial(_attempt, study, store.header["seed"])
    try:
        results = run_tasks(attempt, tasks, n_jobs, processes=True, ordered=False)
        yield from track(results, description, len(tasks))
    except BrokenExecutor:
        raise ChildProcessError(
            "A worker died, perhaps for lack of memory. Finished repetitions are kept; "
            "run the study again, with a smaller `n_jobs`, to resume it."
        ) from None


def _report(study: Study, store: Store) -> "pd.DataFrame":
    from .report import write_report
    from .summary import summarise

    if not store.results:
        raise InputError(f"{store.path} holds no results yet; raise `repetitions`.")
    seconds = sum(result["cpu_seconds"] for result in store.results.values())
    logger.info("%s: the stored results took %.0f CPU seconds.", study.name, seconds)
    table = summarise(study, store.results)
    table.attrs["method"] = store.header["method"]
    write_report(study, table, store)
    return table


def _case_that_changed(
    study: Study, store: Store, tasks: list[Task], n_jobs: int | None
) -> str | None:
    """Run stored repetitions again: version numbers cannot say whether the results would differ."""
    if not tasks or not store.results:
        return None
    stored: dict[str, list[Task]] = {}
    for task in sorted(store.results):
        stored.setdefault(task[0], []).append(task)
    known = [case for case in stored if case in study.cases]
    if not known:
        return next(iter(stored))
    extended = {case for case, _ in tasks}
    quickest = min(known, key=lambda case: store.results[stored[case][0]]["cpu_seconds"])
    checked = [case for case in known if case in extended] or [quickest]
    each = _REPLAYS_AFTER_UPGRADE if _changes(study, store) else 1
    again = [task for case in checked for task in stored[case][:each]]
    description = f"{study.name}: checking {len(again)} stored tasks"
    differing = [
        result["case"]
        for result in _run(study, store, again, n_jobs, description)
        if not _agree(result, store.results[result["case"], result["repetition"]])
    ]
    return min(differing, default=None)


def _agree(*results: dict[str, Any]) -> bool:
    """The same figures, to far less than a table prints but more than rounding moves them."""
    new, old = (
        {
            (method, level, name): value
            for method, level, measures in result["rows"]
            for name, value in measures.items()
        }
        for result in results
    )
    return new.keys() == old.keys() and all(
        np.isclose(new[key], old[key], rtol=1e-4, atol=1e-8, equal_nan=True) for key in old
    )


def _changes(study: Study, store: Store) -> str:
    then = store.versions[-1]
    changes = [
        f"{name} {then.get(name)} is now {number}"
        for name, number in versions().items()
        if then.get(name) != number
    ]
    return ", ".join(
        changes + ["the method is described anew"] * (store.header["method"] != study.about)
    )


def _attempt(study: Study, root_seed: int, task: Task) -> dict[str, Any]:
    case, repetition = task
    seed = int(np.random.SeedSequence([root_seed, repetition]).generate_state(1)[0])
    start = time.thread_time()
    with quiet():
        rows = [
            [method, float(level), {name: float(value) for name, value in measures.items()}]
            for method, level, measures in study.trial(case, seed)
        ]
    seconds = round(time.thread_time() - start, 4)
    return {
        "case": case,
        "repetition": repetition,
        "seed": seed,
        "cpu_seconds": seconds,
        "rows": rows,
    }
