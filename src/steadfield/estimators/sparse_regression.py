"""The default estimator: average over supports, and refit with the error taken out."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice, listed
from .._types import Floats
from ..corrections.sparse import SparseFit, sparse_regression
from ..error_models import MeasurementError
from ..exceptions import InputError
from ..selection.criteria import CRITERIA
from ..solvers.losses import Squares
from ..solvers.rows import Rows
from ._averaged import AveragedModel
from ._noisy import NoisyRegressor


class SparseRegression(AveragedModel, NoisyRegressor):
    """Sparse linear regression with nothing to tune, corrected for error in ``X``.

    Averages over the supports that the data leave plausible, and refits the columns that stand out
    with the error's covariance taken out. Intervals include the doubt about which columns belong.
    The result is the same on every run, in any units and in any order of rows or columns. `predict`
    is for true inputs, and `predict_noisy` for inputs with the same error as the training data.

    Parameters
    ----------
    error : AdditiveError or MultiplicativeError, optional
        The error in ``X``. A column that has an additive error variance of its own may hold NaN.
    criterion : {"average", "ebic_r", "ebic", "efic", "efic_raw", "ric", "fic", "bic", "aic"}
        All but the first choose one support by that criterion, and take it as given. They allow no
        ``keep``, ``groups``, weights, clusters or missing readings.
    keep : list of column indices or names, optional
        Columns that always stay. They are also adjusted for whatever columns predict them.
    groups : array of shape (features,), optional
        Columns with the same label are selected together, as a factor's indicators are anyway.
    strictness : float
        The weight of the charge for the number of columns searched. Below 1 finds more weak
        columns, and more false ones.
    fit_intercept : bool

    Attributes
    ----------
    coef_, stderr_, p_values_ : ndarray of shape (features,) or (targets, features)
        Outside the support, the coefficient is 0 and the others are NaN. The standard error takes
        the support as given; the p-value, like `conf_int`, does not.
    averaged_coef_, averaged_intercept_
        Averaged over supports. `predict` uses these.
    inclusion_ : ndarray shaped like ``coef_``
        The probability that each column has an effect large enough to single out.
    credible_sets_ : list of int arrays, or such a list for each target
        For each effect, the columns among which it lies with probability 0.95, likeliest first.
    intercept_, noise_variance_ : float or ndarray of shape (targets,)
    support_, confounders_ : ndarray of int
        The columns that any target reports, and the others that their refit is adjusted for.
    columns_ : list of str
        The name of each coefficient. A factor has one for each level but its commonest.
    naive_coef_, naive_intercept_
        The same refit, uncorrected.
    reliable_ : bool
        False, with a warning, if the data contradict the error model or cannot support the fit.
    notes_ : list of str
        Any such doubts, then remarks on the fit.
    fits_ : list
        For each target, an `AveragedFit`, or under a criterion a `SparseFit`.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 50))
    >>> y, W = 2 * X[:, 3] + rng.standard_normal(200), X + rng.normal(0, 0.5, X.shape)
    >>> sf.SparseRegression(sf.AdditiveError(0.25), keep=[0]).fit(W, y).support_
    array([0, 3])

    References
    ----------
    Wang, Sarkar, Carbonetto and Stephens (2020), for credible sets. Belloni, Chernozhukov and
    Hansen (2014), for double selection.
    """

    def __init__(
        self,
        error: MeasurementError | None = None,
        criterion: str = "average",
        *,
        keep: Any = None,
        groups: ArrayLike | None = None,
        strictness: float = 1.0,
        fit_intercept: bool = True,
    ) -> None:
        self.error = error
        self.criterion = criterion
        self.keep = keep
        self.groups = groups
        self.strictness = strictness
        self.fit_intercept = fit_intercept

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit each column of ``y`` on the observed ``X``.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (samples, features)
        y : array of shape (samples,) or (samples, targets)
        sample_weight : array of shape (samples,), optional
            Sampling or precision weights. Only their ratios matter.
        clusters : array of shape (samples,), optional
            Rows with the same label, such as a patient's visits, may have dependent noise.

        Returns
        -------
        self
        """
        criterion = as_choice(self.criterion, "criterion", ("average", *CRITERIA))
        X, y = self._validate_noisy(X, y)
        rows = slice(None) if y.ndim == 2 else 0
        self.fits_: list[Any]
        if criterion == "average":
            self.fits_ = self._average(X, y, Squares(), sample_weight, clusters)
            self._set_fits(self.fits_, rows)
        else:
            self.fits_ = self._choose(X, y, sample_weight=sample_weight, clusters=clusters)
            doubts = [doubt for fit in self.fits_ for doubt in self._doubts_of_choice(fit)]
            self._set_fits([fit.as_certain(X.shape[1]) for fit in self.fits_], rows, doubts)
        noise = [fit.root.estimate.noise_variance for fit in self._averaged]
        self.noise_variance_ = np.array(noise)[rows]
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict from true inputs, with ``averaged_coef_``."""
        predicted = self._linear_predictor(X, noisy=False)
        return predicted if self.coef_.ndim == 2 else predicted[:, 0]

    def predict_noisy(self, X: ArrayLike) -> Floats:
        """Predict from inputs that carry the same error as the training data.

        This is `predict` on an estimate of the true inputs, for which neighbours count too.
        """
        predicted = self._linear_predictor(X, noisy=True)
        return predicted if self.coef_.ndim == 2 else predicted[:, 0]

    def plot_criterion(self, target: int = 0, ax: Any = None) -> Any:
        """Plot the best score found at each size of support; returns the axes."""
        import matplotlib.pyplot as plt

        target = self._target(target)
        fit, ax = self._averaged[target], ax or plt.subplots(layout="constrained")[1]
        name = "-2 log posterior" if self.criterion.lower() == "average" else self.criterion.upper()
        ax.plot(fit.scores, "o-", markersize=4, label="best found")
        ax.axvline(len(fit.support), color="C1", linestyle="--", label="selected")
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(xlabel="columns", ylabel=f"{name}, less the empty model's")
        ax.legend()
        return ax

    def _predictor(self) -> tuple[Floats, Any]:
        return self.averaged_coef_, self.averaged_intercept_

    def _choose(self, X: Floats, y: Floats, **given: Any) -> list[SparseFit]:
        given |= {"keep": self.keep, "groups": self.groups}
        given["missing readings"] = True if np.isnan(X).any() else None
        if asked := [name for name, value in given.items() if value is not None]:
            raise InputError(
                f"criterion={self.criterion!r} cannot be combined with {asked[0]}; "
                "leave criterion at its default."
            )
        self._rows, self._kept, self._copies = Rows.plain(1), np.empty(0, np.intp), 0
        self._means = X.mean(axis=0)
        return sparse_regression(
            X,
            y,
            self.error_,
            criterion=self.criterion,
            strictness=self.strictness,
            fit_intercept=bool(self.fit_intercept),
        )

    def _doubts_of_choice(self, fit: SparseFit) -> Iterator[str]:
        if fit.rivals:
            names = self.columns_
            pairs = [
                f"{names[r.column]!r} with {names[r.rival]!r} ({r.correlation:.2f})"
                for r in fit.rivals
            ]
            yield (
                "Selected columns are strongly correlated with unselected ones, so the support "
                f"may be wrong and the intervals too narrow: {listed(pairs, 5)}."
            )
        if fit.full:
            yield (
                "The support is as large as this many rows can judge, so it may be incomplete or "
                "overfitted; the truth may not be sparse."
            )
