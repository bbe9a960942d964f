"""A noisy design in standard units, made once for all targets."""

from dataclasses import dataclass

import numpy as np

from .._types import Bools, Floats
from ..error_models.moments import Moments
from ..solvers.rows import Rows


@dataclass(frozen=True)
class Standardised:
    """``X`` is ``(design - mean) / scale``, with 0 for a missing reading and for a constant.

    ``covariance`` is the error's weighted mean over the readings, in the data's units.
    """

    X: Floats
    mean: Floats
    scale: Floats
    missing: Bools | None
    covariance: Floats
    moments: Moments
    rows: Rows
    fit_intercept: bool
    varies: Bools

    @classmethod
    def of(cls, moments: Moments, rows: Rows, fit_intercept: bool) -> "Standardised":
        """Centre, if there is an intercept, and scale to a weighted mean square of one."""
        W, missing = moments.design, None
        covariance = moments.averaged(rows.weights) if rows.weighted else moments.covariance
        if np.isnan(np.ones(len(W)) @ W).any():
            missing = np.isnan(W)
            seen = rows.mean(~missing)
            first = W[missing.argmin(axis=0), np.arange(W.shape[1])]
            filler = first + rows.mean(np.where(missing, 0.0, W - first)) / seen
            W = np.where(missing, filler, W)
            if moments.by_row is not None:
                covariance = rows.mean(np.where(missing, 0.0, moments.by_row)) / seen
        # Taking off a row first makes a constant column exactly zero.
        mean = W[0] * fit_intercept
        X = W - mean
        if fit_intercept:
            X -= (shift := rows.mean(X))
            mean = mean + shift
        if rows.weighted:
            squares = np.einsum("i,ij,ij->j", rows.weights, X, X)
        else:
            squares = np.einsum("ij,ij->j", X, X)
        scale = np.where(squares > 0, np.sqrt(squares / len(X)), 1.0)
        X *= 1 / scale
        return cls(X, mean, scale, missing, covariance, moments, rows, fit_intercept, squares > 0)
