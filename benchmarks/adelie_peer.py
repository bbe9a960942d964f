"""Timings of adelie, which needs NumPy 1 and so runs in an environment that uv makes for it.

The benchmarks call `seconds`. The other environment runs this file as a script.
"""

import atexit
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

REQUIREMENT = "adelie==1.1.52"


@cache
def _interpreter():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    python = Path(folder, "Scripts" if sys.platform == "win32" else "bin", "python")
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, REQUIREMENT], check=True)
    return python


def objective(X, y, coef, alphas, l1_ratio=1.0, size=1):
    """That of the elastic net on groups of ``size``, for each row of ``coef``."""
    norms = np.linalg.norm(coef.reshape(len(coef), -1, size), axis=2)
    penalty = l1_ratio * norms.sum(axis=1) + (1 - l1_ratio) * np.sum(norms**2, axis=1) / 2
    return np.mean((y - coef @ X.T) ** 2, axis=1) / 2 + alphas * penalty


def seconds(X, y, alphas, allowed, l1_ratio=1.0, size=1):
    """adelie's best time for a path whose objectives are at most ``allowed``; infinite if none."""
    with tempfile.TemporaryDirectory() as folder:
        problem = Path(folder, "problem.npz")
        np.savez(problem, X=X, y=y, alphas=alphas, allowed=allowed, l1_ratio=l1_ratio, size=size)
        command = [_interpreter(), "-I", __file__, problem]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _best_seconds(X, y, alphas, allowed, l1_ratio, size):
    """The quickest of adelie's ways, each at the loosest power of ten that is accurate enough."""
    import adelie

    X, (n, p), l1_ratio, size = np.asfortranarray(X), X.shape, float(l1_ratio), int(size)
    options = {"groups": np.arange(0, p, size), "penalty": np.ones(p // size), "alpha": l1_ratio}
    options |= {"early_exit": False, "progress_bar": False, "max_iters": 10**7}

    def by_residuals(**settings):
        return adelie.grpnet(X, adelie.glm.gaussian(y), intercept=False, **options, **settings)

    def by_gram(**settings):
        gram = adelie.matrix.dense((X.T @ X / n).T, method="cov")
        return adelie.gaussian_cov(gram, y @ X / n, **options, **settings)

    largest = np.linalg.norm((y @ X).reshape(-1, size), axis=1).max() / (n * l1_ratio)
    paths = [alphas] + [np.geomspace(largest, alphas[0], 6)[1:]] * (len(alphas) == 1)
    best = np.inf
    for solve in [by_gram] * (n > p) + [by_residuals]:
        for path in paths:
            for tol in 10.0 ** -np.arange(5, 19):
                first, state = _timed(solve, lmda_path=path, tol=tol)
                coef = state.betas[-len(alphas) :].toarray()
                reached = objective(X, y, coef, alphas[: len(coef)], l1_ratio, size)
                if len(state.lmdas) >= len(path) and (reached <= allowed).all():
                    repeats = range(min(int(1 / first), 30))
                    again = [_timed(solve, lmda_path=path, tol=tol)[0] for _ in repeats]
                    best = min(best, first, *again)
                    break
                if first > 2 * best + 0.01:
                    break
    return best


def _timed(solve, **settings):
    start = time.perf_counter()
    state = solve(**settings)
    return time.perf_counter() - start, state


if __name__ == "__main__":
    with np.load(sys.argv[1]) as arrays:
        print(_best_seconds(**arrays))
