"""Regression under measurement error. docs/figures/regression.md has the method."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import linear_model

import steadfield as sf
from steadfield.corrections.conditional_score import conditional_score
from steadfield.corrections.corrected import corrected_elastic_net
from steadfield.studies.designs import thesis_trial

from ..harness import measure, measure_command
from .tuning import best_subsets

VARIANCE = 0.2
ERROR = sf.AdditiveError(VARIANCE)
LEVELS = np.linspace(0, 2, 5)


def simex_loop(W, y, alpha):
    rng, W, y = np.random.default_rng(0), np.asfortranarray(W - W.mean(axis=0)), y - y.mean()
    model = linear_model.Lasso(alpha, fit_intercept=False, warm_start=True, copy_X=False)
    means = np.zeros((len(LEVELS), W.shape[1]))
    means[0] = model.fit(W, y).coef_
    for _ in range(100):
        noise = rng.normal(0, VARIANCE**0.5, W.shape[::-1]).T
        noise -= noise.mean(axis=0)
        for mean, level in zip(means[1:], LEVELS[1:], strict=True):
            mean += model.fit(W + level**0.5 * noise, y, check_input=False).coef_ / 100
    return np.polyval(np.polyfit(LEVELS, means, 2), -1)


def rows():
    warnings.simplefilter("ignore")
    for n, p in (100, 500), (100, 5000), (1000, 500):
        trial, size = thesis_trial(20_000, ERROR, n=n, p=p), f"{n} x {p}"
        W, y = trial.W, trial.y
        peers = {"scikit-learn LassoCV": partial(linear_model.LassoCV().fit, W, y)}
        calls = {"estimator": partial(sf.SparseRegression(ERROR, "ebic_r").fit, W, y)}
        yield from measure("one support by EBIC_R", size, calls, peers | best_subsets(W, y))
        calls = {"estimator": partial(sf.CorrectedElasticNet(ERROR).fit, W, y)}
        yield from measure("corrected lasso, cross-validated", size, calls, peers)
        if n == 1000:
            continue

        alpha = sf.Lasso().fit(W, y).alpha_
        model = sf.Simex(sf.Lasso(alpha), ERROR, support=None)
        theirs = simex_loop(W, y, alpha)
        assert np.abs(model.fit(W, y).coef_ - theirs).max() < 0.1 * np.abs(theirs).max()
        calls = {
            "estimator, all columns": partial(model.fit, W, y),
            "estimator, default": partial(sf.Simex(sf.Lasso(alpha), ERROR).fit, W, y),
        }
        peers = {"scikit-learn loop": partial(simex_loop, W, y, alpha)}
        yield from measure("SIMEX of a lasso, 400 refits", size, calls, peers)

    trial = thesis_trial(20_000, ERROR, n=270, p=2734)
    Y = trial.X[:, :5] @ np.random.default_rng(0).normal(0, 2, (5, 125)) + trial.y[:, None]
    for feature, call in {
        "corrected lasso": partial(corrected_elastic_net, alpha=0.8),
        "conditional score, lasso": partial(conditional_score, penalty="lasso", alpha=0.5),
    }.items():
        calls = {"function": partial(call, trial.W, Y, ERROR)}
        yield from measure(feature, "270 x 2734, 125 targets", calls)

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        for p in 500, 5000:
            trial = thesis_trial(20_000, ERROR, p=p)
            pd.DataFrame(trial.W).add_prefix("x").assign(y=trial.y).to_csv(table, index=False)
            arguments = "fit", table, "--target", "y", "--error-variance", VARIANCE
            yield measure_command("SparseRegression", f"100 x {p}", arguments)
