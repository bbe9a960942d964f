"""Score the default localiser beside MNE's solvers, and print Markdown tables."""

import argparse
import os
import warnings
from collections import defaultdict
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import mne
import numpy as np
from joblib import Parallel, delayed

from ..tables import table_header, table_line
from . import scoring
from .ablations import ABLATIONS
from .case import FIRST_SEED
from .families import EVERY, EXTRA, FAMILIES
from .peers import PEERS
from .store import run_peers, stored_positions

SPARSE = {f"our {name}": name for name in ("lasso", "sqrt_lasso", "mixed_norm")}
SUMMARIES = "strongest", "both_sides", "response", "known", "nothing"


def score_case(name, seed, parts):
    """Return {(family, column): score} for one case."""
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    family = (FAMILIES | EXTRA)[name]
    case, scores = family.make(seed), {}

    def run(route, method="auto"):
        return scoring.score_result(case.localize(route, method), case.truth)

    ablations = {key: each for key, each in ABLATIONS.items() if each.family == name}
    for route in family.routes:
        if "auto" in parts or route in {each.route for each in ablations.values()}:
            scores[route] = run(route)
    if "sparse" in parts and name.startswith(("background,", "plus-minus")) and name in FAMILIES:
        scores |= {key: run("average, covariance", method) for key, method in SPARSE.items()}
    for key, ablation in ablations.items() if "ablations" in parts else ():
        with ablation.applied():
            scores[key] = run(ablation.route)
    for (stored, peer, stored_seed), positions in stored_positions().items():
        if (stored, stored_seed) == (name, seed):
            scores[peer] = scoring.score_positions(positions, case.truth)
    return {(name, column): score for column, score in scores.items()}


def print_table(table, names, columns, cell):
    print(table_header(f"localiser-{table}", "cases", "n", *columns))
    for name in names:
        print(table_line(name, FAMILIES[name].cases, *(cell(name, column) for column in columns)))


def print_scores(scores, names):
    def cell(summary, name, column):
        found = scores.get((name, column))
        return getattr(scoring, summary)(found) if found else ""

    for summary in SUMMARIES:
        rows = [name for name in names if FAMILIES[name].table == summary]
        columns = [c for c in (*EVERY, *PEERS) if any((name, c) in scores for name in rows)]
        print_table(summary, rows, columns, partial(cell, summary))
    rows = [name for name in names if (name, "our lasso") in scores]
    print_table("sparse", rows, SPARSE, partial(cell, "nothing"))
    located = [
        name
        for name in names
        if FAMILIES[name].table in ("known", "strongest") and name != "somatosensory"
    ]
    print_table("coverage", located, EVERY, partial(cell, "coverage"))
    print_probabilities([score for n in located for r in EVERY for score in scores.get((n, r), ())])


def print_probabilities(scores):
    stated, strays = scoring.pooled(scores, "probabilities"), scoring.pooled(scores, "strays")
    titles = "stated probability", "sources", "within 25 mm of a true one"
    print(table_header("localiser-probabilities", *titles))
    for low, high in ((0.5, 0.9), (0.9, 0.99), (0.99, 1.0)):
        chosen = (stated >= low) & (stated <= high)
        print(table_line(f"{low} to {high}", chosen.sum(), f"{np.mean(strays[chosen] < 25):.0%}"))


def print_ablations(scores):
    print(table_header("localiser-ablations", "mechanism", "cases", "route", "with", "without"))
    for key, ablation in ABLATIONS.items():
        name = ablation.family
        if (name, key) in scores:
            summary = getattr(scoring, ablation.summary or (FAMILIES | EXTRA)[name].table)
            cells = summary(scores[name, ablation.route]), summary(scores[name, key])
            print(table_line(key, name, ablation.route, *cells))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.localiser", description=__doc__)
    parser.add_argument("families", nargs="*", help="the start of their names; default: all")
    parts = ["auto", "sparse", "ablations"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--peers", action="store_true", help="first store the peers' missing answers"
    )
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    every = FAMILIES | (EXTRA if "ablations" in arguments.parts else {})
    chosen = [name for name in every if name.startswith(tuple(arguments.families) or "")]
    names = [name for name in chosen if name in FAMILIES]
    if arguments.peers:
        mne.set_log_level("error")
        run_peers(names)
    tasks = [(name, FIRST_SEED + index) for name in chosen for index in range(every[name].cases)]
    scores = defaultdict(list)
    run = delayed(partial(score_case, parts=arguments.parts))
    for outcome in Parallel(arguments.jobs, verbose=1)(run(*task) for task in tasks):
        for key, score in outcome.items():
            scores[key].append(score)
    if "auto" in arguments.parts:
        print_scores(scores, names)
    if "ablations" in arguments.parts:
        print_ablations(scores)


if __name__ == "__main__":
    main()
