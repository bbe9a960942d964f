"""The experiments of Owrang (2018), whose curves are not published as numbers."""

from collections.abc import Iterator

import numpy as np

from ..changepoints import find_changepoints, fused_lasso_path
from ..covariance_matching import com_lasso
from ..selection.pruning import Candidates, refit_columns
from ..solvers import lars_path
from .designs import Trial, selection_trial
from .signal_designs import snapshot_trial, steps
from .study import Row, Study

_CRITERIA = {"BIC": "bic", "RIC": "ric", "FIC": "fic", "EBIC": "ebic", "EFIC": "efic_raw"}
_SHAPES = {"staircase": (0, 1, 2), "alternating": (0, 1, 0)}


def _candidates(trial: Trial, prune: bool) -> Candidates:
    path = lars_path(trial.X, trial.y, max_active=min(20, len(trial.y) // 2))
    return refit_columns(trial.X, trial.y, path.supports, prune=prune)


def _recovery(trial: Trial, level: float) -> Iterator[Row]:
    plain = _candidates(trial, prune=False)
    rules = [(name, criterion, plain) for name, criterion in _CRITERIA.items()]
    rules += [("EBIC_R", "ebic_r", plain), ("EBIC_R, pruned", "ebic_r", _candidates(trial, True))]
    for name, criterion, candidates in rules:
        chosen = candidates.support(candidates.best(candidates.scores(criterion, *trial.X.shape)))
        yield name, level, {"exact_recovery": np.array_equal(chosen, trial.support)}


def _by_rows(_: str, seed: int) -> Iterator[Row]:
    for rows in (30, 40, 60, 80, 100, 150, 200):
        yield from _recovery(selection_trial(seed, rows), rows)


def _by_noise(_: str, seed: int) -> Iterator[Row]:
    for variance in (10, 3.16, 1, 0.316, 0.1, 1e-2, 1e-4, 1e-6):
        trial = selection_trial(seed, 200, noise_variance=variance, correlation=0.25)
        yield from _recovery(trial, variance)


def _along_path(_: str, seed: int) -> Iterator[Row]:
    trial = selection_trial(seed, 100, noise_variance=0.1)
    candidates = _candidates(trial, prune=False)
    for name in ("BIC", "EFIC"):
        scores = candidates.scores(_CRITERIA[name], *trial.X.shape)
        for size in np.unique(candidates.size[candidates.size <= 15]):
            yield (
                name,
                size,
                {"above_the_least": scores[candidates.size == size].min() - scores.min()},
            )


def _snapshots(case: str, seed: int) -> Iterator[Row]:
    for sensors in (15, 18, 20, 25, 30):
        A, Y, support = snapshot_trial(seed, sensors, is_complex=case == "complex")
        fit = com_lasso(A, Y)
        measures = {"exact_recovery": float(np.array_equal(fit.support, support))}
        if measures["exact_recovery"]:
            measures |= {"power_over_truth": fit.power.mean(), "misfit": fit.misfit}
        yield case, sensors, measures


def _steps(case: str, seed: int) -> Iterator[Row]:
    signal, truth = steps(_SHAPES[case], 300)
    noise = np.random.default_rng(seed).standard_normal(len(signal))
    for sd in (0.001, 0.05, 0.1, 0.2, 0.5):
        y = signal + sd * noise
        for name, found in {
            "plain path": fused_lasso_path(y, normalised=False, max_changes=2).indices,
            "normalised path": fused_lasso_path(y, max_changes=2).indices,
            "find_changepoints": find_changepoints(y).indices,
        }.items():
            yield f"{case}, {name}", sd, {"exact_recovery": set(found) == set(truth)}


_SELECTION = (
    "Five coefficients of +-1 among ceil(m^1.3) Gaussian columns of mean square one, for m rows. "
    "Criteria score refits along the lasso path, up to min(20, m/2) variables. EFIC is in raw "
    "units, as published; EBIC_R is Gohain and Jansson's, and pruning is ours. "
)
SELECTION_ROWS = Study(
    "selection-rows",
    "Owrang (2018), figure 3.5",
    _SELECTION + "The noise variance is 10^-0.3.",
    _by_rows,
    ("criteria",),
    500,
    "rows",
)
SELECTION_NOISE = Study(
    "selection-noise",
    "Owrang (2018), figure 4.6",
    _SELECTION + "There are 200 rows, and every pair of columns has correlation 0.25.",
    _by_noise,
    ("criteria",),
    400,
    "noise variance",
)
SELECTION_PATH = Study(
    "selection-path",
    "Owrang (2018), figure 3.4",
    _SELECTION + "There are 100 rows and the noise variance is 0.1.",
    _along_path,
    ("criteria",),
    100,
    "variables",
)
COM_LASSO = Study(
    "com-lasso",
    "Owrang (2018), figure 5.1",
    "20 sources among ceil((m^2 - 1)^1.2) Gaussian columns, for m sensors; 4 m ln m snapshots; "
    "white noise of variance 10. Each source has power 1, which is our choice. Power and "
    "misfit are from the repetitions with exact recovery.",
    _snapshots,
    ("complex", "real"),
    500,
    "sensors",
)
FUSED_LASSO = Study(
    "fused-lasso",
    "Owrang (2018), figure 6.1",
    "Levels 0, 1, 2 (staircase) or 0, 1, 0 (alternating), each held for 100 samples. A path "
    "recovers them if some penalty gives exactly the two true change points.",
    _steps,
    tuple(_SHAPES),
    1000,
    "noise deviation",
)
