"""Running a study, or what is left of it."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import as_choice, as_count
from .._parallel import run_tasks
from .._progress import logger, quiet, track
from .store import Store
from .study import Study

if TYPE_CHECKING:
    import pandas as pd


def run_study(
    study: Study,
    folder: str | Path,
    *,
    repetitions: int | None = None,
    cases: Sequence[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    overwrite: bool = False,
) -> "pd.DataFrame":
    """Run the repetitions that ``folder`` does not hold yet, and report on all that it holds.

    Writes NAME.jsonl as results arrive, then NAME.csv, NAME.md and NAME.png. Returns the table.
    The results depend on ``seed`` alone: not on ``n_jobs``, a cluster, or interruptions.
    """
    from .report import write_report
    from .summary import summarise

    count = as_count(study.repetitions if repetitions is None else repetitions, "repetitions")
    chosen = {
        as_choice(case, f"A case of {study.name}", study.cases) for case in cases or study.cases
    }
    settings = {"study": study.name, "seed": as_count(seed, "seed", 0), "method": study.about}
    store = Store(Path(folder), settings, overwrite)
    wanted = [(case, index) for index in range(count) for case in study.cases if case in chosen]
    tasks = [task for task in wanted if task not in store.results]
    description = f"{study.name}: {len(tasks)} tasks to run, {len(wanted) - len(tasks)} stored"
    results = run_tasks(
        partial(_attempt, study, seed), tasks, n_jobs, processes=True, ordered=False
    )
    for result in track(results, description, len(tasks)):
        store.add(result)
    seconds = sum(result["cpu_seconds"] for result in store.results.values())
    logger.info("%s: the stored results took %.0f CPU seconds.", study.name, seconds)
    table = summarise(study, store.results)
    write_report(study, table, store)
    return table


def _attempt(study: Study, root_seed: int, task: tuple[str, int]) -> dict[str, Any]:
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
