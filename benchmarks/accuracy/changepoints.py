"""False alarms, power and agreement with annotators. Run with ``python -m``."""

import json

import numpy as np
import ruptures
from scipy.signal import butter, sosfiltfilt
from skchange.detectors import FPOP, PELT

from steadfield import find_changepoints
from steadfield.studies.signal_designs import autoregressive_noise, steps

from ..harness import DATA, table_header, table_line

SEEDS = range(10_000, 10_500)
LOW_PASS = butter(4, 0.08, output="sos")


def kernel_cpd(y, penalty):
    return np.array(ruptures.KernelCPD("linear").fit(y).predict(pen=penalty)[:-1], dtype=int)


def fpop(y, penalty):
    return FPOP(penalty=penalty).fit(y).predict(y)


def pelt(y, penalty):
    return PELT(penalty=penalty).fit(y).predict(y)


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


def annotated_f1(found, annotators):
    """Van den Burg and Williams's F1: a margin of 5, with the first sample counted as a change."""
    found, marks = {0, *found}, [{0, *points} for points in annotators]
    precision = matched(found, set().union(*marks), 5) / len(found)
    recall = np.mean([matched(found, points, 5) / len(points) for points in marks])
    return 2 * precision * recall / (precision + recall)


def whitened(y):
    """In units of the noise, if that were white: the scaling that the peers need."""
    y = y.reshape(len(y), -1)
    return (y - y.mean(axis=0)) / (np.median(np.abs(np.diff(y, axis=0)), axis=0) / 0.954)


def low_passed(seed, n):
    noise = sosfiltfilt(LOW_PASS, autoregressive_noise(seed, n + 400, 0))[200:-200]
    return noise / 0.27


def pink(seed, n):
    spectrum = np.fft.rfft(autoregressive_noise(seed, 4 * n, 0))
    noise = np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)).clip(1)))
    return noise[:n] / noise.std()


NOISES = {
    "white": lambda seed, n: autoregressive_noise(seed, n, 0),
    "AR(1), 0.5": lambda seed, n: autoregressive_noise(seed, n, 0.5),
    "AR(1), 0.9": lambda seed, n: autoregressive_noise(seed, n, 0.9),
    "low-passed at 0.04 of the rate": low_passed,
    "Student's t, 3 degrees": lambda seed, n: np.random.default_rng(seed).standard_t(3, n) / 3**0.5,
    "1/f": pink,
    "white, 10 channels": lambda seed, n: autoregressive_noise(seed, (n, 10), 0),
    "AR(1), 0.5, 10 channels": lambda seed, n: autoregressive_noise(seed, (n, 10), 0.5),
}


def simulated():
    sizes = (20, 50, 100, 1000, 10_000)
    print("## Change points in pure noise\n")
    print("The share of runs with no change point; seeds 10000 to 10499. The peer is ruptures'")
    print("KernelCPD at 3 ln N, on data scaled by their median step (first 100 seeds).\n")
    print(table_header("noise", *(f"N = {n:,}" for n in sizes), "peer, N = 1,000"))
    for name, noise in NOISES.items():
        ours = [[find_changepoints(noise(s, n)).indices.size == 0 for s in SEEDS] for n in sizes]
        peer = ""
        if "channels" not in name:
            runs = [kernel_cpd(whitened(noise(s, 1000)), 3 * np.log(1000)) for s in SEEDS[:100]]
            peer = f"{np.mean([found.size == 0 for found in runs]):.2f}"
        print(table_line(name, *(f"{np.mean(runs):.3f}" for runs in ours), peer))

    print("\n## Change points found\n")
    print("F1 within 10 samples, for four alternating steps in 1,000 samples, by the step's size")
    print("in noise deviations; seeds 10000 to 10099. Cells are ours / the same peer's.\n")
    print(table_header("noise", 1, 2, 4))
    for name, noise in list(NOISES.items())[:6]:
        cells = []
        for size in (1, 2, 4):
            signal, truth = steps([0, size, 0, size, 0], 1000)
            data = [signal + noise(seed, 1000) for seed in SEEDS[:100]]
            ours = [find_changepoints(y).indices for y in data]
            peer = [kernel_cpd(whitened(y), 3 * np.log(1000)) for y in data]
            f1 = [[2 * matched(x, truth, 10) / (len(x) + 4) for x in runs] for runs in (ours, peer)]
            cells.append(" / ".join(f"{np.mean(scores):.2f}" for scores in f1))
        print(table_line(name, *cells))


def annotated():
    print("\n## Change points in annotated series\n")
    print("F1 (and the number of changes) against the five annotators of the Turing Change Point")
    print("Dataset, with a margin of 5. Peers get standardised data, and 3 ln N or the best of 60")
    print("penalties for each series, chosen knowing the annotations. skchange is PELT.\n")
    columns = [f"{peer}, {how}" for peer in ("ruptures", "skchange") for how in ("3 ln N", "best")]
    print(table_header("series", "ours", *columns))
    folder = DATA / "changepoints"
    for name, marks in json.loads((folder / "annotations.json").read_text()).items():
        series = json.loads((folder / f"{name}.json").read_text())["series"]
        y = np.array([channel["raw"] for channel in series], dtype=float).T

        def score(found, marks=marks):
            return annotated_f1(found.tolist(), marks.values())

        results, z = [find_changepoints(y).indices], (y - y.mean(axis=0)) / y.std(axis=0)
        for peer in (kernel_cpd, pelt):
            results.append(peer(z, 3 * np.log(len(y))))
            results.append(max((peer(z, p) for p in np.geomspace(0.3, 300, 60)), key=score))
        print(table_line(name, *(f"{score(found):.3f} ({len(found)})" for found in results)))


if __name__ == "__main__":
    simulated()
    annotated()
