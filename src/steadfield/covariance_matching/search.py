"""One pass of COM-Lasso: weigh, select, refit and re-test."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._types import Floats
from ..exceptions import InputError
from .arrays import squared
from .matching import Matching, best_orientations
from .noise import Noise
from .result import CovarianceFit
from .support import PowerRefit, select_support
from .weighting import inverse_root

POOR_MISFIT = 1.5
_LEAST_NOISE = 0.05


@dataclass(frozen=True)
class CovarianceSearch:
    """Checked input. ``blocks`` is (sensors, sources, orientations); ``rows`` spans the data."""

    blocks: np.ndarray
    covariance: np.ndarray
    snapshots: float
    noise: Noise
    rows: np.ndarray
    most: int

    @property
    def degrees(self) -> float:
        """The number of real snapshots."""
        return self.snapshots * (2 if np.iscomplexobj(self.covariance) else 1)

    @property
    def entries(self) -> int:
        """The number of real values in the covariance."""
        rank = len(self.rows)
        return rank**2 if np.iscomplexobj(self.covariance) else rank * (rank + 1) // 2

    @property
    def least_gain(self) -> float:
        """Twice the log-likelihood that a source must add."""
        return 2 * np.log(self.blocks.shape[1]) + np.log(self.snapshots)

    @cached_property
    def spectrum(self) -> tuple[Floats, np.ndarray]:
        """Eigenvalues and eigenvectors of the covariance, in the coordinates of ``rows``."""
        return np.linalg.eigh(self.rows @ self.covariance @ self.rows.conj().T)

    @cached_property
    def noise_floor(self) -> Floats:
        """The least of each noise weight: a small share of what the quietest directions hold."""
        values, vectors = self.spectrum
        filled = values > 1e-14 * values[-1]
        whitener = (vectors[:, filled] / np.sqrt(values[filled])).conj().T @ self.rows
        precision = self.noise.transformed(whitener).with_matrix(np.eye(len(whitener)))
        if not self.noise.has_variances:
            return np.full(len(precision), -np.inf)
        return _LEAST_NOISE / np.where(precision > 0, precision, np.inf)

    def fit(self, loading: float) -> CovarianceFit:
        """Fit as if each sensor had further, known noise: ``loading`` times its own power."""
        rank, degrees = len(self.rows), self.degrees
        diagonal = np.diag(self.covariance.diagonal().real)
        covariance = self.covariance + loading * diagonal
        noise = replace(self.noise, known=self.noise.known + loading * diagonal)
        shrinkage = 0.0 if self.snapshots >= 4 * rank else min(1.0, rank / self.snapshots)
        whitener = self._whitener((1 - shrinkage) * covariance + shrinkage * diagonal)

        A, orientations = self.blocks[..., 0], np.ones((self.blocks.shape[1], 1))
        if self.blocks.shape[2] > 1:
            orientations = best_orientations(whitener, self.blocks, covariance, noise)
            A = np.einsum("mlk,lk->ml", self.blocks, orientations)
        matching = Matching(whitener, A, covariance, noise)
        entries = self.entries - matching.noise_parameters
        if entries < 2:
            raise InputError(
                f"Data of rank {rank} leave nothing to match once the noise is fitted; "
                "use more sensors or a noise structure with fewer unknowns."
            )
        # Real noise would scatter; without that the path chases the grid's error for ever.
        scatter = 2 * entries / degrees if loading else 0.0
        support = select_support(matching, entries, self.most, scatter)

        # A source must also stand out in the exact likelihood: few snapshots give heavy tails.
        while True:
            refit = PowerRefit(whitener, A[:, support], covariance, noise)
            evidence = degrees * refit.log_likelihood_ratios()
            if evidence.min(initial=np.inf) > self.least_gain:
                break
            support = np.delete(support, evidence.argmin())
        fitted_noise = self.noise.covariance(np.maximum(refit.noise_weights, self.noise_floor))
        fit = CovarianceFit(support, refit.power, orientations[support], fitted_noise, 0.0, rank)
        return replace(fit, misfit=degrees / 2 * self.distance(fit, 0) / (entries - len(support)))

    def distance(self, fit: CovarianceFit, loading: float) -> float:
        """``tr[W (S - R) W (S - R)]``, with ``W`` the inverse of the fitted ``R`` after loading."""
        columns = np.einsum("mlk,lk->ml", self.blocks[:, fit.support], fit.orientation)
        model = (columns * fit.power) @ columns.conj().T + fit.noise_covariance
        whitener = self._whitener(model + loading * np.diag(self.covariance.diagonal()))
        return float(squared(whitener @ (self.covariance - model) @ whitener.conj().T).sum())

    def _whitener(self, covariance: np.ndarray) -> np.ndarray:
        return inverse_root(self.rows @ covariance @ self.rows.conj().T) @ self.rows
