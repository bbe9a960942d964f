"""Covariance matching as a regression in Gram form, with the noise parameters eliminated."""

import numpy as np

from .._types import Floats, Ints
from .arrays import column_products, quadratic_forms, squared
from .noise import Noise


class Matching:
    """``|F (S - R) F^H|^2`` at the best noise is ``energy - 2 correlation'p + p'Gp``.

    Here ``R = A diag(p) A^H + noise``. The columns of ``F A`` are scaled to unit length, so the
    powers ``p`` are ``sizes`` times those of ``A``'s own columns.
    """

    def __init__(
        self, whitener: np.ndarray, A: np.ndarray, covariance: np.ndarray, noise: Noise
    ) -> None:
        self.atoms = whitener @ A
        self.sizes = column_products(self.atoms, self.atoms)
        self.atoms /= np.sqrt(np.where(self.sizes > 0, self.sizes, np.inf))
        self.noise = noise.transformed(whitener)
        self.covariance = whitener @ covariance @ whitener.conj().T
        target = self.covariance - self.noise.known

        # Coordinates in an orthonormal basis of the matrices that the noise can explain.
        self._to_basis = _orthonormaliser(self.noise.gram())
        self._target_noise = self._to_basis @ self.noise.with_matrix(target)
        self._atom_noise = self._to_basis @ self.noise.with_columns(self.atoms)
        self.noise_parameters = len(self._to_basis)

        total = squared(target).sum()
        self.energy = float(max(total - squared(self._target_noise).sum(), 1e-12 * total))
        self.diagonal = (self.sizes > 0) - column_products(self._atom_noise, self._atom_noise)
        self.correlation = quadratic_forms(target, self.atoms)
        self.correlation -= self._target_noise @ self._atom_noise
        explained = self.diagonal < 1e-9
        self.diagonal[explained] = self.correlation[explained] = 0

    def gram(self, rows: Ints, columns: Ints | slice = slice(None)) -> Floats:
        """A block of ``G``."""
        block = squared(self.atoms[:, rows].conj().T @ self.atoms[:, columns])
        block -= self._atom_noise[:, rows].T @ self._atom_noise[:, columns]
        return block * (self.diagonal[columns] > 0)

    def noise_weights(self, powers: Floats) -> Floats:
        """The noise parameters that go best with these powers."""
        return self._to_basis.T @ (self._target_noise - self._atom_noise @ powers)

    def noise_power(self, columns: Ints, powers: Floats) -> Floats:
        """The trace of the best noise for each row of powers. Many columns together can pose as
        noise, which then comes out negative."""
        traces = self._to_basis @ self.noise.with_matrix(np.eye(len(self.atoms)))
        fitted = self._target_noise - powers @ self._atom_noise[:, columns].T
        return fitted @ traces + np.trace(self.noise.known).real

    def solve(self) -> tuple[Floats, np.ndarray]:
        """Least-squares powers of all the columns, clipped at zero, and ``F R F^H``."""
        gram = self.gram(np.arange(len(self.sizes)))
        powers = np.linalg.lstsq(gram, self.correlation)[0].clip(0)
        sources = (self.atoms * powers) @ self.atoms.conj().T
        return powers, sources + self.noise.covariance(self.noise_weights(powers))


def _orthonormaliser(gram: Floats) -> Floats:
    """``T`` with ``T gram T' = I``; it has fewer rows if the structure is redundant."""
    norms = np.sqrt(gram.diagonal())
    norms = np.where(norms > 0, norms, np.inf)
    values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
    kept = values > 1e-10
    return (vectors[:, kept] / np.sqrt(values[kept])).T / norms


def best_orientations(
    whitener: np.ndarray, blocks: np.ndarray, covariance: np.ndarray, noise: Noise
) -> np.ndarray:
    """For each block of (sensors, locations, k), the direction that most exceeds the noise."""
    silent = Matching(whitener, np.empty((len(blocks), 0)), covariance, noise)
    excess = silent.covariance - silent.solve()[1]
    white = np.tensordot(whitener, blocks, 1)
    right = white.transpose(1, 0, 2)
    left = right.conj().mT
    values, vectors = np.linalg.eigh(left @ right)
    # Directions that the sensors hardly see, like a radial dipole in a sphere, are left out.
    visible = values > 1e-6 * values[:, -1:]
    to_unit = vectors / np.sqrt(np.where(visible, values, np.inf))[:, None]
    scores = (
        to_unit.conj().mT @ (left @ np.tensordot(excess, white, 1).transpose(1, 0, 2)) @ to_unit
    )
    scores -= np.abs(scores).sum() * np.eye(blocks.shape[2]) * ~visible[:, None]
    directions = (to_unit @ np.linalg.eigh(scores)[1][..., -1:])[..., 0]
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    directions = directions * largest.conj()
    return directions / np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
