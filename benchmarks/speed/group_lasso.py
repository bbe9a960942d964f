"""Group lasso

The lead field and smooth data are those of the lasso's benchmark, with the support shared over
time. Groups are single columns, which every peer solves, or the three orientations of a location,
which only MNE does. The penalty is a tenth of the largest useful one. We reach a relative duality
gap of 1e-8. A peer need only come within 1e-6 of our objective, at the loosest tolerance that does
so, and is handed the data reduced to its temporal rank. The ten-times row has no peer.
"""

import time
import warnings
from functools import partial

import numpy as np
import skglm
from celer.homotopy import mtl_path
from mne.inverse_sparse.mxne_optim import mixed_norm_solver

import steadfield as sf
from steadfield.meg.head import conductors, template
from steadfield.solvers import group_lasso, group_path
from steadfield.solvers.group.scales import fewer_targets

from ..harness import measure
from .lasso import lead_field, recording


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


def rows():
    peers = {"MNE": with_mne, "celer": with_celer, "skglm": with_skglm}
    fixed, free = lead_field(), free_lead_field(13)
    for times in 125, 1200:
        yield from cases(fixed, times, 1, peers)
        yield from cases(free, times, 3, {"MNE": with_mne})
    yield from cases(free_lead_field(6), 1200, 3, {})
