"""Tuning, the square-root lasso and PED. docs/figures/solvers.md has the method."""

import warnings
from functools import partial

import abess
import celer
import numpy as np
import skglm
from skglm.experimental import SqrtLasso
from sklearn import linear_model
from sklearn.model_selection import KFold

import steadfield as sf
from steadfield.solvers import elastic_net_path, ped, sqrt_lasso
from steadfield.solvers.euclidean.regression import ped_alpha_max

from ..harness import DATA, measure
from .lasso import (
    lead_field,
    loosest_tolerance,
    quickest,
    recording,
    regression,
    riboflavin,
    with_adelie,
)


def celer_path(X, y, alphas):
    return celer.celer_path(X, y, "lasso", alphas=alphas, tol=1e-4)[1]


def skglm_path(X, y, alphas):
    return skglm.Lasso(fit_intercept=False).path(X, y, alphas)[1]


def by_paths(path, X, y, alphas):
    """Cross-validate a peer through its warm-started paths, its quickest way."""
    losses = 0
    for train, test in KFold(5).split(X):
        X_mean, y_mean = X[train].mean(axis=0), y[train].mean()
        coef = path(np.asfortranarray(X[train] - X_mean), y[train] - y_mean, alphas)
        losses += np.mean(((X[test] - X_mean) @ coef + (y_mean - y[test])[:, None]) ** 2, axis=0)
    return path(np.asfortranarray(X - X.mean(axis=0)), y - y.mean(), alphas[[np.argmin(losses)]])


def adelie_folds(X, y, alphas):
    """Its time for the folds' paths alone."""
    seconds = 0
    for train, _ in KFold(5).split(X):
        fold = X[train] - X[train].mean(axis=0), y[train] - y[train].mean()
        seconds += with_adelie(*fold, elastic_net_path(*fold, alphas).coef, alphas)
    return seconds


def best_subsets(X, y):
    """abess chooses one support by EBIC, over every size or by golden section."""
    models = {
        "abess": abess.LinearRegression(),
        "abess, golden section": abess.LinearRegression("gs"),
    }
    return {name: partial(model.fit, X, y) for name, model in models.items()}


def cross_validation(size, X, y, with_slow_peers=True):
    ours = sf.Lasso("cv", cv=5)
    alphas = ours.fit(X, y).tuning_.alphas
    peers = {"scikit-learn": partial(linear_model.LassoCV(alphas=alphas, cv=5).fit, X, y)}
    if with_slow_peers:
        by_paths(skglm_path, X, y, alphas[:3])  # compiles
        peers["scikit-learn LARS"] = partial(linear_model.LassoLarsCV(cv=5).fit, X, y)
        peers["celer"] = partial(by_paths, celer_path, X, y, alphas)
        peers["skglm"] = partial(by_paths, skglm_path, X, y, alphas)
    seconds = {name: quickest(peer, 0.5) for name, peer in peers.items()}
    seconds["adelie"] = adelie_folds(X, y, alphas)
    yield from measure(
        "lasso, cross-validated", size, {"estimator": partial(ours.fit, X, y)}, seconds
    )
    calls = {"estimator": partial(sf.Lasso("ebic_r").fit, X, y)}
    yield from measure("lasso, EBIC_R", size, calls, best_subsets(X, y))


def square_root(size, X, y):
    n = len(y)
    alpha = sf.SqrtLasso().fit(X, y).alpha_
    by_columns = np.asfortranarray(X)

    def objective(coef):
        return (
            np.linalg.norm(y - X @ coef) + n**0.5 * alpha * np.abs(coef).sum()
        ) / np.linalg.norm(y)

    def peer(tol):
        return (
            SqrtLasso(alpha * n**0.5, tol=1e4 * tol, fit_intercept=False).fit(by_columns, y).coef_
        )

    best = objective(sqrt_lasso(X, y, alpha).coef)
    tol = loosest_tolerance("skglm", lambda tol: objective(peer(tol)) - best)
    calls = {
        "function": partial(sqrt_lasso, X, y, alpha),
        "estimator": partial(sf.SqrtLasso(alpha, fit_intercept=False).fit, X, y),
    }
    yield from measure("square-root lasso", size, calls, {"skglm": partial(peer, tol)})


def euclidean(size, X, y, fraction):
    alpha = fraction * ped_alpha_max(X, y)
    yield from measure(
        f"PED at {fraction} of the largest penalty", size, {"function": partial(ped, X, y, alpha)}
    )
    yield from measure("PED, EBIC_R", size, {"estimator": partial(sf.PED().fit, X, y)})


def rows():
    warnings.simplefilter("ignore")  # peers warn at their default limits
    usual = regression(100, 500)
    yield from cross_validation("100 x 500", *usual)
    if DATA.is_dir():
        yield from cross_validation("riboflavin, 71 x 4088", *riboflavin())
    yield from cross_validation("1000 x 5000", *regression(1000, 5000), with_slow_peers=False)
    yield from square_root("100 x 500", *usual)
    yield from square_root("1000 x 5000", *regression(1000, 5000))
    yield from euclidean("100 x 500", *usual, 0.8)

    X = lead_field()
    Y, size = recording(X, 125, "smooth"), f"{len(X)} x {X.shape[1]} x 125"
    for rule in "pivotal", "ebic_r":
        calls = {"estimator": partial(sf.SqrtLasso(rule).fit, X, Y)}
        yield from measure(f"square-root lasso, {rule}", size, calls)
    yield from euclidean(size, X, Y, 0.5)
