"""The Monte Carlo studies of Davies (2017): tables 4, 5 and 7 to 20."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._types import Floats
from ..corrections.conditional_score import conditional_score
from ..corrections.simex import simex
from ..error_models import AdditiveError, MeasurementError, MultiplicativeError
from .designs import Trial, thesis_trial
from .fits import Tuned, standardise, tuned
from .published import published_figures
from .study import Row, Study

_CASES = ("ridge", "lasso", "elastic_net", "sqrt_lasso", "ped", "default")


def _additive(case: str, seed: int, correct: bool = True) -> Iterator[Row]:
    for level in (0, 0.1, 0.2, 0.4, 0.6):
        error = AdditiveError(level)
        trial = thesis_trial(seed, error)
        if case == "default":
            yield _default(trial, error, level)
            continue
        fit = tuned(case, trial.W, trial.y)
        naive = fit(trial.W, trial.y)
        yield _row(case, level, trial, naive)
        if not (level and correct) or case == "ridge":
            continue
        extrapolated = _simex(case, fit, trial, error, naive, seed, draws=100)
        yield _row(f"{case}, SIMEX", level, trial, _thresholded(extrapolated, 0.05, trial))
        yield from _corrected(case, trial, error, level)
        score = partial(conditional_score, trial.W, trial.y, error, fit_intercept=True)
        support = np.flatnonzero(naive)
        refit = score(support=support).coef if 0 < len(support) < len(trial.y) - 1 else naive
        yield _row(f"{case}, post-sparse score", level, trial, refit)
        if case == "ped":
            dense = score(penalty="ped", alpha=fit.settings["alpha"]).coef
            for constant in (0.75, 0.85, 1):
                name = f"ped, conditional score at C = {constant}"
                yield _row(name, level, trial, _thresholded(dense, constant, trial))


def _multiplicative(case: str, seed: int, correct: bool = True) -> Iterator[Row]:
    for level in (0, 0.01, 0.04, 0.16, 0.25):
        error = MultiplicativeError(level)
        trial = thesis_trial(seed, error)
        if case == "default":
            yield _default(trial, error, level)
            continue
        fit = tuned(case, trial.W, trial.y, "bic")
        naive = fit(trial.W, trial.y)
        yield _row(case, level, trial, naive)
        if level and correct:
            extrapolated = _simex(case, fit, trial, error, naive, seed, draws=50)
            kept = _thresholded(extrapolated, 0.0 if case == "ridge" else 0.2, trial)
            yield _row(f"{case}, SIMEX", level, trial, kept)
            yield from _corrected(case, trial, error, level)


def _row(method: str, level: float, trial: Trial, estimate: Floats) -> Row:
    measures = trial.measure(estimate)
    del measures["exact"]
    return method, level, measures


def _thresholded(coef: Floats, constant: float, trial: Trial) -> Floats:
    return coef * (np.abs(coef) >= constant * np.linalg.norm(coef) / np.sqrt(len(trial.y)))


def _simex(
    case: str,
    fit: Tuned,
    trial: Trial,
    error: MeasurementError,
    naive: Floats,
    seed: int,
    draws: int,
) -> Floats:
    refit = partial(fit, y=trial.y)
    if case == "ped":  # descend from the naive fit, and search no further
        start = fit(trial.W, trial.y, threshold=0) * standardise(trial.W)[1] / fit.y_scale
        refit = partial(refit, start=start, scan=False)
    return simex(refit, trial.W, error, naive=naive, n_draws=draws, seed=seed + 1).estimate


def _default(trial: Trial, error: MeasurementError, level: float) -> Row:
    from ..estimators import SparseRegression

    return _row("default", level, trial, SparseRegression(error).fit(trial.W, trial.y).coef_)


def _corrected(case: str, trial: Trial, error: MeasurementError, level: float) -> Iterator[Row]:
    from ..estimators import CorrectedElasticNet

    if case in ("lasso", "elastic_net"):
        model = CorrectedElasticNet(error, l1_ratio=1.0 if case == "lasso" else 0.5)
        yield _row(f"{case}, corrected", level, trial, model.fit(trial.W, trial.y).coef_)


def _least_squares(_: str, seed: int) -> Iterator[Row]:
    rng, n, variance, noise = np.random.default_rng(seed), 100, 0.3, 0.5
    coef = np.append(rng.uniform(-1, 1, 10), np.zeros(15))
    X = rng.standard_normal((n, len(coef)))
    y = X @ coef + rng.normal(0, np.sqrt(noise), n)
    designs = X + rng.normal(0, np.sqrt(variance), (500, *X.shape))
    ratio = AdditiveError(variance / noise)
    for method, estimates in {
        "least squares": [np.linalg.lstsq(W, y)[0] for W in designs],
        "conditional score": [conditional_score(W, y, ratio, known="ratio").coef for W in designs],
    }.items():
        errors = np.array(estimates) - coef
        sums = {"bias": np.abs(errors.mean(axis=0)).sum(), "variance": errors.var(axis=0).sum()}
        yield method, variance, sums | {"rmse": np.sqrt(np.mean(errors**2, axis=0)).sum()}


_DESIGN = (
    "100 rows and 500 standard normal columns, five coefficients from N(0, 4), noise of variance "
    "0.1. Ridge, lasso and elastic net are tuned as cv.glmnet does it (standardised data, ten "
    "folds, the least error); PED by BIC. 'default' is SparseRegression, which is ours. "
)
_CORRECTED = "Corrected rows are CorrectedElasticNet with its own cross-validation. "
_REASONS = {
    "*, corrected": "Davies (2017) thresholds and refits, with a threshold, penalties and "
    "optimiser that it does not state.",
    "*, post-sparse score": "Davies (2017) refits with a ridge penalty that it does not state; "
    "this refit has none, and is left out where the support has 99 columns or more.",
    "ped, conditional*": "The score often has no root with a positive noise variance, and the fit "
    "is then the corrected elastic net. Davies (2017) minimises the squared score instead.",
    "ped*": "Davies (2017) does not state PED's column scaling, BIC or optimiser. Our BIC "
    "considers at most 21 columns.",
}

ADDITIVE = Study(
    "additive",
    "Davies (2017), tables 4, 5, 8, 9, 12, 13 and 15 to 18",
    _DESIGN
    + _CORRECTED
    + "The square-root lasso has its pivotal penalty. SIMEX refits all columns 100 times "
    "at each of four levels, at the naive penalty, and thresholds with C = 0.05.",
    _additive,
    _CASES,
    250,
    "error variance",
    published_figures("additive"),
    _REASONS
    | {
        "sqrt_lasso*": "Davies (2017) does not state the constants of its penalty or the "
        "tolerance of its solver.",
        "*, SIMEX": "Davies (2017) states no threshold, but without one there are hundreds of "
        "false positives. Our draws are also paired, which lowers their noise.",
    },
)
MULTIPLICATIVE = Study(
    "multiplicative",
    "Davies (2017), tables 10, 11, 14, 19 and 20",
    _DESIGN
    + _CORRECTED
    + "The error is lognormal with mean one. The square-root lasso is tuned by BIC. SIMEX "
    "refits all columns 50 times at each of four levels, and thresholds with C = 0.2 (not ridge).",
    _multiplicative,
    _CASES,
    250,
    "variance of the log error",
    published_figures("multiplicative"),
    _REASONS
    | {
        "*, SIMEX": "Davies (2017) raises the error to the power zeta, which adds the wrong "
        "variance and mean; ours adds zeta times the log variance and keeps the mean.",
        "sqrt_lasso": "Davies (2017) does not state its BIC or its grid of penalties.",
    },
)
# The same data without the corrections, which take nine tenths of the time.
ADDITIVE_NAIVE = replace(
    ADDITIVE,
    name="additive-naive",
    source="Davies (2017), tables 4 and 5",
    about=_DESIGN + "The square-root lasso has its pivotal penalty.",
    trial=partial(_additive, correct=False),
)
MULTIPLICATIVE_NAIVE = replace(
    MULTIPLICATIVE,
    name="multiplicative-naive",
    source="Davies (2017), table 10 and the naive rows of table 14",
    about=_DESIGN + "The error is lognormal with mean one. The square-root lasso is tuned by BIC.",
    trial=partial(_multiplicative, correct=False),
)
CONDITIONAL_SCORE = Study(
    "conditional-score",
    "Davies (2017), table 7",
    "100 rows, 25 columns, ten coefficients uniform on (-1, 1), noise of variance 0.5, and a known "
    "ratio of error to noise variance. One repetition draws the coefficients, X and y, and then "
    "the error 500 times; figures are summed over the coefficients.",
    _least_squares,
    ("both",),
    20,
    "error variance",
    published_figures("conditional-score"),
    {"*": "Davies (2017) reports one draw of the coefficients, X and y, which it does not list."},
    comparable=False,
)
