"""The second moments of a design's error, and covariances that may be given by their diagonal."""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Floats, Ints


@dataclass(frozen=True)
class Moments:
    """An observed design and the second moment of its error.

    Attributes
    ----------
    design : (n, p)
        The observed design, rescaled if need be so that its mean is the true design.
    covariance : (p,) or (p, p)
        The error covariance of a row, averaged over rows; only its diagonal if that is all.
    relative : (p,) or (p, p), optional
        For multiplicative error: row ``w`` has the error covariance ``relative * outer(w, w)``.
    degrees_of_freedom : (p,), optional
        Of the estimate of each variance, if it is not known exactly.
    by_row : (n, p), optional
        Each entry's error variance, if rows differ and columns' errors are independent.
    """

    design: Floats
    covariance: Floats
    relative: Floats | None = None
    degrees_of_freedom: Floats | None = None
    by_row: Floats | None = None

    @property
    def variance(self) -> Floats:
        """The error variance of each column."""
        return self.covariance if self.covariance.ndim == 1 else np.diag(self.covariance)

    def take(self, columns: Ints) -> "Moments":
        """The moments of some columns."""
        return Moments(
            self.design[:, columns],
            restrict(self.covariance, columns),
            None if self.relative is None else restrict(self.relative, columns),
            None if self.degrees_of_freedom is None else self.degrees_of_freedom[columns],
            None if self.by_row is None else self.by_row[:, columns],
        )

    def scaled(self, factor: float) -> "Moments":
        """The moments if the error covariance were ``factor`` times as large."""
        relative = None if self.relative is None else factor * self.relative
        by_row = None if self.by_row is None else factor * self.by_row
        covariance = factor * self.covariance
        return Moments(self.design, covariance, relative, self.degrees_of_freedom, by_row)

    def with_exact(self, columns: list[Floats]) -> "Moments":
        """With some more columns, which have no error."""
        if not columns:
            return self
        more, counts = (0, len(columns)), self.degrees_of_freedom
        return Moments(
            np.column_stack([self.design, *columns]),
            np.pad(self.covariance, more),
            None if self.relative is None else np.pad(self.relative, more),
            None if counts is None else np.pad(counts, more, constant_values=np.inf),
            None if self.by_row is None else np.pad(self.by_row, ((0, 0), more)),
        )

    def of_rows(self, rows: Ints) -> "Moments":
        """The moments of some rows."""
        by_row = None if self.by_row is None else self.by_row[rows]
        part = replace(self, design=self.design[rows], by_row=by_row)
        return replace(part, covariance=part.averaged(np.ones(len(rows))))

    def averaged(self, weights: Floats) -> Floats:
        """The mean over rows of the weight times the error covariance, shaped as ``covariance``."""
        W, weights = self.design, weights / len(weights)
        if self.by_row is not None:
            return weights @ self.by_row
        if self.relative is None:
            return self.covariance * weights.sum()
        if self.relative.ndim == 2:
            return self.relative * ((W.T * weights) @ W)
        return self.relative * np.einsum("i,ij,ij->j", weights, W, W)

    def row_products(self, coef: Floats) -> Floats:
        """Each row's error covariance times ``coef``; broadcasts to (n, p)."""
        if self.by_row is not None:
            return self.by_row * coef
        if self.relative is None:
            return times(coef, self.covariance)
        return self.design * times(self.design * coef, self.relative)

    def product_covariance(self, coef: Floats) -> Floats:
        """The sampling covariance of ``covariance @ coef``, taking the estimate to be Wishart."""
        if self.degrees_of_freedom is None:
            return np.zeros((len(coef), len(coef)))
        product = times(coef, self.covariance)
        if self.covariance.ndim == 1:
            return np.diag(2 * product**2 / self.degrees_of_freedom)
        spread = self.covariance * (coef @ product) + np.outer(product, product)
        return spread / self.degrees_of_freedom.min(initial=np.inf)


def times(rows: Floats, covariance: Floats) -> Floats:
    """``rows @ covariance``, for a covariance that may be given by its diagonal."""
    return rows @ covariance if covariance.ndim == 2 else rows * covariance


def restrict(covariance: Floats, columns: Ints) -> Floats:
    """The part of a covariance, or of its diagonal, that belongs to some columns."""
    return covariance[np.ix_(*[columns] * covariance.ndim)]


def error_rows(covariance: Floats, columns: Ints) -> Floats:
    """Some rows of a covariance that may be given by its diagonal."""
    if covariance.ndim == 2:
        return covariance[columns]
    rows = np.zeros((len(columns), len(covariance)))
    rows[np.arange(len(columns)), columns] = covariance[columns]
    return rows


def in_units(covariance: Floats, scale: Floats) -> Floats:
    """The covariance, or its diagonal, of columns that are divided by ``scale``."""
    return covariance / (np.outer(scale, scale) if covariance.ndim == 2 else scale**2)


def as_matrix(covariance: Floats) -> Floats:
    """A covariance in full."""
    return covariance if covariance.ndim == 2 else np.diag(covariance)


def covariance_root(covariance: Floats) -> Floats:
    """The factor that, through `times`, gives standard normal rows this covariance."""
    if covariance.ndim < 2:
        return np.sqrt(covariance)
    # The root of the correlations is unique and blind to units, so seeded draws are too.
    scale = np.sqrt(np.maximum(np.diag(covariance), 0))
    divisor = np.where(scale > 0, scale, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(divisor, divisor))
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T * scale
