"""Accuracy of ``method="auto"`` beside MNE's solvers, as Markdown tables."""

import argparse
import json
from collections import defaultdict
from functools import partial

import numpy as np
from joblib import Parallel, delayed

from steadfield.meg import Auto, ForwardError, Noise, localize
from steadfield.meg.result.result import CHI2_95

from ..tables import table_header, table_line
from .meg_cases import BRAIN_NOISE, CELLS, ERRORS, FIRST_SEED, Cell, case, score, simulator
from .meg_peers import PEERS, STORE

EXACT = ForwardError(0, 0, 0)
PARTS = {
    "on the grid, no error model": {"method": Auto(off_grid=False), "error": EXACT},
    "off the grid": {"error": EXACT},
    "+ gains": {"error": ForwardError(0, 0, 0.01)},
    "+ pose": {},
}
PART_CELLS = [Cell("white", name, 80) for name in ("no error", "gain and pose")]
NOISES = {"white": (Noise(), 0), "brain, filtered": (BRAIN_NOISE, 100)}


def measure(simulation, count, **options):
    result = localize(simulation.evoked, simulation.forward, simulation.noise_cov, **options)
    distance, spurious = score(result.positions, result.moments, simulation)
    covered, variances = [], []
    for truth in simulation.positions if len(result.positions) else ():
        nearest = np.linalg.norm(result.positions - truth, axis=1).argmin()
        miss, covariance = result.positions[nearest] - truth, result.position_cov[nearest]
        covered.append(miss @ np.linalg.solve(covariance, miss) < CHI2_95)
        variances.append(1e6 * np.trace(covariance))
    right = len(result.positions) == count
    return {
        "mm": distance,
        "spurious": spurious,
        "right": right,
        "covered": covered,
        "variances": variances,
    }


def one_seed(seed):
    scores = {}
    for cell in CELLS:
        simulation, bem, count = case(cell, seed)
        run = partial(measure, simulation, count)
        scores[cell, "auto"] = run(bem=bem)
        if cell.group == "white" and cell.name in ("no error", "gain and pose"):
            scores[cell, "stated"] = run(error=ERRORS[cell.name])
        if cell in PART_CELLS:
            scores |= {(cell, part): run(**options) for part, options in PARTS.items()}
    maker = simulator()
    for name, (noise, baseline) in NOISES.items():
        for repeat in range(4):
            quiet = maker.run([], noise=noise, baseline_samples=baseline, seed=[seed, repeat])
            found = localize(quiet.evoked, quiet.forward, quiet.noise_cov).positions
            scores[name, repeat] = {"empty": not len(found)}
    return scores


def mean(runs, key):
    return np.mean(np.hstack([run[key] for run in runs]))


def summary(runs):
    return f"{mean(runs, 'mm'):.1f} ({mean(runs, 'spurious'):.2f})"


def print_ours(scores):
    print(
        table_header(
            "simple-errors",
            "case",
            "error, mm",
            "median",
            "spurious",
            "right count",
            "posterior RMS, mm",
        )
    )
    for cell in CELLS:
        runs = scores[cell, "auto"]
        error = f"{mean(runs, 'mm'):.2f}", f"{np.median([run['mm'] for run in runs]):.2f}"
        counts = f"{mean(runs, 'spurious'):.2f}", f"{mean(runs, 'right'):.0%}"
        print(table_line(cell, *error, *counts, f"{np.sqrt(mean(runs, 'variances')):.1f}"))


def print_peers(scores):
    stored = defaultdict(dict)
    for key, value in json.loads(STORE.read_text())["scores"].items():
        cell, peer, seed = key.split(" | ")
        distance, spurious = map(float, value.split())
        stored[cell, peer][int(seed) - FIRST_SEED] = {"mm": distance, "spurious": spurious}
    print(table_header("simple-peers", "case", "cases", "auto", *PEERS))
    for cell in CELLS:
        ours = scores[cell, "auto"]
        shared = [index for index in stored[str(cell), "sLORETA"] if index < len(ours)]
        peers = [[r for i, r in stored[str(cell), peer].items() if i in shared] for peer in PEERS]
        cells = [summary(runs) if runs else "" for runs in ([ours[i] for i in shared], *peers)]
        print(table_line(cell, len(shared), *cells))


def print_parts(scores):
    print(table_header("simple-parts", "model", *PART_CELLS))
    for part in [*PARTS, "auto"]:
        label = "+ `bem`" if part == "auto" else part
        print(table_line(label, *(summary(scores[cell, part]) for cell in PART_CELLS)))


def print_regions(scores):
    print(
        table_header(
            "simple-regions",
            "error, stated truly",
            "sources",
            "inside the 95% region",
            "posterior RMS, mm",
        )
    )
    for cell in CELLS:
        if runs := scores.get((cell, "stated")):
            count, size = sum(len(run["covered"]) for run in runs), mean(runs, "variances")
            print(table_line(cell, count, f"{mean(runs, 'covered'):.0%}", f"{np.sqrt(size):.2f}"))


def print_noise(scores):
    print(table_header("simple-noise", "noise alone", "cases", "no source"))
    for name in NOISES:
        runs = [run for repeat in range(4) for run in scores[name, repeat]]
        print(table_line(name, len(runs), f"{mean(runs, 'empty'):.1%}"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.cases)
    scores = defaultdict(list)
    for outcome in Parallel(arguments.jobs, verbose=11)(delayed(one_seed)(seed) for seed in seeds):
        for key, value in outcome.items():
            scores[key].append(value)
    for table in (print_ours, print_peers, print_parts, print_regions, print_noise):
        table(scores)


if __name__ == "__main__":
    main()
