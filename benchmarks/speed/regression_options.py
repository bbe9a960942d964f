"""What real tables bring, at a usual size and with ten times the rows or the columns."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression, LogisticRegression

import steadfield as sf

from ..accuracy.regression_designs import ERROR_VARIANCE
from ..harness import measure, measure_command
from .averaging import ERROR, problem
from .corrections import LEVELS

SIZES = (300, 300), (3000, 300), (300, 3000)


def outcomes(n, p):
    W, y, events = problem(n, p)
    return W, y, events, np.random.default_rng(1).poisson(np.exp(y / 4))


def fits(n, p):
    (W, y, events, counts), rng = outcomes(n, p), np.random.default_rng(2)
    weights, clusters = rng.uniform(0.5, 2, n), np.arange(n) // 5
    gapped, second = W.copy(), W + rng.normal(0, 0.3, W.shape)
    gapped[:, :20][rng.random((n, 20)) < 0.1], second[n // 2 :] = np.nan, np.nan
    factors = {f"f{k}": pd.Categorical(rng.integers(8, size=n)) for k in range(5)}
    table = pd.DataFrame(W).add_prefix("x").assign(**factors)
    by_column = sf.AdditiveError(np.full(p, ERROR_VARIANCE))
    by_row = sf.AdditiveError(rng.uniform(0.5, 1.5, W.shape) * ERROR_VARIANCE)
    linear = sf.SparseRegression

    def with_replicates():
        mean, error = sf.AdditiveError.average_replicates([W, second])
        return linear(error).fit(mean, y)

    return {
        "SparseRegression": partial(linear(ERROR).fit, W, y),
        "`keep`, weights, clusters": partial(
            linear(ERROR, keep=[0, 7]).fit, W, y, weights, clusters
        ),
        "missing readings in 20 columns": partial(linear(by_column).fit, gapped, y),
        "variances by row": partial(linear(by_row).fit, W, y),
        "partial replicates": with_replicates,
        "five factors": partial(linear().fit, table, y),
        "groups of five": partial(linear(ERROR, groups=np.arange(p) // 5).fit, W, y),
        "a sparse matrix": partial(linear().fit, csr_array(W * (rng.random(W.shape) < 0.05)), y),
        "SparseLogisticRegression": partial(sf.SparseLogisticRegression(ERROR).fit, W, events),
        "SparsePoissonRegression": partial(sf.SparsePoissonRegression(ERROR).fit, W, counts),
        "CorrectedLogisticLasso": partial(sf.CorrectedLogisticLasso(ERROR).fit, W, events),
        "CorrectedPoissonLasso": partial(sf.CorrectedPoissonLasso(ERROR).fit, W, counts),
    }


def simex_loop(model, W, y, draws):
    rng = np.random.default_rng(0)
    for _ in range(draws):
        noise = rng.normal(0, ERROR_VARIANCE**0.5, W.shape)
        for level in LEVELS[1:]:
            model.fit(W + level**0.5 * noise, y)


def simex(n):
    (W, y, events), size = problem(n, 10), f"{n} x 10"
    calls = {"estimator": partial(sf.Simex(LogisticRegression(), ERROR).fit, W, events)}
    loop = partial(simex_loop, LogisticRegression(warm_start=True), W, events, 100)
    yield from measure("SIMEX of a logistic fit", size, calls, {"scikit-learn loop": loop})
    calls = {"estimator": lambda: sf.Simex(LinearRegression(), ERROR).fit(W, y).conf_int()}
    loop = partial(simex_loop, LinearRegression(), W, y, 100 + 2 * 200)
    yield from measure("SIMEX with intervals", size, calls, {"scikit-learn loop": loop})


def commands(n, p):
    W, _, events, counts = outcomes(n, p)
    frame = pd.DataFrame(W).add_prefix("x").assign(ill=1 * events, visits=counts)
    frame["site"] = np.arange(n) // 5
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(table := Path(folder) / "table.csv", index=False, float_format="%.5g")
        for feature, options in {
            "logistic, clusters, `--out`": "ill --exclude visits --cluster site --out fit",
            "Poisson": "visits --exclude ill,site --family poisson",
        }.items():
            arguments = "fit", table, "--error-variance", ERROR_VARIANCE, "--target"
            yield measure_command(feature, f"{n} x {p}", [*arguments, *options.split()])


def rows():
    warnings.simplefilter("ignore")
    calls = {f"{n} x {p}": fits(n, p) for n, p in SIZES}
    for feature in calls["300 x 300"]:
        for size, by_feature in calls.items():
            yield from measure(feature, size, {"estimator": by_feature[feature]})
    for n in 300, 3000:
        yield from simex(n)
    for size in SIZES:
        yield from commands(*size)
