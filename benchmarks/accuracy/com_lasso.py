"""COM-Lasso off the grid, and with its assumptions strained. Run with ``python -m``."""

import numpy as np
from scipy.signal import lfilter

from steadfield import com_lasso
from steadfield.studies.signal_designs import array_snapshots, gaussian, snapshot_trial, steering

from ..tables import table_header, table_line

SEEDS = range(10_000, 10_100)


def unequal(seed, noise):
    variances = 10 * 10 ** np.random.default_rng([seed, 1]).uniform(-0.5, 0.5, 30)
    A, Y, support = snapshot_trial(seed, 30, noise_variance=variances)
    return com_lasso(A, Y, np.diag(variances) if noise == "known" else noise), support


def dependent(seed):
    A, Y, support = snapshot_trial(seed, 30)
    return com_lasso(A, lfilter([0.51**0.5], [1, -0.7], Y)), support


def correlated(seed):
    A, Y, support = snapshot_trial(seed, 30, power=0.7)
    common = gaussian(np.random.default_rng([seed, 1]), (Y.shape[1],), True)
    return com_lasso(A, Y + 0.3**0.5 * np.outer(A[:, support].sum(axis=1), common)), support


def few(seed, snapshots, sources):
    A, Y, support = snapshot_trial(
        seed, 40, columns=2000, snapshots=snapshots, sources=sources, power=3
    )
    return com_lasso(A, Y), support


CASES = {
    "unequal noise, diagonal model": lambda seed: unequal(seed, "diagonal"),
    "unequal noise, known": lambda seed: unequal(seed, "known"),
    "unequal noise, taken as white": lambda seed: unequal(seed, "white"),
    "snapshots AR(1), 0.7": dependent,
    "sources correlated, 0.3": correlated,
    "40 sensors, 5 sources, 45 snapshots": lambda seed: few(seed, 45, 5),
    "the same, 20 snapshots": lambda seed: few(seed, 20, 5),
    "the same, 5 snapshots": lambda seed: few(seed, 5, 5),
    "no source, 20 snapshots": lambda seed: few(seed, 20, 0),
}

GRID = np.arange(-89.0, 90)
ARRAY_SEEDS = range(10_000, 10_200)
# Angles before a shift of up to a degree each, powers in dB, and snapshots.
SCENES = {
    "30 and 0 dB": ([-20, 10], [30, 0], 200),
    "20 and 0 dB": ([-20, 10], [20, 0], 200),
    "50 and 0 dB": ([-20, 10], [50, 0], 200),
    "30 and 0 dB, 5 degrees apart": ([5, 10], [30, 0], 200),
    "30 and 0 dB, 20 snapshots": ([-20, 10], [30, 0], 20),
    **{f"two at {db} dB": ([-20, 10], [db, db], 200) for db in (-15, -10, 0, 10, 20)},
    "three at 20 dB": ([-20, 10, 35], [20] * 3, 200),
    "two at 10 dB, 2 degrees apart": ([8, 10], [10, 10], 200),
    "ten at 10 dB": (range(-50, 50, 10), [10] * 10, 200),
}


def root_music(Y, count):
    """Barabell's root-MUSIC, told the number of sources."""
    noise = np.linalg.eigh(Y @ Y.conj().T)[1][:, :-count]
    projector = noise @ noise.conj().T
    roots = np.roots([projector.trace(k) for k in range(len(Y) - 1, -len(Y), -1)])
    roots = roots[np.abs(roots) < 1]
    roots = roots[np.argsort(-np.abs(roots))[:count]]
    return np.sort(np.degrees(np.arcsin(np.angle(roots) / np.pi)))


def off_the_grid():
    columns = "all and no other", "shuffled", "error", "root-MUSIC's", "ratio", "least noise"
    print(table_header("com-lasso-off-grid", "sources", *columns))
    A, order = steering(GRID), np.random.default_rng(0).permutation(len(GRID))
    for name, (angles, decibels, snapshots) in SCENES.items():
        right, shuffled, ours, theirs, noise = [], [], [], [], []
        for seed in ARRAY_SEEDS:
            truth = angles + np.random.default_rng([seed, 1]).random(len(angles))
            Y = array_snapshots(seed, truth, decibels, snapshots)
            fit, other = com_lasso(A, Y), com_lasso(A[:, order], Y)
            found = fit.locate(GRID), np.sort(other.locate(GRID[order]))
            for hits, places in zip((right, shuffled), found, strict=True):
                hits.append(len(places) == len(truth) and np.abs(places - truth).max() <= 1.5)
            if len(found[0]) == len(truth):
                ours.append(found[0] - truth)
                theirs.append(root_music(Y, len(truth)) - truth)
            noise.append(fit.noise_covariance[0, 0].real)
        errors = [np.sqrt(np.mean(np.square(each))) for each in (ours, theirs)]
        cells = [f"{np.mean(hits):.3f}" for hits in (right, shuffled)]
        cells += [*(f"{error:.4f}" for error in errors), f"{errors[0] / errors[1]:.2f}"]
        print(table_line(name, *cells, f"{min(noise):.2f}"), flush=True)


def strained():
    print(table_header("com-lasso-strained", "case", "exact recovery", "median misfit"))
    for name, case in CASES.items():
        runs = [case(seed) for seed in SEEDS]
        exact = np.mean([np.array_equal(fit.support, support) for fit, support in runs])
        print(table_line(name, f"{exact:.2f}", f"{np.median([fit.misfit for fit, _ in runs]):.2f}"))


if __name__ == "__main__":
    off_the_grid()
    strained()
