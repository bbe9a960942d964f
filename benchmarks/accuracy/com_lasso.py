"""COM-Lasso away from the slides' setting. Run with ``python -m``."""

import numpy as np
from scipy.signal import lfilter

from steadfield import com_lasso
from steadfield.studies.signal_designs import gaussian, snapshot_trial

from ..harness import table_header, table_line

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

if __name__ == "__main__":
    print("## COM-Lasso when its assumptions are strained\n")
    print("Complex data; 30 sensors and 20 sources unless stated; seeds 10000 to 10099.\n")
    print(table_header("case", "exact recovery", "median misfit"))
    for name, case in CASES.items():
        runs = [case(seed) for seed in SEEDS]
        exact = np.mean([np.array_equal(fit.support, support) for fit, support in runs])
        print(table_line(name, f"{exact:.2f}", f"{np.median([fit.misfit for fit, _ in runs]):.2f}"))
