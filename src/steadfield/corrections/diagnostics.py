"""How much error there is, whether selection can survive it, and how much its size matters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from .._checks import as_floats, as_number
from .._types import Floats
from ..error_models.base import MeasurementError, column_names, error_moments
from ..error_models.moments import Moments, error_rows
from ..exceptions import InputError
from ..selection.pruning import independent_columns
from ..solvers.design import as_targets, centre
from .refit import CorrectedLeastSquares
from .support import as_columns


def reliability(W: ArrayLike, error: MeasurementError) -> Floats:
    """The share of each column's variance that is not error; NaN for a constant column.

    With uncorrelated columns it is the factor by which least squares shrinks each slope.

    Parameters
    ----------
    W : array or DataFrame of shape (samples, features)
        The design as it was observed.
    error : AdditiveError or MultiplicativeError

    Returns
    -------
    ndarray of shape (features,)

    References
    ----------
    Fuller (1987).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield import AdditiveError, reliability
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> print(reliability(W, AdditiveError(0.25)).round(1))
    [0.8 0.8 0.8 0.8 0.8]
    """
    moments = _moments(W, error)
    variance = np.square(centre(moments.design)[0]).sum(axis=0) / max(len(moments.design) - 1, 1)
    return np.maximum(1 - moments.variance / np.where(variance > 0, variance, np.nan), 0)


@dataclass(frozen=True)
class SelectionConditions:
    """The conditions of Davies (2017, chapter 6) for the elastic net to find the right signs.

    Attributes
    ----------
    irrepresentable : float
        For the naive elastic net. It must be below 1.
    measurement_error : float
        The largest entry of ``Cww(out, in) Cww(in, in)^-1 Su(in, in) - Su(out, in)``, on columns
        of unit variance. The naive elastic net also needs this to be 0 in the population; in a
        sample of ``n`` rows it is then of order ``n ** -0.5``.
    corrected_irrepresentable : float
        For the corrected elastic net, which needs no other. It must be below 1, and is infinite
        if the corrected Gram matrix of the support is not positive definite.
    """

    irrepresentable: float
    measurement_error: float
    corrected_irrepresentable: float


def selection_conditions(
    W: ArrayLike,
    coef: ArrayLike,
    error: MeasurementError | None = None,
    *,
    alpha: float = 1.0,
    l1_ratio: float = 1.0,
) -> SelectionConditions:
    """Evaluate whether an elastic net on centred ``W`` could recover the signs of ``coef``.

    Parameters
    ----------
    W : array or DataFrame of shape (samples, features)
        The design as it was observed.
    coef : array of shape (features,)
        Supposed true coefficients.
    error : AdditiveError or MultiplicativeError, optional
    alpha, l1_ratio : float
        ``alpha`` and the sizes of the coefficients matter only if ``l1_ratio`` is below 1.

    Returns
    -------
    SelectionConditions
        ``irrepresentable`` and ``corrected_irrepresentable`` must be below 1 for the plain and the
        corrected net. The plain one also needs ``measurement_error`` near 0.

    References
    ----------
    Zhao and Yu (2006). Sørensen, Frigessi and Thoresen (2015). Davies (2017), chapter 6.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield import AdditiveError, selection_conditions
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> conditions = selection_conditions(W, [0, 0, 0, 2, 0], AdditiveError(0.25))
    >>> conditions.corrected_irrepresentable < 1
    True
    """
    moments, coef = _moments(W, error), as_floats(coef, "coef", 1)
    X = centre(moments.design)[0]
    if len(coef) != X.shape[1]:
        raise InputError(f"coef has {len(coef)} values; pass one for each of {X.shape[1]} columns.")
    l1_ratio = as_number(l1_ratio, "l1_ratio", high=1.0, above_low=True)
    support, others = np.flatnonzero(coef), coef == 0
    _check_independent(X[:, support])
    ridge = as_number(alpha, "alpha") * (1 - l1_ratio) * np.eye(len(support))
    pull = np.sign(coef[support]) + (1 - l1_ratio) / l1_ratio * coef[support]
    gram, noise = X[:, support].T @ X / len(X), error_rows(moments.covariance, support)

    def irrepresentable(rows: Floats) -> float:
        try:
            np.linalg.cholesky(block := rows[:, support] + ridge)
        except np.linalg.LinAlgError:
            return np.inf
        return float(np.abs(np.linalg.solve(block, pull) @ rows[:, others]).max(initial=0))

    scale = X.std(axis=0)
    scale[scale == 0] = np.inf
    leak = noise[:, support] @ np.linalg.solve(gram[:, support], gram) - noise
    leak = np.abs(leak / np.outer(scale[support], scale))[:, others].max(initial=0)
    return SelectionConditions(irrepresentable(gram), float(leak), irrepresentable(gram - noise))


@dataclass(frozen=True)
class SensitivityCurve:
    """Corrected coefficients against the assumed size of the error.

    Attributes
    ----------
    factors : (points,)
        The assumed error covariance, as a multiple of the one given.
    coef, lower, upper : (points, k)
        The coefficients of the support, and their 95% intervals.
    names : list of str
    largest_factor : float
        At this factor the error would explain the whole residual, so the data rule out much more.
    """

    factors: Floats
    coef: Floats
    lower: Floats
    upper: Floats
    names: list[str]
    largest_factor: float

    def plot(self, ax: Any = None, most: int = 10) -> Any:
        """Plot the ``most`` clearest coefficients with their intervals; returns the axes."""
        import matplotlib.pyplot as plt

        ax = ax or plt.subplots(layout="constrained")[1]
        width = np.maximum(self.upper[0] - self.lower[0], np.finfo(float).tiny)
        shown = np.sort(np.argsort(width / (width + np.abs(self.coef[0])))[:most])
        lines = ax.plot(self.factors, self.coef[:, shown])
        for line, j in zip(lines, shown, strict=True):
            band = self.lower[:, j], self.upper[:, j]
            ax.fill_between(self.factors, *band, color=line.get_color(), alpha=0.15, linewidth=0)
        ax.axhline(0, color="0.5", linewidth=0.8)
        if self.factors[0] <= 1 <= self.factors[-1]:
            ax.axvline(1, color="0.5", linestyle="--", linewidth=0.8)
        ax.set(xlabel="assumed error variance / stated", ylabel="coefficient, 95% interval")
        labels = [self.names[j] for j in shown]
        for text in ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
            text.set_parse_math(False)
        return ax


def sensitivity_curve(
    W: ArrayLike,
    y: ArrayLike,
    error: MeasurementError,
    support: ArrayLike | None = None,
    *,
    factors: ArrayLike | None = None,
    fit_intercept: bool = True,
) -> SensitivityCurve:
    """Refit a support as `SparseRegression` does, for multiples of an uncertain error variance.

    Parameters
    ----------
    W : (n, p) array or DataFrame
    y : (n,) array
    error : AdditiveError or MultiplicativeError
        A best guess. With ``AdditiveError(1)`` the factors are the variances themselves.
    support : column indices or names, optional
        The columns to refit, such as a fit's ``support_``; by default all.
    factors : array, optional
        By default 21 from 0 to 2, or to the largest that the data allow if that is less.

    Returns
    -------
    SensitivityCurve
        ``coef``, ``lower`` and ``upper`` at each of ``factors``, and a ``plot`` of them.

    References
    ----------
    Carroll, Ruppert, Stefanski and Crainiceanu (2006), for the correction.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield import AdditiveError, sensitivity_curve
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> curve = sensitivity_curve(W, y, AdditiveError(0.25), [3], factors=[0, 0.5, 1])
    >>> print(curve.coef[:, 0].round(1))
    [1.6 1.8 2. ]
    """
    moments, known = _moments(W, error), column_names(W)
    rows, p = moments.design.shape
    y, columns = as_targets(y, rows, 1), as_columns(support, p, known)
    moments = moments.take(columns)
    _check_independent(centre(moments.design)[0] if fit_intercept else moments.design)
    largest = CorrectedLeastSquares(moments, y, fit_intercept).largest_kappa
    grid = np.linspace(0, min(2, largest), 21) if factors is None else factors
    grid = np.sort(as_floats(grid, "factors", 1))
    as_number(float(grid[0]), "factors")
    coef, half = np.zeros((2, len(grid), len(columns)))
    for row, factor in enumerate(grid):
        refit = CorrectedLeastSquares(moments.scaled(factor), y, fit_intercept)
        estimate = refit.estimate(refit.safe_kappa)
        coef[row] = estimate.coef
        half[row] = stdtrit(estimate.degrees_of_freedom, 0.975) * estimate.stderr[:-1]
    names = [known[j] if known else f"x{j}" for j in columns]
    return SensitivityCurve(grid, coef, coef - half, coef + half, names, largest)


def _moments(W: ArrayLike, error: MeasurementError | None) -> Moments:
    if isinstance(error, MeasurementError):
        error = error.for_columns(column_names(W))
    return error_moments(error, as_floats(W, "X", 2))


def _check_independent(X: Floats) -> None:
    if X.shape[1] >= len(X) or len(independent_columns(X)) < X.shape[1]:
        raise InputError(
            "The columns of the support are linearly dependent; pass a smaller support, such as "
            "that of a SparseRegression fit."
        )
