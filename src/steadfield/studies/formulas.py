"""Numerical checks of the papers' formulas. Where a formula holds, its figure is one."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..changepoints import fused_lasso
from .signal_designs import steps
from .study import Published, Row, Study

_WINDOWS, _RIDGES, _DEVIATIONS = (50, 200, 1000), (0, 20, 100), (0.01, 0.05, 0.1, 0.2)
_ENTRIES = ("off the diagonal", "diagonal", "diagonal, our formula")
_FORMULAS = ("thesis", "our formula")  # stored studies hold these labels


def _covariance_error(_: str, seed: int) -> Iterator[Row]:
    rng, sizes = np.random.default_rng(seed), np.array([2.0, 1.0])
    for times in _WINDOWS:
        clean = np.outer(sizes, np.sqrt(2) * np.sin(10 * np.pi * np.arange(times) / times))
        data = clean + rng.standard_normal((100, *clean.shape))
        variance = ((data @ data.mT - clean @ clean.T) / times).var(axis=0, ddof=1)
        first, second = sizes**2
        ratios = (
            variance[0, 1] / (first + second + 1),
            variance[0, 0] / (2 * first + 2),
            variance[0, 0] / (4 * first + 2),
        )
        for name, ratio in zip(_ENTRIES, ratios, strict=True):
            yield name, times, {"variance_over_formula": times * ratio}


def _naive_ridge(_: str, seed: int) -> Iterator[Row]:
    rng, slope, noise, error = np.random.default_rng(seed), 2.0, 0.1, 0.4
    x = rng.standard_normal((100, 100))
    w, y = x + rng.normal(0, error**0.5, x.shape), slope * x + rng.normal(0, noise**0.5, x.shape)
    reliability, ww, xx = 1 / (1 + error), np.sum(w**2, axis=1), np.sum(x**2, axis=1)
    for ridge in _RIDGES:
        estimate, shrinkage = np.sum(w * y, axis=1) / (ww + ridge), ww / (ww + ridge)
        expected = reliability * shrinkage * slope
        variances = (noise * reliability**2 / xx, (noise + reliability * error * slope**2) / ww)
        for name, variance in zip(_FORMULAS, variances, strict=True):
            ratio = np.mean((estimate - expected) ** 2 / (shrinkage**2 * variance))
            mean = np.mean(estimate / expected)
            yield name, ridge, {"mean_over_formula": mean, "variance_over_formula": ratio}


def _theorem(_: str, seed: int) -> Iterator[Row]:
    n, penalties = 60, np.geomspace(1e-3, 10, 200)
    signal, truth = steps([0, 1, 2], n)
    A = np.tri(n, n - 1, -1)
    A -= A.mean(axis=0)
    lengths = np.linalg.norm(A, axis=0)
    A /= lengths
    inside, outside, jumps = A[:, truth - 1], np.delete(A, truth - 1, axis=1), lengths[truth - 1]
    inverse, signs = np.linalg.pinv(inside), np.ones(len(truth))
    for sd in _DEVIATIONS:
        noise = np.random.default_rng(seed).normal(0, sd, n)
        left_over = outside.T @ (noise - inside @ (inverse @ noise))
        leak = left_over + np.outer(penalties, outside.T @ inverse.T @ signs)
        shift = inverse @ noise - np.outer(penalties, inverse @ inverse.T @ signs)
        holds = (np.abs(leak).max(axis=1) < penalties) & (np.abs(shift).max(axis=1) < jumps.min())
        measures = {"conditions_hold": float(holds.any())}
        if holds.any():
            fits = [np.diff(fused_lasso(signal + noise, penalty)) for penalty in penalties[holds]]
            measures["recovered_if_they_hold"] = float(np.all(np.sign(fits) == np.diff(signal)))
        yield "normalised fused lasso", sd, measures


def _ones(*keys: tuple) -> dict:
    return dict.fromkeys(product(*keys), Published(1.0))


COVARIANCE_ERROR = Study(
    "covariance-error",
    "Davies (2017), section 1.6.2",
    "One sinusoid on two sensors, with deviations 2 and 1, in unit white noise. The variance of "
    "the sample covariance over 100 draws, divided by (s_i^2 + s_j^2 + 1 + [i = j]) / T. Our "
    "formula for the diagonal is (4 s_i^2 + 2) / T.",
    _covariance_error,
    ("entries",),
    200,
    "time points",
    _ones(_ENTRIES, _WINDOWS, ("variance_over_formula",)),
    {"diagonal": "On the diagonal the two cross terms are equal, not uncorrelated."},
)
NAIVE_RIDGE = Study(
    "naive-ridge",
    "Davies (2017), section 4.1",
    "One predictor, 100 rows, slope b = 2, noise variance 0.1 and error variance v = 0.4; 100 "
    "draws a repetition. The rows 'thesis' have the published formulas. Our formula for the "
    "variance is Z^2 (0.1 + reliability v b^2) / w'w.",
    _naive_ridge,
    ("formulas",),
    200,
    "ridge penalty",
    _ones(_FORMULAS, _RIDGES, ("mean_over_formula", "variance_over_formula")),
    {"thesis": "The variance in Davies (2017) leaves out the noise that measurement error adds."},
)
RECOVERY_THEOREM = Study(
    "recovery-theorem",
    "Owrang (2018), theorem 6.2.1",
    "A staircase 0, 1, 2 of 60 samples. At each of 200 penalties that meets conditions 6.12 and "
    "6.13, the solver must return exactly the true jumps, with their signs.",
    _theorem,
    ("staircase",),
    500,
    "noise deviation",
    _ones(("normalised fused lasso",), _DEVIATIONS, ("recovered_if_they_hold",)),
)
