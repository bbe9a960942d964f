"""The five regressions of Davies (2017), tuned as there, then fitted at that penalty."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._types import Floats
from ..selection.tuned_solvers import tune_ped, tune_sqrt_lasso
from ..selection.tuning import cross_validate
from ..solvers import Design, elastic_net, elastic_net_path, ped, sqrt_lasso
from ..solvers.design import column_sizes
from ..solvers.l1.net import alpha_max
from ..solvers.results import Solution

L1_RATIOS = {"ridge": 0.0, "lasso": 1.0, "elastic_net": 0.5}


@dataclass(frozen=True)
class Tuned:
    """A solver and its settings. As in glmnet, it sees centred and standardised data."""

    solver: Callable[..., Solution]
    y_scale: float
    settings: dict[str, Any] = field(default_factory=dict)

    def __call__(self, W: Floats, y: Floats, **changes: Any) -> Floats:
        """Coefficients in the units of ``W`` and ``y``."""
        columns, scales = standardise(W)
        target = (y - y.mean(axis=0)) / self.y_scale
        return self.solver(columns, target, **self.settings | changes).coef * (
            self.y_scale / scales
        )


def standardise(W: Floats) -> tuple[Floats, Floats]:
    """Centred columns of mean square one, and the scale of each."""
    columns = W - W.mean(axis=0)
    scales = column_sizes(columns)
    columns /= scales
    return columns, scales


def tuned(method: str, W: Floats, y: Floats, rule: str | None = None) -> Tuned:
    """Choose the penalty for one target. Only the square-root lasso and PED take a ``rule``."""
    columns, scale = standardise(W)[0], float(y.std())
    target = (y - y.mean()) / scale
    if method in L1_RATIOS:
        ratio = L1_RATIOS[method]
        # glmnet's grid, which for ridge starts where a trace of l1 would give zero.
        grid = alpha_max(columns, target) / max(ratio, 1e-3) * np.geomspace(1, 0.01, 100)
        (choice,) = cross_validate(
            [lambda design, values, _: elastic_net_path(design, values, grid, ratio)],
            columns,
            target[:, None],
            cv=_interleaved_folds(len(W)),
            fit_intercept=True,
            prepare=Design,
        )
        return Tuned(elastic_net, scale, {"alpha": choice.alpha, "l1_ratio": ratio})
    if method == "sqrt_lasso" and rule is None:
        return Tuned(sqrt_lasso, scale)
    tune: Any = tune_ped if method == "ped" else tune_sqrt_lasso
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "bic chose")  # it overfits, as in Davies (2017)
        (choice,) = tune(columns, target, rule or "bic", fit_intercept=True, prune=False)
    if method == "ped":
        return Tuned(ped, scale, {"alpha": choice.alpha, "threshold": choice.threshold})
    return Tuned(sqrt_lasso, scale, {"alpha": choice.alpha})


def _interleaved_folds(n: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Ten folds. Neighbouring sensors are alike, so consecutive rows would not be a fair sample."""
    fold = np.arange(n) % 10
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(10)]
