"""Each imaging method's accuracy, and what each correction gains or loses on MEG.

Run ``python -m benchmarks.accuracy.corrections_meg``; it prints Markdown.
"""

import argparse
from dataclasses import replace

import numpy as np

from steadfield._parallel import single_threaded_blas
from steadfield.meg import ForwardError, Simulator, localize, methods
from steadfield.meg.evaluation.simulation import Source

from ..tables import table_header, table_line
from .meg_cases import FIRST_SEED, NOTHING_FOUND_MM, score

SAMPLES, TRIALS, AMPLITUDE_NAM = 40, 100, 50
CORRECTED = (
    "minimum_norm",
    "beamformer",
    "lasso",
    "elastic_net",
    "sqrt_lasso",
    "ped",
    "mixed_norm",
)


def solve(run, name, correction=None, error=None):
    if correction == "simex":  # the minimum norm refits every location, but needs few draws
        correction = methods.Simex(n_draws=4 if name == "minimum_norm" else 20)
    data = run.epochs if name in ("beamformer", "com_lasso") else run.evoked
    return localize(data, run.forward, run.noise_cov, name, correction, error=error)


def distances_mm(result, run):
    if not len(result.positions):
        return np.full((1, len(run.positions)), NOTHING_FOUND_MM)
    return 1000 * np.linalg.norm(result.positions[:, None] - run.positions, axis=2)


def amplitude_nam(result, run):
    """The largest moment of the peak nearest each true source, or 0 without one in 15 mm."""
    if not len(result.positions):
        return np.zeros(len(run.positions))
    distances = distances_mm(result, run)
    return 1e9 * result.peak_amplitudes[distances.argmin(axis=0)] * (distances.min(axis=0) <= 15)


def simulate(simulator, seed, error=None):
    sources = simulator.random_sources(1, AMPLITUDE_NAM, samples=SAMPLES, seed=seed)
    return simulator.run(sources, error=error, trials=TRIALS, seed=seed)


def single_source(simulator, seeds):
    print(
        table_header(
            "imaging-one-source", "method", "median error, mm", "largest, mm", "median nAm"
        )
    )
    runs = [simulate(simulator, seed) for seed in seeds]
    for name in methods.NAMES:
        results = [solve(run, name) for run in runs]
        errors = [distances_mm(*pair)[0, 0] for pair in zip(results, runs, strict=True)]
        size = np.median([1e9 * result.peak_amplitudes[:1].sum() for result in results])
        print(table_line(name, f"{np.median(errors):.1f}", f"{max(errors):.1f}", f"{size:.1f}"))


def correlated_pair(simulator):
    print(
        table_header(
            "imaging-correlated",
            "method",
            "error, mm",
            "nAm",
            "error if uncorrelated",
            "nAm if uncorrelated",
        )
    )
    phase = 2 * np.pi * np.arange(SAMPLES) / SAMPLES
    moment = np.array([0, 1e-9 * AMPLITUDE_NAM, 0])
    right = Source(np.array([0.045, 0.011, 0.078]), moment, np.sin(phase))
    left = replace(right, position=right.position * [-1, 1, 1])
    pairs = [right, left], [right, replace(left, time_course=np.cos(phase))]
    runs = [simulator.run(pair, trials=TRIALS, seed=FIRST_SEED) for pair in pairs]
    for name in methods.NAMES:
        cells = []
        for run in runs:
            result = solve(run, name)
            cells.append("{:.0f}, {:.0f}".format(*distances_mm(result, run)[:2].min(axis=0)))
            cells.append("{:.0f}, {:.0f}".format(*amplitude_nam(result, run)))
        print(table_line(name, *cells))


def corrections(simulator, seeds):
    errors = {
        "additive": methods.relative_error(simulator.forward, 0.2, "additive"),
        "multiplicative": methods.relative_error(simulator.forward, 0.2),
        "gain": ForwardError(0, 0, 0.05),
        "pose": ForwardError(2, 1.5, 0),
    }
    print(table_header("imaging-corrections", "method", "correction", *errors))
    runs = {kind: [simulate(simulator, seed, errors[kind]) for seed in seeds] for kind in errors}

    def cell(name, correction, kind):
        if correction and not isinstance(errors[kind], methods.CORRECTIONS[correction].errors):
            return ""
        figures = []
        for run in runs[kind]:
            result = solve(run, name, correction, correction and errors[kind])
            spurious = score(result.positions, result.moments, run)[1]
            size = result.peak_amplitudes[:1].sum() / (1e-9 * AMPLITUDE_NAM)
            figures.append((distances_mm(result, run)[0, 0], size, spurious))
        return "{:.1f} / {:.2f} / {:.1f}".format(*np.mean(figures, axis=0))

    for name in "auto", *CORRECTED:
        for correction in None, *getattr(methods.METHODS[name], "corrections", ()):
            cells = [cell(name, correction, kind) for kind in errors]
            print(table_line(name, correction or "none", *cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=6, help="in a cell of the last table")
    cases = parser.parse_args().cases
    fine, coarse = Simulator.template(), Simulator.template(spacing_mm=10.0)
    with single_threaded_blas():
        single_source(fine, range(FIRST_SEED, FIRST_SEED + 3 * cases))
        correlated_pair(fine)
        corrections(coarse, range(FIRST_SEED, FIRST_SEED + cases))


if __name__ == "__main__":
    main()
