"""Choice of the penalty on any path, by cross-validation or by an information criterion."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import as_choice
from .._types import Floats, Ints
from ..exceptions import InputError, SteadfieldWarning
from ..solvers.results import Path, Solution
from .choice import Tuning
from .criteria import CRITERIA
from .folds import make_folds, squared_error
from .pruning import largest_support, refit_columns

RULES = ("cv", *CRITERIA)

FitPath = Callable[[Any, Floats, Floats | None], Path]
HeldOutLoss = Callable[[Floats, Floats, Path, Ints], Floats]


def tune(
    fit_path: FitPath,
    X: Floats,
    y: Floats,
    rule: str = "cv",
    *,
    cv: Any = None,
    fit_intercept: bool = False,
    loss: HeldOutLoss | None = None,
    prune: bool = True,
) -> Tuning:
    """Choose one penalty for all of ``y``.

    Parameters
    ----------
    fit_path : callable
        ``fit_path(X, y, alphas)`` returns a `Path`, at penalties of its own if ``alphas`` is None.
        It may end early; only penalties that every fold reached are then considered.
    X : ndarray of shape (samples, features)
    y : ndarray of shape (samples,) or (samples, targets)
    rule : str
        ``"cv"`` or a name that `information_criterion` takes.
    cv : int, scikit-learn splitter or list of (train, test), optional
        A number gives consecutive folds, as in scikit-learn. The default is five folds that do
        not depend on the order of the rows.
    fit_intercept : bool
        Whether ``X`` and ``y`` were centred. Each fold is then centred again.
    loss : callable, optional
        ``loss(X_test, y_test, path, test_rows)`` gives the mean held-out loss at each penalty.
    prune : bool
        Let a criterion also score subsets of the largest support (for one target only).

    Returns
    -------
    Tuning
        The path, its scores, and the chosen ``alpha`` and ``solution``.

    References
    ----------
    Owrang and Jansson (2018), for scoring the supports of a path. Gohain and Jansson (2022), for
    EBIC_R. The pruning is ours.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.selection import tune
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> from steadfield.solvers import elastic_net_path
    >>> tuning = tune(elastic_net_path, X, y, "ebic_r")
    >>> np.flatnonzero(tuning.solution.coef).tolist()
    [3, 4]
    """
    rule = as_choice(rule, "alpha, if not a number,", RULES)
    if rule == "cv":
        return cross_validate(
            [fit_path], X, y[..., None], cv=cv, fit_intercept=fit_intercept, loss=loss
        )[0]

    def refit(support: Ints, alpha: float) -> Solution:
        masked = np.zeros_like(X)
        masked[:, support] = X[:, support]
        return fit_path(masked, y, np.array([alpha]))[0]

    path = fit_path(X, y, None)
    tuning = select(path, X, y, rule, fit_intercept=fit_intercept, refit=refit if prune else None)
    warn_if_capped([tuning], X, fit_intercept)
    return tuning


def cross_validate(
    fit_paths: Sequence[FitPath],
    X: Floats,
    y: Floats,
    *,
    cv: Any = None,
    fit_intercept: bool = False,
    loss: HeldOutLoss | None = None,
    prepare: Callable[[Floats], Any] = np.asarray,
) -> list[Tuning]:
    """Choose a penalty for each ``y[..., i]``, on the path of ``fit_paths[i]``, by held-out loss.

    A path gets ``prepare(X)``, made once for all targets. See `tune` for the rest.
    """
    design, tunings = prepare(X), []
    for target, fit_path in enumerate(fit_paths):
        path = _not_empty(fit_path(design, y[..., target], None))
        tunings.append(Tuning.of("cv", path, np.zeros(len(path)), 0))
    del design
    totals, n_folds = [np.zeros(len(tuning.alphas)) for tuning in tunings], 0
    for fold in make_folds(X, y, cv, fit_intercept):
        design, n_folds = prepare(fold.X_train), n_folds + 1
        for target, (fit_path, total) in enumerate(zip(fit_paths, totals, strict=True)):
            path = fit_path(design, fold.y_train[..., target], tunings[target].alphas)
            total[len(path) :] = np.inf
            if len(path):
                y_test = fold.y_test[..., target]
                total[: len(path)] += (loss or squared_error)(
                    fold.X_test, y_test, path, fold.test_rows
                )
        del design, fold  # before the next copy of X is made
    return [
        Tuning.of("cv", tuning.path, total / n_folds, _first_minimum(total))
        for tuning, total in zip(tunings, totals, strict=True)
    ]


def select(
    path: Path,
    X: Floats,
    y: Floats,
    criterion: str,
    *,
    fit_intercept: bool = False,
    refit: Callable[[Ints, float], Solution] | None = None,
    positive: bool = False,
) -> Tuning:
    """Score the least-squares refit of each support on ``path``, and choose the best.

    Of the penalties that share that support, the smallest is taken, since it shrinks least.
    Supports too large for a criterion to judge are passed over.

    Parameters
    ----------
    refit : callable, optional
        ``refit(features, alpha)`` solves on those features alone. Given this, subsets of the
        largest support are candidates too.
    positive : bool
        Pass over refits that have a negative coefficient.
    """
    n, p = max(len(X) - fit_intercept, 1), X.shape[1]
    nonzero = _not_empty(path).coef != 0
    if y.ndim == 2:
        return _select_shared(path, X, y, criterion, n)
    sizes = nonzero.sum(axis=1)
    rows = np.flatnonzero(sizes <= max(largest_support(n, p), sizes.min()))
    rows = rows[np.argsort(sizes[rows], kind="stable")]
    candidates = refit_columns(X, y, nonzero[rows], prune=refit is not None, positive=positive)
    all_scores = candidates.scores(criterion, n, p)
    scores = np.full(len(path), np.inf)
    scores[rows] = all_scores[: len(rows)]
    tuning = Tuning.of(criterion, path, scores, _last_with_best_support(nonzero, scores))
    winner = candidates.best(all_scores)
    support = candidates.support(winner)
    if refit is None or not _is_lower(all_scores[winner], tuning.score):
        return tuning
    solution, last = Solution(np.zeros(p), 0.0, True), int(rows.max())
    if support.size:
        solution = refit(support, path.alphas[last])
    return replace(
        tuning, best=last, solution=solution, score=float(all_scores[winner]), pruned=True
    )


def warn_if_capped(tunings: Sequence[Tuning], X: Floats, fit_intercept: bool) -> None:
    """Warn once if a criterion chose nearly the largest support that it was allowed to."""
    limit = largest_support(len(X) - fit_intercept, X.shape[1])
    capped = sum(
        np.atleast_2d(t.solution.coef != 0).sum(axis=1).max() >= 0.8 * limit for t in tunings
    )
    if capped and 0 < limit < X.shape[1]:
        warnings.warn(
            f"{tunings[0].rule} chose close to {limit} features, the most that it can judge from "
            f"{len(X)} samples, in {capped} of {len(tunings)} fits. Use 'ebic_r' if it overfits, "
            "or 'cv' if so many features matter.",
            SteadfieldWarning,
            stacklevel=3,
        )


def _select_shared(path: Path, X: Floats, y: Floats, criterion: str, n: int) -> Tuning:
    """Sum the criterion over targets. A support that they share is searched for only once."""
    nonzero, p = path.coef != 0, X.shape[1]
    sizes = nonzero.sum(axis=2).max(axis=1)
    rows = np.flatnonzero(sizes <= max(largest_support(n, p), sizes.min()))
    live = np.flatnonzero(y.any(axis=0))
    shared = (nonzero[:, live] == path.supports[:, None]).all()
    scores = np.full(len(path), np.inf)
    scores[rows] = 0.0
    for target in live:
        candidates = refit_columns(X, y[:, target], nonzero[rows, target], prune=False)
        scores[rows] += candidates.scores(criterion, n, p, 1 / len(live) if shared else 1.0)[
            : len(rows)
        ]
    return Tuning.of(criterion, path, scores, _last_with_best_support(path.supports, scores))


def _not_empty(path: Path) -> Path:
    if not len(path):
        raise InputError(f"No penalty gives a solution to choose from. {path.stop}")
    return path


def _is_lower(score: Any, other: float) -> Any:
    """Rounding error must not decide a choice, or units would."""
    return score < other - 1e-9 * abs(other) if np.isfinite(other) else score < other


def _first_minimum(scores: Floats) -> int:
    lowest = scores.min()
    return int(np.argmax(scores <= lowest + 1e-9 * abs(lowest)))


def _last_with_best_support(supports: np.ndarray, scores: Floats) -> int:
    first = _first_minimum(scores)
    if not supports[first].any():
        return first
    return int(np.flatnonzero((supports == supports[first]).all(axis=1))[-1])
