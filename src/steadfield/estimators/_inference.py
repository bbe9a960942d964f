"""Standard errors, intervals and tables for estimators that end in a corrected refit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.utils.validation import check_is_fitted

from .._checks import as_number
from .._types import Floats, Ints
from ..corrections.refit import Estimate
from ..exceptions import InputError
from ._noisy import NoisyRegressor


class RefittedRegressor(NoisyRegressor):
    """Reports sandwich errors. They take the selected columns as given."""

    notes_: list[str]

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """Intervals of level ``1 - alpha``, shaped like ``coef_`` plus an axis for the two ends.

        A column that was not selected has NaN: it was not estimated, and may not be zero.
        """
        half = self._quantiles(alpha)[:, None] * np.atleast_2d(self.stderr_)
        half = half.reshape(self.coef_.shape)
        return np.stack([self.coef_ - half, self.coef_ + half], axis=-1)

    def table(self, alpha: float = 0.05, target: int = 0) -> Any:
        """A DataFrame of the intercept and the selected columns of one target."""
        import pandas as pd

        quantiles = self._quantiles(alpha)
        support, estimate = self._refits[self._target(target)]
        names = np.array(self._names(), dtype=object)[support]
        coef, stderr = estimate.coef, estimate.stderr[:-1]
        if self.fit_intercept:
            names = np.append("(intercept)", names)
            coef = np.append(np.ravel(self.intercept_)[target], coef)
            stderr = np.append(estimate.stderr[-1], stderr)
        half = quantiles[target] * stderr
        columns = {"estimate": coef, "stderr": stderr, "lower": coef - half, "upper": coef + half}
        return pd.DataFrame(columns, pd.Index(names, name="column"))

    def summary(self, alpha: float = 0.05) -> str:
        """The coefficient table of each target, with whatever limits its use, as text."""
        self._quantiles(alpha)
        parts = [f"{type(self).__name__}, error: {self.error or 'none'}"]
        for target, (support, estimate) in enumerate(self._refits):
            table = self.table(alpha, target).rename_axis(None)
            parts.append(
                f"{f'Target {target}: ' if len(self._refits) > 1 else ''}"
                f"{len(support)} of {self.n_features_in_} columns, "
                f"noise SD {np.sqrt(estimate.noise_variance):.3g}, {100 * (1 - alpha):g}% intervals"
            )
            if len(table):
                parts.append(table.to_string(float_format="{:.4g}".format, col_space=10))
        return "\n".join(parts + self.notes_)

    def _set_refits(self, refits: Sequence[tuple[Ints, Estimate]]) -> None:
        self._refits = list(refits)
        self.stderr_ = np.full(self.coef_.shape, np.nan)
        for target, (support, estimate) in enumerate(refits):
            np.atleast_2d(self.stderr_)[target, support] = estimate.stderr[:-1]

    def _quantiles(self, alpha: float) -> Floats:
        check_is_fitted(self)
        if not self._refits:
            raise InputError(
                "A penalised fit has no valid intervals; refit its support without a penalty, "
                "or use SparseRegression."
            )
        alpha = as_number(alpha, "alpha", high=1.0, above_low=True)
        return stdtrit([estimate.degrees_of_freedom for _, estimate in self._refits], 1 - alpha / 2)
