"""Noise covariances that are linear in their unknowns: ``known + sum_l h_l Q_l``."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice
from .._types import Floats
from ..exceptions import InputError
from .arrays import as_hermitian, as_matrix, column_products, quadratic_forms, squared


@dataclass(frozen=True)
class MatrixNoise:
    """A known part, and a stack of Hermitian matrices with unknown weights."""

    known: np.ndarray
    basis: np.ndarray

    def transformed(self, rows: np.ndarray) -> "MatrixNoise":
        """The structure of ``rows @ noise``."""
        return MatrixNoise(rows @ self.known @ rows.conj().T, rows @ self.basis @ rows.conj().T)

    def gram(self) -> Floats:
        flat = self.basis.reshape(len(self.basis), self.known.size)
        return (flat @ flat.conj().T).real

    def with_matrix(self, matrix: np.ndarray) -> Floats:
        return np.einsum("lij,ji->l", self.basis, matrix).real

    def with_columns(self, columns: np.ndarray) -> Floats:
        forms = [quadratic_forms(matrix, columns) for matrix in self.basis]
        return np.reshape(forms, (len(self.basis), columns.shape[1]))

    def with_pairs(self, left: np.ndarray, right: np.ndarray) -> Floats:
        forms = [column_products(left, matrix @ right) for matrix in self.basis]
        return np.reshape(forms, (len(self.basis), left.shape[1]))

    @property
    def has_variances(self) -> bool:
        """Whether the weights are scales, which cannot be negative."""
        return len(self.basis) == 1 and np.trace(self.basis[0]).real > 0

    def covariance(self, weights: Floats) -> np.ndarray:
        weights = weights.clip(0) if self.has_variances else weights
        return self.known + np.tensordot(weights, self.basis, 1)


@dataclass(frozen=True)
class DiagonalNoise:
    """A variance for each sensor. Each ``Q_l`` is the outer product of a column of ``patterns``."""

    known: np.ndarray
    patterns: np.ndarray

    def transformed(self, rows: np.ndarray) -> "DiagonalNoise":
        """The structure of ``rows @ noise``."""
        return DiagonalNoise(rows @ self.known @ rows.conj().T, rows @ self.patterns)

    def gram(self) -> Floats:
        return self.with_columns(self.patterns)

    def with_matrix(self, matrix: np.ndarray) -> Floats:
        return column_products(self.patterns, matrix @ self.patterns)

    def with_columns(self, columns: np.ndarray) -> Floats:
        return squared(self.patterns.conj().T @ columns)

    def with_pairs(self, left: np.ndarray, right: np.ndarray) -> Floats:
        return ((self.patterns.conj().T @ left).conj() * (self.patterns.conj().T @ right)).real

    @property
    def has_variances(self) -> bool:
        return True

    def covariance(self, weights: Floats) -> np.ndarray:
        return self.known + (self.patterns * weights.clip(0)) @ self.patterns.conj().T


Noise = MatrixNoise | DiagonalNoise


def as_noise(noise: str | ArrayLike, sensors: int) -> Noise:
    """The structure that the ``noise`` argument of `com_lasso` stands for."""
    nothing = np.zeros((sensors, sensors))
    if isinstance(noise, str):
        if as_choice(noise, "noise", ("white", "diagonal")) == "white":
            return MatrixNoise(nothing, np.eye(sensors)[None])
        return DiagonalNoise(nothing, np.eye(sensors))
    matrices = as_matrix(noise, "noise", (2, 3))
    if matrices.ndim == 2:
        return MatrixNoise(as_hermitian(matrices, "noise", sensors), nothing[None][:0])
    if matrices.shape[1:] != nothing.shape:
        raise InputError(f"noise has shape {matrices.shape}; each matrix must be {nothing.shape}.")
    for index, matrix in enumerate(matrices):
        if np.abs(matrix - matrix.conj().T).max() > 1e-6 * np.abs(matrix).max():
            raise InputError(f"noise[{index}] is not symmetric; add its (conjugate) transpose.")
    return MatrixNoise(nothing, matrices)
