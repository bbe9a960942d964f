"""Linear predictors in the data's units: from true inputs, from noisy ones, and of gaps."""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Floats
from ..selection.working import Outcome
from ..solvers.newton import newton_fit
from .calibration import RegressionCalibration
from .findings import Findings
from .standardised import Standardised


@dataclass(frozen=True)
class Predictor:
    """``X @ coef + intercept``."""

    coef: Floats
    intercept: float


def averaged_predictors(
    data: Standardised,
    outcome: Outcome,
    calibration: RegressionCalibration,
    found: Findings,
    shift: Floats,
) -> tuple[Predictor, Predictor]:
    """For true inputs and for noisy ones. ``shift`` is the corrected score's, on the support."""
    columns, posterior = calibration.model.columns, found.posterior
    coef, spread = np.zeros((2, len(data.scale)))
    coef[columns], unsampled = posterior.coefficients()
    spread += 0.0 if unsampled is None else unsampled
    for j, accounts in found.accounts.items():
        if found.close_neighbours(j).size:
            continue  # the draws have already shared the effect among those
        doubt = accounts.probabilities[1]
        coef[columns[j]] *= 1 - doubt
        coef += doubt * posterior.draws.inclusion[j] * accounts.proxy_coef[1] * found.proxy_coef(j)
    noisy = calibration.for_noisy(coef) + spread
    filled = _filled(data, calibration)
    centre = 0.0 if calibration.centre is None else float(calibration.centre @ coef[columns])
    if outcome.loss.is_linear:
        level = float(data.rows.mean(outcome.y)) * data.fit_intercept
        moved = (
            float(data.rows.mean(filled @ noisy))
            if data.fit_intercept and filled is not data.X
            else 0.0
        )
        return _in_units(data, coef + spread, level - centre), _in_units(data, noisy, level - moved)

    # Calibration is only approximate for a curved loss.
    coef[columns[found.support]] += found.inclusion[found.support] * shift
    blur, rest = calibration.unexplained(coef), coef + spread
    coef, rest[columns] = rest.copy(), 0.0
    eta = calibration.design @ coef[columns] + centre + (data.X @ rest if rest.any() else 0.0)
    return (
        _in_units(data, coef, _level(outcome, eta, blur)),
        _in_units(data, noisy, _level(outcome, filled @ noisy, 0.0)),
    )


def _filled(data: Standardised, calibration: RegressionCalibration) -> Floats:
    """The standardised design, with each missing reading predicted."""
    if data.missing is None:
        return data.X
    filled = data.X.copy()
    for j, (fitted, _) in calibration.predictions.items():
        filled[data.missing[:, j], j] = fitted[data.missing[:, j]]
    return filled


def fillers(data: Standardised, calibration: RegressionCalibration) -> dict[int, Predictor]:
    """For each column with missing readings, its predictor from the others."""
    return {
        j: _in_units(
            data, data.scale[j] * coef, data.mean[j] + data.scale[j] * data.rows.mean(fitted)
        )
        for j, (fitted, coef) in calibration.predictions.items()
    }


def _level(outcome: Outcome, eta: Floats, blur: float) -> float:
    """The intercept that gives the outcome its mean, once ``eta`` varies by ``blur`` more."""
    if not outcome.fit_intercept:
        return 0.0
    y, loss, rows = outcome.y, outcome.loss, outcome.rows
    blurred, slope = loss.blurred(eta + rows.offset, np.full(1, blur))
    start = np.full(1, loss.link(float(rows.mean(y))) - np.mean(blurred))
    fit = newton_fit(np.ones((len(y), 1)), y, loss, replace(rows, offset=blurred), 0 * start, start)
    return float((fit.coef / slope).item())


def _in_units(data: Standardised, coef: Floats, level: float) -> Predictor:
    return Predictor(coef / data.scale, float(level - data.mean @ (coef / data.scale)))
