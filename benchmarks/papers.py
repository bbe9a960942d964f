"""The published studies, in brief: ``python -m benchmarks.papers [STUDY ...]``."""

import argparse
from pathlib import Path

import pandas as pd

from steadfield.studies.catalogue import STUDIES
from steadfield.studies.report import as_markdown
from steadfield.studies.runner import run_study

from .tables import table_header, table_line

ALL_BUT_PED = [case for case in STUDIES["additive"].cases if case != "ped"]
#: For each study: the one measure to show (None for all), and its runs as (cases, repetitions).
PLANS = {
    "additive-naive": (None, [(["lasso", "elastic_net", "sqrt_lasso"], 250)]),
    "multiplicative-naive": (None, [(["lasso"], 1000)]),
    "additive": ("l1", [(ALL_BUT_PED, 250), (["ped"], 25)]),
    "selection-rows": ("exact_recovery", [(None, 200)]),
    "selection-noise": ("exact_recovery", [(None, 100)]),
    "fused-lasso": ("exact_recovery", [(None, 1000)]),
    "com-lasso": ("exact_recovery", [(None, 500)]),
}


def print_whole(study, table):
    titles, _, *rows = (line for line in as_markdown(study, table).splitlines() if line[:1] == "|")
    print(table_header(f"papers-{study.name}", *titles.strip("| ").split(" | ")), *rows, sep="\n")


def print_measure(study, table):
    """A row for each method and a column for each level; cells are ours / published."""
    levels = table.level.unique()
    print(table_header(f"papers-{study.name}", study.level, *(f"{level:g}" for level in levels)))
    for method, rows in table.groupby("method", sort=False):
        cells = {
            row.level: f"{row.mean:.{3 if row.mean < 2 else 2}f}"
            + ("" if pd.isna(row.published) else f" / {row.published:g}")
            for row in rows.itertuples()
        }
        print(table_line(method, *(cells.get(level, "") for level in levels)))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(PLANS)}; default: all")
    parser.add_argument("--out", type=Path, default="build/studies", help="a run resumes from it")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.studies or PLANS:
        study, (measure, runs) = STUDIES[name], PLANS[name]
        for cases, count in runs:
            table = run_study(
                study, arguments.out, repetitions=count, cases=cases, n_jobs=arguments.jobs
            )
        if measure is None:
            print_whole(study, table)
        else:
            print_measure(study, table[table.measure == measure])


if __name__ == "__main__":
    main()
