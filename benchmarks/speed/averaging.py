"""Averaging over supports. docs/figures/regression.md has the method."""

import time
import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import LassoCV, LogisticRegressionCV

import steadfield as sf

from ..accuracy.regression_designs import ERROR_VARIANCE, columns
from ..harness import measure

ERROR = sf.AdditiveError(ERROR_VARIANCE)


def problem(n, p, kind="independent", count=5, size=1.0):
    rng = np.random.default_rng(20_000)
    X = columns(rng, kind, n, p)
    eta = size * X[:, rng.choice(p, count, replace=False)].sum(axis=1)
    for row in X:  # in place, for the largest size
        row += rng.normal(0, np.sqrt(ERROR_VARIANCE), p)
    return X, eta + rng.standard_normal(n), eta + rng.logistic(size=n) > 0


def peer(model, W, y):
    """One that takes seconds is timed once."""
    start = time.perf_counter()
    model.fit(W, y)
    seconds = time.perf_counter() - start
    return {type(model).__name__: seconds if seconds > 1 else partial(model.fit, W, y)}


def rows():
    warnings.simplefilter("ignore")
    logistic = LogisticRegressionCV(l1_ratios=[1], solver="liblinear")
    for n, p in (100, 500), (1000, 5000), (100_000, 50):
        (W, y, events), size = problem(n, p), f"{n} x {p}"
        calls = {"estimator": partial(sf.SparseRegression(ERROR).fit, W, y)}
        yield from measure("SparseRegression", size, calls, peer(LassoCV(), W, y))
        peers = peer(logistic, W, events)
        for kind in sf.SparseLogisticRegression, sf.CorrectedLogisticLasso:
            calls = {"estimator": partial(kind(ERROR).fit, W, events)}
            yield from measure(kind.__name__, size, calls, peers)
    for n, p, label, design in (
        (100, 500, "AR(0.9)", {"kind": "ar"}),
        (200, 500, "thirty of 0.4", {"count": 30, "size": 0.4}),
        (100, 5000, "five effects", {}),
        (100_000, 50, "every column true", {"count": 50}),
    ):
        W, y, _ = problem(n, p, **design)
        calls = {"estimator": partial(sf.SparseRegression(ERROR).fit, W, y)}
        yield from measure(f"SparseRegression, {label}", f"{n} x {p}", calls, peer(LassoCV(), W, y))
    W, y, events = problem(1000, 50_000)
    for kind, target in (sf.SparseRegression, y), (sf.SparseLogisticRegression, events):
        calls = {"estimator": partial(kind(ERROR).fit, W, target)}
        yield from measure(kind.__name__, "1000 x 50000", calls)
