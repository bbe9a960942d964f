"""Error variances that differ from row to row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import as_floats
from .._types import Floats, Ints
from ..exceptions import InputError


@dataclass(frozen=True, eq=False)
class RowVariances:
    """The error variance (n, p) of each reading, and how to tell which rows it belongs to.

    Stated variances go by the rows' ``labels``, or by position. Those from replicates go with the
    mean ``readings``, and any other rows get the variances' mean.
    """

    values: Floats
    labels: Any = None
    readings: Floats | None = None

    @classmethod
    def of(cls, variance: Any) -> "RowVariances | None":
        """Check a table of variances; None if ``variance`` is something else."""
        shape, labels = tuple(getattr(variance, "shape", [])), getattr(variance, "index", None)
        if len(shape) != 2:
            return None
        if shape[0] == shape[1] and np.allclose(
            values := np.asarray(variance, float), values.T, atol=0
        ):
            return None  # a covariance in the wrong place
        values = as_floats(variance, "variance", 2).copy()
        if (values < 0).any():
            raise InputError("variance is negative; a variance is zero or more.")
        return cls(values, labels)

    def matching(self, W: Floats) -> Floats | None:
        """The variances, if they can be those of the rows of ``W``."""
        if len(W) != len(self.values):
            return None
        if self.readings is not None:
            noisy = self.values.any(axis=0) & ~np.isnan(self.readings).all(axis=0)
            if not np.allclose(W[:, noisy], self.readings[:, noisy], 1e-6, 0, equal_nan=True):
                return None
        return self.values

    def aligned(self, count: int, labels: Any) -> "RowVariances":
        """The variances of a design with so many rows, and perhaps their labels."""
        if self.readings is not None:
            return self
        if labels is not None and self.labels is not None and not self.labels.equals(labels):
            rows = self.labels.get_indexer(labels) if self.labels.is_unique else np.array([-1])
            if (rows < 0).any():
                raise InputError(
                    "The row labels of X are not among those of the error's variance; give both "
                    "the same unique labels, or pass arrays to match rows by position."
                )
            return RowVariances(self.values[rows], labels)
        if count != len(self.values):
            raise InputError(
                f"The error model gives variances for {len(self.values)} rows but X has {count}. "
                "To fit on some of the rows, pass both as DataFrames, which are matched by label."
            )
        return self

    def plus(self, other: "RowVariances | Floats") -> "RowVariances":
        """With the variances of other columns, by row or the same in all."""
        if not isinstance(other, RowVariances):
            return replace(self, values=self.values + other)
        if len(other.values) != len(self.values):
            raise InputError("Error models that differ by row must describe the same rows.")
        known = [part.readings for part in (self, other) if part.readings is not None]
        readings = np.fmax.reduce(known) if known else None
        return replace(self, values=self.values + other.values, readings=readings)

    def of_rows(self, rows: Ints, factor: Floats) -> "RowVariances":
        """Some rows, with each column's variances multiplied."""
        return RowVariances(self.values[rows] * factor)

    def of_columns(self, sources: Ints) -> "RowVariances":
        """Some columns; a source of -1 has no error."""
        readings = self.readings
        if readings is not None:
            readings = np.where(sources >= 0, readings[:, sources], np.nan)
        return replace(self, values=self.values[:, sources] * (sources >= 0), readings=readings)
