"""The conditional score of Stefanski and Carroll for a linear model with additive error.

Without a penalty it has closed forms: the method of moments if the error covariance is known, and
weighted total least squares if only its ratio to the noise variance is.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice, as_floats, as_number
from .._progress import track
from .._types import Bools, Floats, Ints
from ..error_models import AdditiveError, MeasurementError
from ..error_models.base import error_moments
from ..error_models.moments import Moments, in_units
from ..exceptions import InputError
from ..selection.pruning import independent_columns
from ..solvers.design import Design, centre, column_sizes
from ..solvers.euclidean.regression import ped
from ..solvers.l1.net import elastic_net
from ..solvers.l1.square_root import sqrt_lasso
from ..solvers.penalty import per_target
from .corrected import CorrectedNet, without_empty_columns
from .equations import Estimate
from .penalised_score import PenalisedScore
from .refit import CorrectedLeastSquares
from .support import as_columns

PENALTIES = ("ridge", "lasso", "elastic_net", "sqrt_lasso", "ped")


@dataclass(frozen=True)
class ScoreFit:
    """A root of the conditional score for each target.

    Attributes
    ----------
    coef : (p,) or (targets, p)
    intercept, noise_variance, alpha : float or (targets,)
    converged : bool or (targets,)
        False where no root has a positive noise variance. Without a penalty the coefficients are
        then the likeliest with no noise; with one, those of the corrected elastic net.
    columns, dependent : int arrays
        The columns that were fitted, and those left out as combinations of earlier ones.
    estimates : list of Estimate
        Sandwich errors on those columns for each target; empty if there is a penalty.
    """

    coef: Floats
    intercept: Floats
    noise_variance: Floats
    alpha: Floats
    converged: Bools
    columns: Ints
    dependent: Ints
    estimates: list[Estimate]


def conditional_score(
    W: ArrayLike,
    y: ArrayLike,
    error: MeasurementError | None,
    *,
    known: str = "covariance",
    penalty: str | None = None,
    alpha: ArrayLike = 0.0,
    l1_ratio: float = 0.5,
    threshold: float = 0.0,
    standardize: bool = False,
    support: ArrayLike | None = None,
    fit_intercept: bool = False,
) -> ScoreFit:
    """Solve the conditional score, an estimating equation that additive error leaves unbiased.

    Parameters
    ----------
    W : array of shape (samples, features)
        The design as it was observed.
    y : array of shape (samples,) or (samples, targets)
    error : AdditiveError or None
    alpha : float or array of shape (targets,)
    standardize : bool
        Penalise the coefficients of columns scaled to a mean square of one, as PED always does.
    support : array of int, optional
        The columns to fit; by default all.
    known, penalty, l1_ratio, threshold, fit_intercept
        As in `steadfield.ConditionalScore`.

    Returns
    -------
    ScoreFit
        ``coef``, ``intercept``, ``noise_variance`` and ``converged`` for each target. Without a
        penalty, ``estimates`` holds each target's standard errors.

    References
    ----------
    Stefanski and Carroll (1987). Davies (2017), chapters 3 and 4, for the penalised forms.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.corrections.conditional_score import conditional_score
    >>> from steadfield import AdditiveError
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> fit = conditional_score(W, y, AdditiveError(0.25))
    >>> print(fit.coef[3].round(1), fit.noise_variance.round(1))
    2.0 1.0
    """
    if not isinstance(error, AdditiveError | None):
        raise InputError(
            f"The conditional score needs an AdditiveError, not {error!r}; for multiplicative "
            "error use SparseRegression, CorrectedElasticNet or Simex."
        )
    ratio = as_choice(known, "known", ("covariance", "ratio")) == "ratio"
    moments = error_moments(error, as_floats(W, "X", 2))
    targets, single = Design(moments.design[:, :1]).targets(y)
    p = moments.design.shape[1]
    columns = asked = as_columns(support, p)
    X = moments.design if support is None else moments.design[:, columns]
    X, means = centre(X) if fit_intercept else (X, np.zeros(len(columns)))
    centred, levels = centre(targets.T) if fit_intercept else (targets.T, 0.0)
    alphas = per_target(alpha, "alpha", len(targets))
    penalty = None if penalty is None else as_choice(penalty, "penalty", PENALTIES)

    coef, estimates = np.zeros((len(targets), p)), []
    if penalty is None or not alphas.any() or not columns.size:
        if len(columns) >= len(X) - fit_intercept:
            raise InputError(
                f"{len(X)} sample(s) are too few for {len(columns)} columns without a penalty; "
                "give a penalty or a smaller support."
            )
        kept = independent_columns(X)
        columns, means = columns[kept], means[kept]
        taken = moments.take(columns)
        roots = [_closed_form(taken, target, ratio, fit_intercept) for target in targets]
        estimates, found = [root[0] for root in roots], np.array([root[1] for root in roots])
        coef[:, columns] = [estimate.coef for estimate in estimates]
        noise = np.array([estimate.noise_variance for estimate in estimates])
    else:
        l1_ratio = as_number(l1_ratio, "l1_ratio", high=1.0)
        l1_ratio = {"ridge": 0.0, "elastic_net": l1_ratio}.get(penalty, 1.0)
        covariance = without_empty_columns(moments.take(columns).covariance, X)
        scale = column_sizes(X) if standardize or penalty == "ped" else np.ones(len(columns))
        score = PenalisedScore(X / scale, in_units(covariance, scale), penalty, l1_ratio, ratio)
        threshold = as_number(threshold, "threshold") if penalty == "ped" else 0.0
        scaled, noise, found = _penalised(score, centred, alphas, threshold)
        coef[:, columns] = scaled / scale
    rows = 0 if single else slice(None)
    intercept = levels - coef[:, columns] @ means
    return ScoreFit(
        coef[rows], intercept[rows], noise[rows], alphas[rows], found[rows],
        columns, np.setdiff1d(asked, columns), estimates,
    )  # fmt: skip


def _closed_form(
    moments: Moments, y: Floats, ratio: bool, fit_intercept: bool
) -> tuple[Estimate, bool]:
    refit = CorrectedLeastSquares(moments, y, fit_intercept)
    if not moments.covariance.any():
        return refit.estimate(0.0), True
    # A hair inside, since the matrix is singular there if no column is correlated with y.
    largest = refit.exhausting_kappa(noise=float(ratio)) * (1 - 1e-12)
    wanted = largest if ratio else len(y) / refit.n
    return refit.estimate(min(wanted, largest), ratio=ratio), wanted <= largest


def _penalised(
    score: PenalisedScore, Y: Floats, alphas: Floats, threshold: float = 0.0
) -> tuple[Floats, Floats, Bools]:
    if not alphas.all():
        raise InputError("alpha must be above 0 for every target, or 0 for all of them.")
    if score.penalty in ("sqrt_lasso", "ped"):
        coef = (ped if score.penalty == "ped" else sqrt_lasso)(score.X, Y, alphas).coef
    else:
        coef = elastic_net(score.X, Y, alphas, score.l1_ratio).coef
    noise, found = np.empty(len(coef)), np.ones(len(coef), bool)
    targets = range(len(coef))
    for t in track(targets, "Solving the conditional score") if len(coef) > 20 else targets:
        y, naive = np.ascontiguousarray(Y[:, t]), coef[t]
        if not (y - score.X @ naive).any():  # a square-root loss has no gradient here
            found[t] = not (naive.any() and score.covariance.any())
        elif naive.any() and score.covariance.any():
            root = score.root(y, alphas[t], naive)
            found[t] = root is not None
            coef[t] = _without_inflation(score, y, alphas[t], naive) if root is None else root
        small = np.abs(coef[t]) < threshold * np.linalg.norm(coef[t]) / np.sqrt(len(y))
        if coef[t, small].any():  # PED drops its small coefficients, and fits the rest again
            coef[t, small] = 0
            if (kept := np.flatnonzero(coef[t])).size:
                again = _penalised(score.take(kept), y[:, None], alphas[[t]])
                coef[t, kept], found[t] = again[0][0], again[2][0]
        noise[t] = max(score.noise_variance(y, coef[t]), 0.0)
    return coef, noise, found


def _without_inflation(score: PenalisedScore, y: Floats, alpha: float, naive: Floats) -> Floats:
    """The corrected elastic net at the naive fit's penalties: the score with ``c = 1, q = 0``."""
    weight, l1, l2 = score.first_scalars(y, alpha, naive)
    if (coef := score.fit(y, weight, l1, l2, naive)) is not None:
        return coef
    net = CorrectedNet(score.X, weight * score.covariance, l1 / (l1 + l2))
    return net.solve(y, l1 + l2, warn=False).coef
