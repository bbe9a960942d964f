"""Change points. docs/figures/signals.md has the method."""

import tempfile
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd

from steadfield.changepoints import find_changepoints, fused_lasso, fused_lasso_path

from ..accuracy.changepoints import NOISES, UNCHANGING, fpop, kernel_cpd, matched, random_steps
from ..harness import measure, measure_command


def _f1(found, truth):
    return 2 * matched(found, truth, 10) / (len(found) + len(truth))


def _detection(n, changes, channels):
    y, truth = random_steps(n + channels, n, changes, channels)
    size = f"{n:,} x {channels}, {changes} changes"
    penalty = channels + 2 * np.sqrt(channels * np.log(n)) + 2 * np.log(n)
    name, peer = ("skchange FPOP", fpop) if channels == 1 else ("ruptures KernelCPD", kernel_cpd)
    theirs = partial(peer, y, penalty)
    for model in ("level", "auto"):
        ours = partial(find_changepoints, y, model=model)
        assert abs(_f1(theirs(), truth) - _f1(ours().indices, truth)) <= 0.03, (name, size)
        yield from measure(f"find_changepoints, {model}", size, {"function": ours}, {name: theirs})


def _harder(n):
    """Signals on which every model has to be tried at every penalty."""
    levels = 3 * random_steps(0, n, n // 1000, 1)[0][:, 0]
    yield "steps in AR(1), 0.9", levels + NOISES["AR(1), 0.9"](1, n)
    yield "steps and a season", levels + UNCHANGING["a season"](1, n)
    yield "rising counts", UNCHANGING["counts rising evenly from 1 to 20"](1, n)
    yield "random walk", UNCHANGING["a random walk"](1, n)


def _options(n):
    y, rng = random_steps(0, n, n // 1000, 1)[0][:, 0], np.random.default_rng(1)
    yield "a tenth missing", partial(find_changepoints, np.where(rng.random(n) < 0.1, np.nan, y))
    uneven = rng.normal(size=n) * (1 + 2 * (np.arange(n) // 1000 % 2))
    yield "changes of noise", partial(find_changepoints, uneven)
    for option in {"model": "trend"}, {"n_changes": 5}, {"penalty": 5}, {"min_size": 200}:
        [(name, value)] = option.items()
        yield f"`{name}={value!r}`", partial(find_changepoints, y, **option)


def _with_cvxpy(y, penalty):
    j, mu = np.arange(1, len(y)), cp.Variable(y.shape)
    variation = np.sqrt(j * (len(y) - j) / len(y)) @ cp.norm(mu[1:] - mu[:-1], 2, axis=1)
    cp.Problem(cp.Minimize(cp.sum_squares(y - mu) / 2 + penalty * variation)).solve(cp.CLARABEL)
    return mu.value


def rows():
    for channels, sizes in [(1, (10**4, 10**5, 10**6)), (10, (10**4, 10**5))]:
        for n in sizes:
            yield from _detection(n, n // 1000, channels)

    for n in (10**5, 10**6):
        for shape, y in _harder(n):
            call = {"function": partial(find_changepoints, y)}
            yield from measure("find_changepoints", f"{n:,}, {shape}", call)
        for option, call in _options(n):
            yield from measure("find_changepoints", f"{n:,}, {option}", {"function": call})
        for shape, y in {"ramp": np.arange(n) * 1.0, "alternating": np.arange(n) % 2.0}.items():
            for function in (find_changepoints, fused_lasso_path):
                call = {"function": partial(function, y)}
                yield from measure(function.__name__, f"{n:,}, noise-free {shape}", call)

    for n, channels in [(2000, 1), (10**5, 1), (10**6, 1), (2000, 3), (20_000, 3)]:
        y, peers = random_steps(0, n, 10, channels)[0], {}
        if n == 2000:
            np.testing.assert_allclose(fused_lasso(y, 2.0), _with_cvxpy(y, 2.0), atol=1e-3)
            peers = {"cvxpy": partial(_with_cvxpy, y, 2.0)}
        call = {"function": partial(fused_lasso, y, 2.0)}
        yield from measure("fused_lasso", f"{n:,} x {channels}", call, peers)

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "signal.csv"
        for n in (10**5, 10**6):
            np.savetxt(table, random_steps(0, n, n // 1000, 1)[0], "%.5f", header="y", comments="")
            yield measure_command("find_changepoints", f"{n:,} x 1", ["changepoints", table])
            dates = pd.date_range("2000", periods=n, freq="min")
            pd.read_csv(table).assign(date=dates).to_csv(table, index=False)
            arguments = "changepoints", table, "--out", "changes"
            yield measure_command("find_changepoints", f"{n:,}, dates, `--out`", arguments)
