"""The corrected refit of a support, with as much of the correction as the data can bear."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from .._types import Floats
from ..selection.working import WEAK_RIDGE
from ..solvers.losses import Poisson
from ..solvers.newton import newton_fit
from .equations import Equations, Estimate
from .refit import is_overstated, safe_kappa

_STRENGTHS = np.linspace(0, 1, 11)[1:]


@dataclass(frozen=True)
class Root:
    """The corrected and the uncorrected fit of one support.

    Attributes
    ----------
    overstated : bool
        The data leave no room for the whole of the stated error, so only part was corrected.
    separated : bool
        The likelihood has no maximum, so the coefficients were given a weak prior.
    overdispersed : bool
        Counts vary more than Poisson's, so the corrected score replaced the conditional one.
    strength : float
        The share of the stated error that was corrected.
    """

    estimate: Estimate
    naive_coef: Floats
    naive_intercept: float
    overstated: bool = False
    separated: bool = False
    overdispersed: bool = False
    strength: float = 1.0


def corrected_root(equations: Equations) -> Root:
    """Solve the corrected score."""
    return _linear(equations) if equations.loss.is_linear else _curved(equations)


def _linear(equations: Equations, reweigh: bool = True) -> Root:
    X, y, weights = equations.X, equations.y, equations.rows.weights
    naive = _required(equations.solve(np.zeros(X.shape[1]), 0.0))
    parameters, strength, overstated = naive, 0.0, False
    if equations.has_error:
        n, size = len(y) - equations.fit_intercept, equations.size
        centred = y - equations.fit_intercept * equations.rows.mean(y)
        floor = 1e-14 * (weights @ centred**2) or 1.0
        rss = max(float(weights @ (y - X @ naive) ** 2), floor)
        # The inverse of the columns' Gram matrix once the target is taken out of them.
        inverse = np.linalg.inv(equations.information()) + np.outer(naive, naive) / rss
        error = equations.error_matrix(weights) * n / len(y)
        largest = 1 / np.linalg.eigvals(inverse[:size, :size] @ error).real.max()
        strength = safe_kappa(largest, n, size) * n / len(y)
        parameters = _required(equations.solve(naive, strength))
        overstated = is_overstated(largest, n, size)
    estimate = equations.estimate(parameters, strength)
    if reweigh and equations.moments.by_row is not None:
        # Rows whose readings are far worse than the others' count for less.
        added = np.add(*equations.variances(parameters))
        variance = added + max(estimate.noise_variance, 0.1 * added.mean())
        if (imputation := equations.imputation) is not None:
            variance += imputation.shared_variance(estimate.coef)
        if variance.max() > 2 * variance.min() or imputation is not None:
            weighed = copy(equations)
            weighed.rows = replace(
                equations.rows, weights=weights / variance / np.mean(weights / variance)
            )
            better = _linear(weighed, reweigh=False).estimate
            estimate = replace(better, noise_variance=estimate.noise_variance)
    return Root(estimate, *_in_units(equations, naive), overstated, strength=strength)


def _curved(equations: Equations) -> Root:
    X, y, loss, rows = equations.X, equations.y, equations.loss, equations.rows
    size = equations.size
    start, ridge = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    start[size:] = loss.link(float(rows.mean(y))) - np.mean(rows.offset)
    ridge[:size] = WEAK_RIDGE
    shrunk = newton_fit(X, y, loss, rows, ridge, start).coef
    naive = equations.solve(shrunk, 0.0)
    separated = naive is None or _is_separated(equations, naive)
    prior = WEAK_RIDGE if separated else 0.0
    naive = shrunk if naive is None or separated else naive
    parameters, strength, overdispersed = naive, 0.0, False
    if equations.has_error:
        if isinstance(loss, Poisson):
            equations = copy(equations)
            equations.loss = Poisson(conditional=not (y % 1).any())
        parameters, strength = _continued(equations, naive, prior)
        if isinstance(loss, Poisson) and _is_overdispersed(equations, parameters, strength):
            equations.loss, overdispersed = Poisson(conditional=False), True
            parameters, strength = _continued(equations, naive, prior)
    estimate = equations.estimate(parameters, strength, ridge=prior)
    overstated = equations.has_error and strength < 1
    return Root(
        estimate, *_in_units(equations, naive), overstated, separated, overdispersed, strength
    )


def _continued(equations: Equations, naive: Floats, ridge: float) -> tuple[Floats, float]:
    """The root that grows out of the uncorrected fit, and how much of the error it allows for."""

    def is_near(root: Floats, last: Floats) -> bool:
        slopes = slice(equations.size)
        return bool(
            np.linalg.norm((root - last)[slopes]) < 0.7 * np.linalg.norm(last[slopes]) + 0.1
        )

    if (root := equations.solve(naive, 1.0, ridge)) is not None and is_near(root, naive):
        return root, 1.0
    path = [(naive, 0.0)]
    for strength in _STRENGTHS:
        root = equations.solve(path[-1][0], strength, ridge)
        if root is None or not is_near(root, path[-1][0]):
            return path[max(len(path) - 2, 0)]  # the last root is about to run away
        path.append((root, float(strength)))
    return path[-1]


def _is_separated(equations: Equations, parameters: Floats) -> bool:
    """Whether some direction has no curvature left, as when it fits its rows perfectly."""
    X, rows = equations.X, equations.rows
    curvature = equations.loss.newton(equations.y, X @ parameters + rows.offset)[1]
    curvature = curvature / (curvature.mean() if isinstance(equations.loss, Poisson) else 1.0)
    relative = np.linalg.solve(equations.information(), (X.T * (rows.weights * curvature)) @ X)
    return bool(np.linalg.eigvals(relative).real.min(initial=1.0) < 1e-7)


def _is_overdispersed(equations: Equations, parameters: Floats, strength: float) -> bool:
    """A score test, at 5%, of the variance that the conditional score assumes."""
    error, hidden = equations.variances(parameters)
    eta = equations.loss.blurred(
        equations.X @ parameters + equations.rows.offset, hidden + 0 * error
    )
    score = equations.loss.score(equations.y, eta[0], strength * error)
    surplus = score.residual**2 + score.residual_eta
    return bool(surplus.sum() > ndtri(0.95) * np.linalg.norm(surplus - surplus.mean()))


def _in_units(equations: Equations, parameters: Floats) -> tuple[Floats, float]:
    coef = equations.coef(parameters)
    return coef, float(parameters[equations.size :].sum() - equations.mean @ coef)


def _required(parameters: Floats | None) -> Floats:
    if parameters is None:
        raise np.linalg.LinAlgError("The columns of a support are linearly dependent.")
    return parameters
