"""The group lasso. docs/figures/solvers.md has the method."""

import time
import warnings
from functools import partial

import numpy as np
import skglm
from celer.homotopy import mtl_path
from mne.inverse_sparse.mxne_optim import mixed_norm_solver
from sklearn.model_selection import KFold

import steadfield as sf
from steadfield.meg.head import conductors, template
from steadfield.solvers import group_lasso, group_path
from steadfield.solvers.group.scales import fewer_targets

from .. import adelie_peer
from ..harness import DATA, measure
from .lasso import lead_field, quickest, recording, riboflavin


def free_lead_field(spacing_mm):
    info, bem, trans = (
        template.sensor_info("ctf275"),
        template.template_bem(),
        template.template_trans(),
    )
    gain = conductors.volume_forward(info, bem, trans, spacing_mm)["sol"]["data"].astype(float)
    blocks = gain.reshape(len(gain), -1, 3)
    return (blocks / np.linalg.norm(blocks, axis=(0, 2), keepdims=True)).reshape(gain.shape)


def objective(X, Y, coef, alpha, size):
    norms = np.linalg.norm(coef.T.reshape(X.shape[1] // size, -1), axis=1)
    return np.sum((Y - X @ coef.T) ** 2) / (2 * len(X)) + alpha * norms.sum()


def with_mne(X, Y, alpha, size, tol):
    options = {"tol": tol * np.sum(Y**2), "debias": False, "n_orient": size, "verbose": "error"}
    moments, active, _ = mixed_norm_solver(Y, X, alpha * len(X), active_set_size=10, **options)
    coef = np.zeros((Y.shape[1], X.shape[1]))
    coef[:, active] = moments.T
    return coef


def with_celer(X, Y, alpha, size, tol):
    return mtl_path(X, Y, alphas=np.array([alpha]), tol=tol, max_iter=1000)[1][..., 0]


def with_skglm(X, Y, alpha, size, tol):
    return skglm.MultiTaskLasso(alpha, tol=tol, fit_intercept=False, max_iter=1000).fit(X, Y).coef_


def peer_seconds(solve, X, Y, alpha, size, best):
    X, Y = np.asfortranarray(X), np.asfortranarray(fewer_targets(Y))
    solve(X[:, :30], Y, alpha, size, 1e-2)  # skglm compiles
    for tol in 10.0 ** -np.arange(2, 12):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            coef = solve(X, Y, alpha, size, tol)
        seconds = time.perf_counter() - start
        if objective(X, Y, coef, alpha, size) <= best * (1 + 1e-6):
            return seconds
    return np.inf


def cases(X, times, size, peers):
    Y = recording(X, 1200, "smooth")[:, :times]
    alpha = 0.1 * np.linalg.norm((X.T @ Y).reshape(-1, size * times), axis=1).max() / len(X)
    solution = group_lasso(X, Y, alpha, groups=size)
    assert solution.gap <= 1e-8
    best = objective(X, Y, solution.coef, alpha, size)
    timed = {name: peer_seconds(solve, X, Y, alpha, size, best) for name, solve in peers.items()}
    calls = {
        "function": partial(group_lasso, X, Y, alpha, groups=size),
        "estimator": partial(sf.GroupLasso(alpha, groups=size, fit_intercept=False).fit, X, Y),
    }
    shape = f"{len(X)} x {X.shape[1]} x {times}"
    yield from measure(f"groups of {size}", shape, calls, timed)
    if not peers:
        path = partial(group_path, X, Y[:, ::100], 20, groups=size, eps=0.1)
        yield from measure(
            "path of 20 penalties", f"{len(X)} x {X.shape[1]} x 12", {"function": path}
        )


def grouped(n, p, kind):
    """Ten true groups of five, which explain three quarters of the variance."""
    rng = np.random.default_rng(1000)
    X = rng.normal(size=(n, p))
    if kind == "all 0.5":
        X = (X + rng.normal(size=(n, 1))) / np.sqrt(2)
    for j in range(1, p if kind == "AR(0.5)" else 0):
        X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    coef = np.zeros((p // 5, 5))
    coef[rng.choice(p // 5, 10, replace=False)] = rng.normal(size=(10, 5))
    signal = X @ coef.ravel()
    y = signal + rng.normal(0, signal.std() / np.sqrt(3), n)
    return X - X.mean(axis=0), y - y.mean()


def with_adelie(X, y, alphas, excess=1e-6):
    best = adelie_peer.objective(X, y, group_path(X, y, alphas, groups=5).coef, alphas, size=5)
    return adelie_peer.seconds(X, y, alphas, best * (1 + excess), size=5)


def with_skglm_groups(X, y, alpha):
    X, best = (
        np.asfortranarray(X),
        objective(X, y, group_lasso(X, y, alpha, groups=5).coef, alpha, 5),
    )
    for tol in alpha * 10.0 ** -np.arange(1, 9):
        model = skglm.GroupLasso(5, alpha, tol=tol, fit_intercept=False)
        if objective(X, y, model.fit(X, y).coef_, alpha, 5) <= best * (1 + 1e-6):
            return quickest(partial(model.fit, X, y))
    return np.inf


def one_target(size, X, y, everything=False):
    call = partial(group_path, X, y, groups=5, eps=1e-2 if X.shape[1] > len(X) else 1e-4)
    path = call()
    assert path.converged.all()
    peers = {"adelie": with_adelie(X, y, path.alphas)}
    yield from measure("groups of 5, path of 50", size, {"function": call}, peers)
    if not everything:
        return
    peers = {"adelie": with_adelie(X, y, path.alphas, 1e-3)}
    yield from measure("the path to 1e-3", size, {"function": partial(call, tol=1e-3)}, peers)
    alpha = path.alphas[0] / 10
    peers = {
        "adelie": with_adelie(X, y, np.array([alpha])),
        "skglm": with_skglm_groups(X, y, alpha),
    }
    calls = {"function": partial(group_lasso, X, y, alpha, groups=5)}
    yield from measure("groups of 5, one penalty", size, calls, peers)


def cross_validated(size, X, y):
    model = sf.GroupLasso(groups=5, cv=5).fit(X, y)
    seconds = with_adelie(X, y, np.array([model.alpha_]))
    for train, _ in KFold(5).split(X):
        fold = X[train] - X[train].mean(axis=0), y[train] - y[train].mean()
        seconds += with_adelie(*fold, model.tuning_.alphas)
    calls = {"estimator": partial(model.fit, X, y)}
    yield from measure("groups of 5, cross-validated", size, calls, {"adelie": seconds})
    yield from measure("`GroupLasso()`", size, {"estimator": partial(sf.GroupLasso().fit, X, y)})


def rows():
    warnings.simplefilter("ignore")
    for n, p in (100, 500), (1000, 5000), (500, 50_000), (2000, 500), (10_000, 1000):
        for kind in "AR(0.5)", "all 0.5":
            yield from one_target(f"{n} x {p}, {kind}", *grouped(n, p, kind), p == 5000)
    if DATA.is_dir():
        X, y = riboflavin()
        yield from one_target("riboflavin, 71 x 4085", X[:, :4085].copy(), y)
    yield from cross_validated("2000 x 500, AR(0.5)", *grouped(2000, 500, "AR(0.5)"))
    peers = {"MNE": with_mne, "celer": with_celer, "skglm": with_skglm}
    fixed, free = lead_field(), free_lead_field(13)
    for times in 125, 1200:
        yield from cases(fixed, times, 1, peers)
        yield from cases(free, times, 3, {"MNE": with_mne})
    yield from cases(free_lead_field(6), 1200, 3, {})
