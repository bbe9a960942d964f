"""Any loss on a few columns, with a ridge term, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from .._types import Floats
from .losses import Loss
from .rows import Rows


@dataclass(frozen=True)
class NewtonFit:
    """Coefficients, the linear predictor, and the deviance with the ridge term."""

    coef: Floats
    eta: Floats
    objective: float


def newton_fit(
    X: Floats, y: Floats, loss: Loss, rows: Rows, ridge: Floats, start: Floats, tol: float = 1e-7
) -> NewtonFit:
    """Minimise the weighted deviance plus ``sum(ridge b^2)``, until a step gains under ``tol``."""

    def at(coef: Floats) -> NewtonFit:
        eta = X @ coef + rows.offset
        return NewtonFit(coef, eta, float(rows.weights @ loss.deviance(y, eta) + ridge @ coef**2))

    fit = at(start)
    for _ in range(100 if len(start) else 0):
        gradient, curvature = loss.newton(y, fit.eta)
        gradient = (rows.weights * gradient) @ X - ridge * fit.coef
        hessian = (X.T * (rows.weights * curvature)) @ X
        hessian.flat[:: len(start) + 1] += ridge + 1e-13 * hessian.diagonal()
        step = np.linalg.solve(hessian, gradient)
        if loss.is_linear or gradient @ step < tol:
            return at(fit.coef + step)
        for _ in range(40):
            if (moved := at(fit.coef + step)).objective <= fit.objective:
                break
            step /= 2
        else:
            break
        fit = moved
    return fit
