"""The l1 solvers with a penalty chosen for each target. See `tune` for the shared arguments."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice, as_number
from .._types import Floats, Ints
from ..exceptions import InputError
from ..solvers.design import Design
from ..solvers.euclidean.regression import ScaledColumns, ped
from ..solvers.l1.lars import lars_path
from ..solvers.l1.net import elastic_net, elastic_net_path
from ..solvers.penalty import as_weights
from ..solvers.results import Path, Solution
from .choice import Tuning
from .criteria import CRITERIA
from .pruning import largest_support
from .tuning import RULES, cross_validate, select, warn_if_capped

THRESHOLDS = (0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.2)
_ALPHA = "alpha, if not a number,"


def unit_free_l1_ratio(X: Floats, y: Floats, l1_ratio: float) -> Floats:
    """Return each target's ``l1_ratio`` that acts as this one does on data of unit mean square.

    The two terms of the elastic net have different units, so their raw ratio has units too.
    """
    l1_ratio = as_number(l1_ratio, "l1_ratio", high=1.0)
    y_size = np.sqrt(np.mean(y.reshape(len(y), -1) ** 2, axis=0))
    X_size = np.linalg.norm(X) / np.sqrt(X.size)
    l1 = l1_ratio * np.where(y_size > 0, y_size, 1.0)
    return l1 / (l1 + (1 - l1_ratio) * (X_size or 1.0))


def tune_elastic_net(
    X: Floats,
    y: Floats,
    rule: str = "cv",
    l1_ratio: float = 1.0,
    *,
    weights: ArrayLike | None = None,
    positive: bool = False,
    cv: Any = None,
    fit_intercept: bool = False,
    prune: bool = True,
) -> list[Tuning]:
    """Tune `elastic_net` for each target, at its `unit_free_l1_ratio`."""
    rule, design = as_choice(rule, _ALPHA, RULES), Design(X)
    X, Y = design.X, design.targets(y)[0].T
    weights, ratios = as_weights(weights, design.n_features), unit_free_l1_ratio(X, Y, l1_ratio)
    options: dict[str, Any] = {"weights": weights, "positive": positive}
    if rule == "cv":
        fits = [partial(elastic_net_path, l1_ratio=ratio, **options) for ratio in ratios]
        return cross_validate(fits, X, Y, cv=cv, fit_intercept=fit_intercept, prepare=Design)
    if l1_ratio == 0:
        raise InputError(f"Ridge regression selects no features for {rule} to score; use 'cv'.")

    tunings = []
    options["max_active"] = _limit(X, fit_intercept, weights)
    for target, ratio in zip(Y.T, ratios, strict=True):
        if l1_ratio == 1:
            path = lars_path(design, target, **options)
        else:
            path = elastic_net_path(design, target, 200, ratio, eps=1e-6, **options)
        solver = partial(elastic_net, l1_ratio=ratio, positive=positive, warn=False)
        refit = partial(_refit, solver, X, target, weights) if prune and weights.all() else None
        tunings.append(
            select(
                path, X, target, rule, fit_intercept=fit_intercept, refit=refit, positive=positive
            )
        )
    warn_if_capped(tunings, X, fit_intercept)
    return tunings


def tune_sqrt_lasso(
    X: Floats,
    y: Floats,
    rule: str = "ebic_r",
    *,
    weights: ArrayLike | None = None,
    positive: bool = False,
    cv: Any = None,
    fit_intercept: bool = False,
    prune: bool = True,
) -> list[Tuning]:
    """Tune `sqrt_lasso` for each target.

    It has the lasso's path, with each penalty divided by the size of the residual.
    """
    design = Design(X)
    X, Y = design.X, design.targets(y)[0].T
    tunings = tune_elastic_net(
        X,
        Y,
        rule,
        weights=weights,
        positive=positive,
        cv=cv,
        fit_intercept=fit_intercept,
        prune=prune,
    )
    return [
        _with_root_penalties(tuning, X, target) for tuning, target in zip(tunings, Y.T, strict=True)
    ]


def tune_ped(
    X: Floats,
    y: Floats,
    rule: str = "ebic_r",
    *,
    threshold: float | None = None,
    weights: ArrayLike | None = None,
    cv: Any = None,
    fit_intercept: bool = False,
    prune: bool = True,
) -> list[Tuning]:
    """Tune `ped` for each target, and its threshold among `THRESHOLDS` unless one is given.

    The rule ``"xi"`` maximises the sparsity ``sqrt(|b|_2 / |b|_1)`` of the thresholded fit.
    """
    rule, columns = as_choice(rule, _ALPHA, (*RULES, "xi")), ScaledColumns(Design(X), weights)
    X, Y = columns.design.X, columns.design.targets(y)[0].T
    thresholds = THRESHOLDS if threshold is None else (as_number(threshold, "threshold"),)

    def fit_path(columns: ScaledColumns, target: Floats, alphas: Floats | None) -> Path:
        distinct = None if alphas is None else alphas[:: len(thresholds)]
        return columns.path(target, distinct, thresholds, refit=rule == "cv")

    def score(target: Floats) -> Tuning:
        path = fit_path(columns, target, None)
        if rule == "xi":
            return _sparsest(path, columns.scales)
        solver = partial(ped, warn=False)
        refit = partial(_refit, solver, X, target, columns.scales) if prune else None
        return select(path, X, target, rule, fit_intercept=fit_intercept, refit=refit)

    if rule == "cv":
        tunings = cross_validate(
            [fit_path] * Y.shape[1], X, Y, cv=cv, fit_intercept=fit_intercept,
            prepare=lambda X: ScaledColumns(Design(X), weights),
        )  # fmt: skip
    else:
        tunings = [score(target) for target in Y.T]
    for index, (tuning, target) in enumerate(zip(tunings, Y.T, strict=True)):
        best, place = divmod(tuning.best, len(thresholds))
        rows, solution = slice(place, None, len(thresholds)), tuning.solution
        if not tuning.pruned and solution.coef.any():  # the path is solved only roughly
            solution = columns.fit(target, tuning.alpha, thresholds[place], warn=False)
        tunings[index] = replace(
            tuning.along(rows), best=best, solution=solution, threshold=thresholds[place]
        )
    if rule in CRITERIA:
        warn_if_capped(tunings, X, fit_intercept)
    return tunings


def _limit(X: Floats, fit_intercept: bool, weights: Floats) -> int:
    return max(largest_support(len(X) - fit_intercept, X.shape[1]), int(np.sum(weights == 0)))


def _refit(
    solver: Callable[..., Solution],
    X: Floats,
    y: Floats,
    weights: Floats,
    support: Ints,
    alpha: float,
) -> Solution:
    solution, coef = solver(X[:, support], y, alpha, weights=weights[support]), np.zeros(X.shape[1])
    coef[support] = solution.coef
    return replace(solution, coef=coef)


def _with_root_penalties(tuning: Tuning, X: Floats, y: Floats) -> Tuning:
    path = tuning.narrow_path
    noise = np.sqrt(np.mean((y - path.coef @ X[:, tuning.features].T) ** 2, axis=1))
    alphas = np.divide(path.alphas, noise, out=np.zeros(len(noise)), where=noise > 0)
    return replace(tuning, narrow_path=replace(path, alphas=alphas))


def _sparsest(path: Path, scales: Floats) -> Tuning:
    scaled = np.abs(path.coef) * scales
    l1 = scaled.sum(axis=1)
    sparsity = np.sqrt(np.linalg.norm(scaled, axis=1) / np.where(l1 > 0, l1, 1.0)).round(9)
    # Of equally sparse fits the last shrinks least.
    return Tuning.of("xi", path, -sparsity, len(path) - 1 - int(sparsity[::-1].argmax()))
