"""Means over repetitions, set against the published figures."""

from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from .study import Published, Study

# Davies (2017) rounds the share of the signal more coarsely than its standard error.
_SHARE_TOLERANCE = 0.03


def summarise(study: Study, results: Mapping[tuple[str, int], Any]) -> pd.DataFrame:
    """One row for each method, level and measure, whatever order the results came in."""
    values = defaultdict(list)
    # A case that an earlier release stored may be in the study no longer.
    cases = list(dict.fromkeys([*study.cases, *sorted(case for case, _ in results)]))
    for case, repetition in sorted(results, key=lambda key: (cases.index(key[0]), key[1])):
        for method, level, measures in results[case, repetition]["rows"]:
            for measure, value in measures.items():
                values[case, method, level, measure].append(value)
    rows = []
    for (case, method, level, measure), sample in values.items():
        row = {"case": case, "method": method, "level": level, "measure": measure}
        mean, sd = np.mean(sample), np.std(sample, ddof=1) if len(sample) > 1 else np.nan
        row |= {"repetitions": len(sample), "mean": mean, "sd": sd}
        row |= dict.fromkeys(("published", "published_sd", "tolerance"), np.nan)
        row |= dict.fromkeys(("tables", "status", "reason"), "")
        if (paper := study.published.get((method, level, measure))) is not None:
            row |= {"published": paper.mean, "published_sd": paper.sd, "tables": paper.tables}
            row["status"] = "not comparable"
            if study.comparable and (paper.repetitions or len(sample) > 1):
                row["tolerance"] = allowed = _tolerance(paper, measure, float(sd), len(sample))
                row["status"] = "matches" if abs(mean - paper.mean) <= allowed else "differs"
            if row["status"] != "matches":
                known = (why for name, why in study.reasons.items() if fnmatchcase(method, name))
                row["reason"] = next(known, "No cause is known; chance fails one test in 370.")
        rows.append(row)
    return pd.DataFrame(rows)


def _tolerance(paper: Published, measure: str, sd: float, repetitions: int) -> float:
    """Three standard errors of the difference."""
    if paper.repetitions is None:
        return 3 * sd / np.sqrt(repetitions)
    error = np.sqrt(1 / paper.repetitions + 1 / repetitions)
    if measure == "share":
        return _SHARE_TOLERANCE * error / np.sqrt(2 / paper.repetitions)
    return 3 * (paper.sd or float(np.nan_to_num(sd))) * error
