"""Repeated readings of a design, some of which may be missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_finite
from .._types import Floats, Ints
from ..exceptions import InputError
from .base import column_names
from .by_row import RowVariances

# An offset between readings is real at this many standard errors, judged on enough pairs.
_DRIFT, _FEWEST_PAIRS = 4.0, 20


@dataclass(frozen=True)
class Replicates:
    """``values`` is (readings, n, p), with NaN where a reading was not taken."""

    values: Floats
    names: tuple[str, ...] | None = None
    index: Any = None

    @classmethod
    def of(cls, readings: Any) -> "Replicates":
        """Check readings as `AdditiveError.from_replicates` takes them."""
        listed = isinstance(readings, list | tuple) and len(readings) > 0
        tables = listed and all(hasattr(reading, "columns") for reading in readings)
        names = column_names(readings[0]) if tables else None
        if names is not None:
            if any(set(table.columns) != set(names) for table in readings):
                raise InputError("The tables of readings must all have the same column names.")
            readings = [table[list(names)] for table in readings]
        if listed and all(hasattr(reading, "reindex") for reading in readings):
            readings = _aligned(readings)
        try:
            values = np.asarray(readings, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"readings must be numbers, all of one shape ({error}).") from error
        if values.ndim == 2:
            values = (values if listed else values.T)[:, :, None]
        if values.ndim != 3 or not 2 <= len(values) <= values.shape[1]:
            raise InputError(
                "Pass a list of two or more readings of the same rows, each (n,) or (n, p), "
                "and more rows than readings."
            )
        for reading in values:
            check_finite(np.where(np.isnan(reading), 0.0, reading), "A reading", names)
        return cls(_without_drift(values), names, readings[0].index if names else None)

    @property
    def counts(self) -> Ints:
        return np.count_nonzero(~np.isnan(self.values), axis=0)

    @property
    def degrees_of_freedom(self) -> Floats:
        return np.maximum(self.counts - 1.0, 0).sum(axis=0)

    def mean(self) -> Floats:
        """The mean reading (n, p); NaN where there is none."""
        counts = self.counts
        return np.nansum(self.values, axis=0) / np.where(counts > 0, counts, np.nan)

    def labelled_mean(self) -> Any:
        """The mean reading, as a DataFrame if the readings were."""
        if self.names is None:
            return self.mean()
        import pandas as pd

        return pd.DataFrame(self.mean(), self.index, list(self.names))

    def row_variances(self) -> RowVariances | None:
        """The error variance of each mean, if rows were read unequally often."""
        counts, one = self.counts, self.error_covariance(correlated=False, of_mean=False)
        fewest = np.where(counts > 0, counts, len(self.values)).min(axis=0)
        if not ((fewest < counts.max(axis=0)) & (one > 0)).any():
            return None
        of_mean = self.error_covariance(correlated=False, of_mean=True)
        values = np.where(counts > 0, one / np.maximum(counts, 1), of_mean)
        return RowVariances(values, readings=self.mean())

    def tails(self) -> Floats:
        """The sampling variance of each pooled variance over that for Gaussian errors, or 1."""
        repeats = np.maximum(self.counts - 1.0, 0)
        squares = np.nansum((self.values - self.mean()) ** 2, axis=0)
        shares = squares / np.maximum(squares.sum(axis=0), 1e-300)
        total = np.maximum(repeats.sum(axis=0), 1)
        return np.maximum(np.sum((shares - repeats / total) ** 2, axis=0) * total / 2, 1.0)

    def error_covariance(self, correlated: bool, of_mean: bool) -> Floats:
        """The pooled covariance within rows (or its diagonal), of one reading or of the mean."""
        repeats, counts = self.degrees_of_freedom, self.counts
        if not repeats.any():
            raise InputError("No row was read twice, so the error cannot be estimated.")
        deviations = np.nan_to_num(self.values - self.mean()).reshape(-1, len(repeats))
        # Equal readings have no error, whatever rounding did to their mean.
        noisy = (np.fmax.reduce(self.values) > np.fmin.reduce(self.values)).any(axis=0)
        weight = noisy / np.maximum(repeats, 1)
        if of_mean:
            rows = np.maximum(np.count_nonzero(counts, axis=0), 1)
            weight *= ((counts > 0) / np.maximum(counts, 1)).sum(axis=0) / rows
        deviations *= np.sqrt(weight)
        if not correlated:
            return np.square(deviations).sum(axis=0)
        missing = np.isnan(self.values[:, :, noisy])
        if (missing != missing[:, :, :1]).any():
            raise InputError(
                "With correlated=True the columns with error must be missing together; "
                "drop incomplete readings or use correlated=False."
            )
        return deviations.T @ deviations


def _aligned(readings: Any) -> list[Any]:
    """Put pandas readings in the rows of the first. Those that share no label go by position."""
    rows, aligned = readings[0].index, []
    for reading in readings:
        shared = reading.index.isin(rows)
        if shared.any() and not reading.index.equals(rows):
            if not (shared.all() and rows.is_unique and reading.index.is_unique):
                raise InputError(
                    "The readings' row labels differ. Give each row one label and put the reading "
                    "that has every row first, or pass arrays to match rows by position."
                )
            reading = reading.reindex(rows)
        aligned.append(reading)
    return aligned


def _without_drift(values: Floats) -> Floats:
    """Bring readings that run higher or lower than the first to the level of them all.

    A shift that all rows share attenuates nothing, so counting it as error would overcorrect.
    """
    differences = values - values[0]
    pairs = np.maximum(np.count_nonzero(~np.isnan(differences), axis=1, keepdims=True), 1)
    offsets = np.nansum(differences, axis=1, keepdims=True) / pairs
    stderr = np.sqrt(np.nansum((differences - offsets) ** 2, axis=1, keepdims=True)) / pairs
    offsets *= (np.abs(offsets) > _DRIFT * stderr) & (pairs >= _FEWEST_PAIRS)
    taken = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    level = (taken * offsets).sum(axis=0) / np.maximum(taken.sum(axis=0), 1)
    return values - (offsets - level)
