"""Checks of the arguments that the l1 solvers share."""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats, as_number
from .._types import Floats
from ..exceptions import InputError


def per_target(values: ArrayLike, name: str, n_targets: int, high: float = np.inf) -> Floats:
    """Return a number in ``[0, high]`` for each target."""
    if np.ndim(values) == 0:
        return np.full(n_targets, as_number(np.asarray(values).item(), name, high=high))
    array = as_floats(values, name, 1)
    if len(array) != n_targets:
        raise InputError(f"{name} has {len(array)} values; pass one, or {n_targets}: one a target.")
    for extreme in array.min(), array.max():
        as_number(float(extreme), name, high=high)
    return array


def as_weights(weights: ArrayLike | None, n_features: int) -> Floats:
    """Return a penalty weight for each feature."""
    if weights is None:
        return np.ones(n_features)
    array = as_floats(weights, "weights", 1)
    if len(array) != n_features or array.min() < 0:
        raise InputError(f"weights must be {n_features} numbers of at least 0, one a feature.")
    return array


def as_start(start: ArrayLike, n_targets: int, n_features: int, positive: bool) -> Floats:
    """Return feasible starting coefficients that may be overwritten, with a row for each target."""
    coef = np.atleast_2d(as_floats(start, "start", (1, 2)))
    if coef.shape != (n_targets, n_features):
        raise InputError(
            f"start has shape {np.shape(start)}; pass {n_features} coefficients "
            f"for each of the {n_targets} targets."
        )
    return np.maximum(coef, 0.0) if positive else coef.copy()


def as_alphas(alphas: ArrayLike) -> Floats:
    """Return penalties in decreasing order."""
    array = as_floats(alphas, "alphas", 1)
    as_number(float(array.min()), "alphas")
    return np.sort(array)[::-1].copy()


def alpha_grid(largest: float, count: int, eps: float) -> Floats:
    """Return penalties evenly spaced in logarithm, from ``largest`` down to ``eps`` times it."""
    eps = as_number(eps, "eps", high=1.0, above_low=True)
    return largest * eps ** (np.arange(count) / max(count - 1, 1))
