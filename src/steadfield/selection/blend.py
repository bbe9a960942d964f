"""A second opinion on diffuse signals: the elastic net, tuned by approximate leave-one-out.

The sampler's effects are either clear or all alike. Among dependent columns, real signals tend to
lie between, in hundreds of modest effects, which the net's prior suits and no short run can reach.
"""

import numpy as np

from .._types import Floats, Ints
from ..solvers.design import Design, column_sizes
from ..solvers.l1.net import alpha_max, elastic_net
from .background import spectrum

_L1_RATIO = 0.03
_PENALTIES = np.geomspace(1, 0.01, 15)


def tuned_net(X: Floats, y: Floats, free: Ints, fit_intercept: bool) -> Floats:
    """The coefficients, with no penalty on the columns ``free``. Overwrites ``X``."""
    n, size = len(X), float(np.mean(column_sizes(X)))
    leverage, rest = np.full(n, fit_intercept / n), y
    if free.size:
        values, vectors = spectrum(X[:, free].T @ X[:, free])
        to_basis = vectors / np.sqrt(values)
        basis = X[:, free] @ to_basis
        overlap, rest = basis.T @ X, y - basis @ (y @ basis)
        X -= basis @ overlap
        X[:, free], leverage = 0.0, leverage + np.sum(basis**2, axis=1)
    X /= size
    design, scale = Design(X), np.sqrt(np.mean(rest**2)) or 1.0
    rest, coef = rest / scale, np.zeros(X.shape[1])
    best, lowest, since = coef, np.inf, 0
    for alpha in alpha_max(design, rest, _L1_RATIO) * _PENALTIES:
        coef = elastic_net(design, rest, alpha, _L1_RATIO, start=coef, warn=False).coef
        active = X[:, np.abs(coef) > 1e-10]
        own = _ridge_leverages(active, n * alpha * (1 - _L1_RATIO))
        error = np.mean(((rest - X @ coef) / np.maximum(1 - leverage - own, 1e-3)) ** 2)
        best, lowest, since = (coef, error, 0) if error < lowest else (best, lowest, since + 1)
        if since == 2:
            break
    best = best * (scale / size)
    if free.size:
        best[free] = to_basis @ (y @ basis - overlap @ best)
    return best


def _ridge_leverages(X: Floats, ridge: float) -> Floats:
    n, k = X.shape
    if k > n:
        return 1 - ridge * np.linalg.inv(X @ X.T + ridge * np.eye(n)).diagonal()
    return np.einsum("ij,ji->i", X, np.linalg.solve(X.T @ X + ridge * np.eye(k), X.T))
