"""Sparse regression of any outcome under measurement error, averaged over supports.

Supports are sampled on the calibrated design. The columns that stand out are then refitted by the
corrected score, which assumes nothing of the true columns, and the draws widen its intervals.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Floats, Ints
from ..selection.averaging import SupportSpace, average_supports
from ..selection.background import Unsampled
from ..selection.pruning import independent_columns
from ..selection.screening import narrowed, screen
from ..selection.working import Outcome, Working
from ..solvers.losses import Loss
from .calibration import RegressionCalibration, calibrate, sampled_model
from .equations import Equations, Estimate, restricted
from .findings import Findings
from .mixture import Mixture
from .predictors import Predictor, averaged_predictors, fillers
from .root import Root, corrected_root
from .standardised import Standardised


@dataclass(frozen=True)
class AveragedFit:
    """The fit of one target, in the data's units.

    Attributes
    ----------
    support : (k,) int
        The kept columns, the likely ones, and the likeliest of each credible set.
    root : Root
        Their corrected refit, adjusted for ``confounders``.
    mixture : Mixture
        Their coefficients over all supports.
    confounders : int array
        Columns outside the support that predict a kept or a confounded column.
    averaged, noisy : Predictor
        The averaged linear predictor from true inputs, and from inputs with error.
    inclusion : (p,)
    credible_sets : list of int arrays
    fillers : dict
        For each column with missing readings, its `Predictor` from the others.
    scores : (sizes,)
        Minus twice the highest log posterior met at each size, less the empty support's.
    stand_ins : int array
        Columns left out because the columns that predict them explain the target better.
    is_diffuse : bool
        Whether there is clearly a background of effects too small to single out.
    """

    support: Ints
    root: Root
    mixture: Mixture | None
    confounders: Ints
    averaged: Predictor
    noisy: Predictor
    inclusion: Floats
    credible_sets: list[Ints]
    fillers: dict[int, Predictor]
    scores: Floats
    stand_ins: Ints
    is_diffuse: bool


def averaged_regression(
    data: Standardised, y: Floats, loss: Loss, terms: Ints, kept: Ints, strictness: float = 1.0
) -> AveragedFit:
    """Fit one target. Columns with equal ``terms`` enter together, and those in ``kept`` stay."""
    relative = data.moments.relative is not None and bool(data.covariance.any())
    outcome, varies = Outcome(y, loss, data.rows, data.fit_intercept, relative), data.varies
    kept = kept[varies[kept]]
    kept = kept[independent_columns(data.X[:, kept])] if kept.size else kept
    candidates = len(np.setdiff1d(terms[varies], terms[kept]))
    whole = SupportSpace(data.X, terms, kept, candidates, strictness)
    columns, start = screen(whole, outcome, varies)
    search = narrowed(whole, columns)
    if len(columns) < varies.sum():
        search = replace(search, unsampled=Unsampled(data.X, columns))
    model = sampled_model(data, columns, search.X)
    fit = _fit(data, outcome, search, start, calibrate(data, model, search.X))
    if fit.root.overstated and loss.is_linear:
        # Calibration for error that is not there would mix other columns into the true ones.
        calibration = calibrate(data, model, search.X, max(fit.root.strength, 1e-6))
        fit = _fit(data, outcome, search, start, calibration)
    return fit


def _fit(
    data: Standardised,
    outcome: Outcome,
    search: SupportSpace,
    start: Ints,
    calibration: RegressionCalibration,
) -> AveragedFit:
    sampled, columns = search.X, calibration.model.columns
    search = replace(search, X=calibration.design, gram=calibration.gram)
    posterior = average_supports(search, outcome, start)
    found = Findings(search, posterior, calibration.model, sampled)

    support, (confounders, proxies) = columns[found.support], found.confounders()
    fitted = np.append(found.support, confounders)
    root = _refit(data, outcome, calibration, columns[fitted], proxies, len(support))
    plain, variances = (part[: len(support)] for part in _plain(posterior.working, fitted, proxies))
    # What the corrected score changes in the calibrated fit of the same columns.
    shift = root.estimate.coef * data.scale[support] - plain
    inclusion = np.zeros(len(data.scale))
    inclusion[columns] = found.inclusion
    return AveragedFit(
        support,
        root,
        _mixture(found, root.estimate, data.scale[support], shift, variances),
        np.sort(columns[confounders]),
        *averaged_predictors(data, outcome, calibration, found, shift),
        inclusion,
        sorted((columns[members] for members in found.sets), key=lambda members: members[0]),
        fillers(data, calibration),
        posterior.scores(),
        np.sort(columns[found.stand_ins]),
        posterior.is_diffuse,
    )


def _refit(
    data: Standardised,
    outcome: Outcome,
    calibration: RegressionCalibration,
    columns: Ints,
    proxies: list[Floats],
    reported: int,
) -> Root:
    """The corrected fit of the first ``reported`` columns, with the rest held at their means."""
    moments, auxiliary = data.moments.take(columns).with_exact(proxies), None
    if predictions := calibration.predictions:
        auxiliary = np.zeros(moments.design.shape)
        for place in np.flatnonzero(np.isin(columns, list(predictions))):
            auxiliary[:, place] = predictions[columns[place]][0]
    root = corrected_root(
        Equations(moments, outcome.y, outcome.loss, data.rows, data.fit_intercept, auxiliary)
    )
    means = np.append(data.mean[columns], np.zeros(len(proxies)))
    return replace(
        root,
        estimate=restricted(root.estimate, np.arange(len(means)) < reported, means),
        naive_coef=root.naive_coef[:reported],
        naive_intercept=float(root.naive_intercept + means[reported:] @ root.naive_coef[reported:]),
    )


def _plain(working: Working, places: Ints, proxies: list[Floats]) -> tuple[Floats, Floats]:
    """Least squares in the working problem, and its variances."""
    extra = [working.centred(working.transform(proxy.copy())) for proxy in proxies]
    X, response = np.column_stack([working.design[:, places], *extra]), working.response(True)
    inverse = np.linalg.pinv(X.T @ X, 1e-13, hermitian=True)
    coef, noise = inverse @ (response @ X), working.inflation[0]
    if working.is_linear:
        noise *= np.sum((response - X @ coef) ** 2) / max(len(X) - len(coef) - 1, 1)
    return coef, noise * inverse.diagonal()


def _mixture(
    found: Findings, estimate: Estimate, scale: Floats, shift: Floats, plain: Floats
) -> Mixture:
    """Each draw moves and scales the refit as it moves and scales the working problem's.

    The last component is the refit itself for an adjusted column, and for any other its estimate
    beside its proxy.
    """
    support, draws = found.support, found.posterior.draws
    variances = draws.variances[:, support]
    alone = ~variances.any(axis=0) | np.isin(support, found.adjusted)
    weights = (variances > 0) / np.maximum(np.count_nonzero(variances, axis=0), 1) * ~alone
    weights = np.vstack([weights, alone]) * found.inclusion[support]
    centres = np.vstack([(draws.means[:, support] + shift) / scale, estimate.coef])
    ratios = np.vstack([variances / np.maximum(plain, 1e-300), np.ones(len(support))])
    for place, j in enumerate(support):
        if (accounts := found.accounts.get(j)) and not alone[place]:
            share = accounts.probabilities[2] / (1 - accounts.probabilities[1])
            weights[:, place] *= 1 - share
            weights[-1, place] = share * found.inclusion[j]
            centres[-1, place] += (accounts.coef[2] - accounts.coef[0]) / scale[place]
            ratios[-1, place] = accounts.variances[2] / accounts.variances[0]
    scales = np.sqrt(np.where(weights > 0, ratios, 1.0)) * estimate.stderr[:-1]
    return Mixture(weights, centres, scales, estimate.freedoms[:-1])
