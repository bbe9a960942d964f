"""Standard errors, intervals, p-values and tables for estimators that end in a corrected refit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit
from sklearn.utils.validation import check_is_fitted

from .._checks import as_number
from .._types import Floats, Ints
from ..corrections.equations import Estimate
from ..corrections.mixture import Mixture
from ..exceptions import InputError
from ._noisy import NoisyModel


@dataclass(frozen=True)
class Refitted:
    """The estimate on a support, and what other supports make of its coefficients.

    Results are for the coefficients and then the intercept. With a mixture, an interval holds both
    the refit's and the mixture's, and a p-value is the larger of the two.
    """

    support: Ints
    estimate: Estimate
    mixture: Mixture | None = None

    @property
    def values(self) -> Floats:
        """The estimates."""
        return np.append(self.estimate.coef, self.estimate.intercept)

    def interval(self, alpha: float) -> Floats:
        """The two ends, as columns."""
        half = stdtrit(self._freedoms, 1 - alpha / 2) * self.estimate.stderr
        ends = np.column_stack([self.values - half, self.values + half])
        if self.mixture is not None and self.support.size:
            lower, upper = self.mixture.interval(alpha).T
            ends[:-1] = np.column_stack(
                [np.fmin(ends[:-1, 0], lower), np.fmax(ends[:-1, 1], upper)]
            )
        return ends

    def p_values(self) -> Floats:
        """Two-sided, for a value of zero."""
        with np.errstate(over="ignore"):
            t = np.abs(self.values) / np.maximum(self.estimate.stderr, 1e-300)
            values = 2 * stdtr(self._freedoms, -t)
            if self.mixture is not None and self.support.size:
                values[:-1] = np.fmax(values[:-1], self.mixture.p_values())
        return values

    @property
    def _freedoms(self) -> Any:
        estimate = self.estimate
        return estimate.degrees_of_freedom if self.mixture is None else estimate.freedoms


class Inference(NoisyModel):
    """Reports sandwich errors. A column outside the support has NaN: it may not be zero."""

    notes_: list[str]
    #: What the exponential of a coefficient is called, if it means something.
    _ratio_name = ""

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """Confidence intervals of the coefficients.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.

        Returns
        -------
        ndarray of shape (features, 2) or (targets, features, 2)
            The lower and upper ends; NaN outside the support.
        """
        alpha = self._alpha(alpha)
        return self._spread_out([refit.interval(alpha) for refit in self._refits])

    @property
    def p_values_(self) -> Floats:
        """Shaped like ``coef_``: the least ``alpha`` at which `conf_int` leaves out zero."""
        check_is_fitted(self)
        if not self._refits:
            return np.full(self.coef_.shape, np.nan)
        return self._spread_out([refit.p_values() for refit in self._refits])

    def covariance(self, target: int = 0) -> Any:
        """A DataFrame of the sandwich covariance of the rows of `table`, given the support."""
        import pandas as pd

        self._alpha(1.0)
        refit = self._refits[self._target(target)]
        rows, names = self._table_rows(refit)
        return pd.DataFrame(refit.estimate.covariance[np.ix_(rows, rows)], names, names)

    def table(self, alpha: float = 0.05, target: int = 0) -> Any:
        """The intercept and the selected columns of one target.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        target : int
            Which column of a 2-D ``y``.

        Returns
        -------
        pandas.DataFrame
            ``estimate``, ``stderr``, ``lower``, ``upper`` and ``p_value``; then, where they apply,
            ``inclusion`` and the odds or rate ratio with its interval.
        """
        import pandas as pd

        alpha = self._alpha(alpha)
        refit = self._refits[self._target(target)]
        (lower, upper), (rows, names) = refit.interval(alpha).T, self._table_rows(refit)
        columns = {"estimate": refit.values, "stderr": refit.estimate.stderr}
        columns |= {"lower": lower, "upper": upper, "p_value": refit.p_values()}
        if refit.mixture is not None:
            columns["inclusion"] = np.append(1 - refit.mixture.at_zero, np.nan)
        if ratio := self._ratio_name:
            ratios = np.exp(np.minimum([refit.values, lower, upper], 700))
            columns |= dict(zip((ratio, "ratio_lower", "ratio_upper"), ratios, strict=True))
        return pd.DataFrame({name: values[rows] for name, values in columns.items()}, names)

    def summary(self, alpha: float = 0.05) -> str:
        """The coefficient table of each target, with whatever limits its use, as text."""
        self._alpha(alpha)
        parts = [f"{type(self).__name__}, error: {self.error or 'none'}"]
        for target, refit in enumerate(self._refits):
            table = self.table(alpha, target).rename_axis(None)
            noise = f"noise SD {np.sqrt(refit.estimate.noise_variance):.3g}, "
            parts.append(
                f"{f'Target {target}: ' if len(self._refits) > 1 else ''}"
                f"{len(refit.support)} of {self.coef_.shape[-1]} columns, "
                f"{'' if self._ratio_name else noise}{100 * (1 - alpha):g}% intervals"
            )
            if len(table):
                parts.append(table.to_string(float_format="{:.4g}".format, col_space=10, na_rep=""))
        return "\n".join(parts + self.notes_)

    def _set_refits(self, refits: Sequence[Refitted]) -> None:
        self._refits = list(refits)
        self.stderr_ = self._spread_out([refit.estimate.stderr for refit in refits])

    def _spread_out(self, results: list[Floats]) -> Floats:
        """Put each target's results for its support in an array like ``coef_``."""
        extra = results[0].shape[1:] if results else ()
        whole = np.full((*np.atleast_2d(self.coef_).shape, *extra), np.nan)
        for row, refit, values in zip(whole, self._refits, results, strict=False):
            row[refit.support] = values[:-1]
        return whole.reshape(*self.coef_.shape, *extra)

    def _table_rows(self, refit: Refitted) -> tuple[Ints, Any]:
        import pandas as pd

        columns = self.columns_
        names = ["(intercept)"] * bool(self.fit_intercept) + [columns[j] for j in refit.support]
        rows = np.arange(-bool(self.fit_intercept), len(refit.support))
        return rows, pd.Index(names, name="column", dtype=object)

    def _alpha(self, alpha: float) -> float:
        check_is_fitted(self)
        if not self._refits:
            raise InputError(
                "A penalised fit has no valid intervals; refit its support without a penalty, "
                "or use SparseRegression."
            )
        return as_number(alpha, "alpha", high=1.0, above_low=True)
