"""False alarms, power and intervals on simulated signals. Run with ``python -m``."""

import numpy as np
import ruptures
from numpy.random import default_rng
from scipy.signal import butter, sosfiltfilt
from skchange.detectors import FPOP

from steadfield import find_changepoints
from steadfield.studies.signal_designs import autoregressive_noise, flicker_noise, rainfall, steps

from ..tables import table_header, table_line

SEEDS = range(10_000, 10_500)
LOW_PASS = butter(4, 0.08, output="sos")


def kernel_cpd(y, penalty):
    return np.array(ruptures.KernelCPD("linear").fit(y).predict(pen=penalty)[:-1], dtype=int)


def fpop(y, penalty):
    return FPOP(penalty=penalty).fit(y).predict(y)


def random_steps(seed, n, changes, channels):
    """Unit white noise around levels that each last a quarter of the mean length or more."""
    rng, gap = np.random.default_rng(seed), n // (4 * (changes + 1))
    truth = np.sort(rng.integers(n - gap * (changes + 1), size=changes))
    truth += gap * np.arange(1, changes + 1)
    jumps = rng.choice([-1, 1], (changes + 1, channels)) * rng.uniform(
        1, 2, (changes + 1, channels)
    )
    levels = np.repeat(jumps.cumsum(axis=0), np.diff(truth, prepend=0, append=n), axis=0)
    return levels / np.sqrt(channels) + rng.standard_normal((n, channels)), truth


def matched(found, truth, margin):
    """How many true points have a found one of their own within the margin."""
    free = set(found)
    for point in sorted(truth):
        close = [other for other in range(point - margin, point + margin + 1) if other in free]
        free.discard(min(close, key=lambda other: abs(other - point), default=None))
    return len(set(found)) - len(free)


def whitened(y):
    """In units of the noise, if that were white: the scaling that the peers need."""
    y = y.reshape(len(y), -1)
    step = np.median(np.abs(np.diff(y, axis=0)), axis=0) / 0.954
    return (y - y.mean(axis=0)) / np.where(step > 0, step, y.std(axis=0))


def low_passed(seed, n):
    noise = sosfiltfilt(LOW_PASS, autoregressive_noise(seed, n + 400, 0))[200:-200]
    return noise / 0.27


NOISES = {
    "white": lambda seed, n: autoregressive_noise(seed, n, 0),
    "AR(1), 0.5": lambda seed, n: autoregressive_noise(seed, n, 0.5),
    "AR(1), 0.9": lambda seed, n: autoregressive_noise(seed, n, 0.9),
    "low-passed at 0.04 of the rate": low_passed,
    "Student's t, 3 degrees": lambda seed, n: np.random.default_rng(seed).standard_t(3, n) / 3**0.5,
    "1/f": flicker_noise,
    "white, 10 channels": lambda seed, n: autoregressive_noise(seed, (n, 10), 0),
    "AR(1), 0.5, 10 channels": lambda seed, n: autoregressive_noise(seed, (n, 10), 0.5),
}


def white(seed, n):
    return autoregressive_noise(seed, n, 0)


def half(n):
    return np.arange(n) >= n // 2


def season(n, period):
    return 3 * np.sin(2 * np.pi * np.arange(n) / period)


def with_gaps(seed, y):
    return np.where(default_rng([seed, 1]).random(len(y)) < 0.2, np.nan, y)


UNCHANGING = {
    "Poisson counts, mean 1": lambda seed, n: default_rng(seed).poisson(1, n),
    "counts rising evenly from 1 to 20": lambda s, n: default_rng(s).poisson(np.linspace(1, 20, n)),
    "exponential": lambda seed, n: default_rng(seed).exponential(size=n),
    "log-normal": lambda seed, n: default_rng(seed).lognormal(size=n),
    "rainfall": rainfall,
    "a trend of 1 deviation in all": lambda seed, n: np.linspace(0, 1, n) + white(seed, n),
    "a trend of 5": lambda seed, n: np.linspace(0, 5, n) + white(seed, n),
    "a trend of 5 in AR(1), 0.5": lambda s, n: np.linspace(0, 5, n) + NOISES["AR(1), 0.5"](s, n),
    "a parabola of 9": lambda seed, n: np.linspace(0, 3, n) ** 2 + white(seed, n),
    "a season": lambda seed, n: season(n, 12) + white(seed, n),
    "a random walk": lambda seed, n: white(seed, n).cumsum(),
}
# A signal, its kind of change, and the places of the changes in tenths of the record.
CHANGING = {
    "a step of 1": (lambda s, n: half(n) + white(s, n), "level", [5]),
    "a step of 2": (lambda s, n: 2 * half(n) + white(s, n), "level", [5]),
    "the same, a fifth missing": (
        lambda s, n: with_gaps(s, 2 * half(n) + white(s, n)),
        "level",
        [5],
    ),
    "the same in AR(1), 0.5": (lambda s, n: 2 * half(n) + NOISES["AR(1), 0.5"](s, n), "level", [5]),
    "the same in log-normal noise": (lambda s, n: 2 * half(n) + np.exp(white(s, n)), "level", [5]),
    "the same, season of 12": (
        lambda s, n: 2 * half(n) + season(n, 12) + white(s, n),
        "level",
        [5],
    ),
    "the same, season of 7.3": (
        lambda s, n: 2 * half(n) + season(n, 7.3) + white(s, n),
        "level",
        [5],
    ),
    "counts from 1 to 20": (lambda s, n: default_rng(s).poisson(1 + 19 * half(n)), "level", [5]),
    "a stretch of 4 times the deviation": (
        lambda s, n: steps([1, 1, 4, 1, 1], n)[0] * white(s, n),
        "noise",
        [4, 6],
    ),
    "a step of 5 on a steep trend": (
        lambda s, n: np.arange(n) + 5 * half(n) + white(s, n),
        "level",
        [5],
    ),
    "a peak, slopes of 0.2": (
        lambda s, n: -abs(np.arange(n) - n // 2) / 5 + white(s, n),
        "slope",
        [5],
    ),
}


def peer_changes(y):
    return kernel_cpd(whitened(y), 3 * np.log(len(y)))


def false_alarms():
    sizes = (20, 50, 100, 1000, 10_000)
    print(
        table_header(
            "changepoints-none", "signal", *(f"N = {n:,}" for n in sizes), "peer, N = 1,000"
        )
    )
    for name, noise in (NOISES | UNCHANGING).items():
        ours = [[find_changepoints(noise(s, n)).indices.size == 0 for s in SEEDS] for n in sizes]
        peer = ""
        if "channels" not in name:
            peer = f"{np.mean([peer_changes(noise(s, 1000)).size == 0 for s in SEEDS[:100]]):.2f}"
        print(table_line(name, *(f"{np.mean(runs):.3f}" for runs in ours), peer))


def power():
    print(table_header("changepoints-found", "noise", 1, 2, 4))
    for name, noise in list(NOISES.items())[:6]:
        cells = []
        for size in (1, 2, 4):
            signal, truth = steps([0, size, 0, size, 0], 1000)
            data = [signal + noise(seed, 1000) for seed in SEEDS[:100]]
            ours, peer = [find_changepoints(y).indices for y in data], map(peer_changes, data)
            f1 = [[2 * matched(x, truth, 10) / (len(x) + 4) for x in runs] for runs in (ours, peer)]
            cells.append(" / ".join(f"{np.mean(scores):.2f}" for scores in f1))
        print(table_line(name, *cells))


def kinds_and_intervals():
    sizes = (120, 300, 1000)
    print(
        table_header(
            "changepoints-kinds",
            "signal",
            *(f"N = {n:,}" for n in sizes),
            "kind",
            "covered",
            "width",
        )
    )
    for name, (signal, kind, tenths) in CHANGING.items():
        cells = []
        for n in sizes:
            truth = np.multiply(tenths, n // 10)
            runs = [find_changepoints(signal(seed, n)) for seed in SEEDS]
            hits = np.array([matched(run.indices, truth, 10) for run in runs])
            false = hits < [len(run.indices) for run in runs]
            cells.append(f"{hits.mean() / len(truth):.2f} / {false.mean():.2f}")
        runs = [run for run in runs if len(run.indices) == len(truth)]
        first, last = np.array([run.intervals for run in runs]).transpose(2, 0, 1)
        right = np.mean(np.array([run.kinds for run in runs]) == kind)
        covered, width = np.mean((first <= truth) & (truth <= last)), np.median(last - first + 1)
        print(table_line(name, *cells, f"{right:.2f}", f"{covered:.2f}", f"{width:.0f}"))


if __name__ == "__main__":
    for table in (false_alarms, power, kinds_and_intervals):
        table()
