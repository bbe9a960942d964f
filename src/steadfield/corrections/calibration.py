"""Regression calibration: the observed columns replaced by an estimate of ``E[X | W]``.

That is ``W - W P Su``, with ``P`` the precision of ``W``. A column of ``W P`` is that column's
residual on all the others, over the residual's variance. A regression on the result is not
attenuated, and a column's neighbours gain nothing by averaging out its error.
"""

from dataclasses import dataclass

import numpy as np

from .._types import Floats, Ints
from ..error_models.moments import in_units, restrict, times
from .missing import regress
from .neighbours import ColumnModel, Regressions
from .standardised import Standardised


@dataclass(frozen=True)
class RegressionCalibration:
    """The sampled columns, in standard units.

    Attributes
    ----------
    design : (n, m)
        The estimate of the true columns.
    regressions : Regressions or None
        Of the columns that have error.
    error, precision : (t,) or (t, t), and (t,)
        Their error covariance, and one over the variance of their residuals.
    predictions : dict
        For each column of the whole design that has gaps: its prediction from the others, and that
        prediction's coefficients (p,).
    shrinkage : (m,) or None
        If no column can be predicted, the factors that are then all there is to it.
    centre : (m,) or None
        The means taken off ``design``. They are not zero if the missing readings are atypical.
    """

    design: Floats
    model: ColumnModel
    regressions: Regressions | None
    error: Floats
    precision: Floats
    predictions: dict[int, tuple[Floats, Floats]]
    shrinkage: Floats | None = None
    centre: Floats | None = None

    @property
    def gram(self) -> Floats | None:
        """The design's, if it follows from the model's correlations."""
        if self.shrinkage is None or np.ndim(self.model.root):
            return None
        scale = self.shrinkage * np.sqrt(len(self.design))
        return self.model.correlations * scale * scale[:, None]

    def for_noisy(self, coef: Floats) -> Floats:
        """Turn coefficients (p,) of true columns into those that predict from observed ones."""
        if self.regressions is None:
            return coef
        columns = self.model.columns[self.regressions.targets]
        moved = times(coef[columns], self.error) * self.precision
        has_gaps = np.isin(columns, list(self.predictions))
        noisy = coef + self.model.combine(self.regressions, np.where(has_gaps, 0.0, moved))
        for j, weight in zip(columns[has_gaps], moved[has_gaps], strict=True):
            noisy += weight * self.predictions[j][1]
        noisy[columns] -= moved
        return noisy

    def unexplained(self, coef: Floats) -> float:
        """The variance of the true linear predictor about its estimate."""
        if self.regressions is None:
            return 0.0
        coef = coef[self.model.columns[self.regressions.targets]]
        products = times(coef, self.error)
        return max(float(coef @ products - self.precision @ products**2), 0.0)


def calibrate(
    data: Standardised, model: ColumnModel, sampled: Floats, strength: float = 1.0
) -> RegressionCalibration:
    """Calibrate the columns that ``model`` samples, for ``strength`` times the stated error.

    ``sampled`` holds their unweighted values.
    """
    targets = np.flatnonzero(data.moments.variance[model.columns] > 0)
    if not targets.size:
        return RegressionCalibration(
            sampled, model, None, np.empty(0), np.empty(0), {}, np.ones(len(model.columns))
        )
    columns, rows = model.columns[targets], data.rows
    scale, regressions = data.scale[columns], model.regress(targets)
    residual = sampled if len(targets) == len(model.columns) else sampled[:, targets]
    if regressions.fitted is not None:
        residual = residual - regressions.fitted
    error = strength * in_units(restrict(data.covariance, columns), scale)
    variance = error if error.ndim == 1 else error.diagonal()

    if (
        regressions.fitted is None
        and error.ndim == 1
        and data.missing is None
        and data.moments.by_row is None
    ):
        spread, shrinkage = (
            _at_least_error(len(sampled), model.free, variance),
            np.ones(len(model.columns)),
        )
        shrinkage[targets] -= variance / spread
        return RegressionCalibration(
            sampled * shrinkage, model, regressions, error, 1 / spread, {}, shrinkage
        )

    gaps = np.zeros((1, len(columns)), bool) if data.missing is None else data.missing[:, columns]
    predictions, seen = {}, np.full(len(columns), float(model.free))
    residual = residual.copy() if gaps.any() else residual
    for t in np.flatnonzero(gaps.any(axis=0)).tolist():
        weights = rows.weights * ~gaps[:, t]
        predictions[int(columns[t])] = _predict(model, regressions, sampled, t, weights)
        residual[:, t] = sampled[:, targets[t]] - predictions[columns[t]][0]
        seen[t] = max(weights.sum() - 1, 1.0)
    observed = np.where(gaps, 0.0, residual) if gaps.any() else residual
    spread = np.einsum(
        "ij,ij->j", observed * rows.weights[:, None] if rows.weighted else observed, observed
    )
    spread = _at_least_error(spread, seen, variance)

    if data.moments.by_row is None:
        removed = times(residual, error / (spread if error.ndim == 1 else spread[:, None]))
    else:
        by_row = strength * data.moments.by_row[:, columns] / scale**2
        removed = residual * by_row / (spread - variance + by_row)
    if gaps.any():
        removed[gaps] = residual[gaps]
    if len(targets) == len(model.columns):
        design = np.subtract(sampled, removed, out=removed)
    else:
        design = sampled.copy()
        design[:, targets] -= removed
    design -= (centre := rows.mean(design) * data.fit_intercept)
    return RegressionCalibration(
        design, model, regressions, error, 1 / spread, predictions, centre=centre
    )


def _at_least_error(squares: Floats | float, count: Floats | float, error: Floats) -> Floats:
    """A residual's variance, which cannot be less than the error's whatever chance made of it."""
    return np.maximum(
        squares / np.maximum(count, 1), error * (1 + np.sqrt(2 / np.maximum(count, 1)))
    )


def _predict(
    model: ColumnModel, regressions: Regressions, sampled: Floats, t: int, weights: Floats
) -> tuple[Floats, Floats]:
    """Fit a column's predictors again, on the rows that have a reading."""
    places, proxy = model.predictors(regressions, t, int(np.count_nonzero(weights)))
    extra = np.zeros(len(sampled)) if proxy is None else proxy
    values = sampled[:, regressions.targets[t]]
    fitted, slopes, _ = regress(values, np.column_stack([sampled[:, places], extra]), weights)
    coef = slopes[-1] * model.coefficients(regressions, t)
    coef[model.columns[places]] += slopes[:-1]
    return fitted, coef


def sampled_model(data: Standardised, columns: Ints, sampled: Floats) -> ColumnModel:
    """The dependence among the columns, in the population that the weights describe."""
    root = np.sqrt(data.rows.weights)
    ones = root if data.fit_intercept else None
    if not data.rows.weighted:
        return ColumnModel(data.X, columns, sampled, ones)
    return ColumnModel(data.X * root[:, None], columns, sampled * root[:, None], ones, root)
