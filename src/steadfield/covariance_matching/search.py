"""One pass of COM-Lasso: weigh, select, refit and re-test."""

from dataclasses import dataclass, replace

import numpy as np

from ..exceptions import InputError
from .arrays import squared
from .matching import Matching, best_orientations
from .noise import Noise
from .result import CovarianceFit
from .support import Refit, select_support
from .weighting import inverse_root


@dataclass(frozen=True)
class Search:
    """Checked input. ``blocks`` is (sensors, sources, orientations); ``rows`` spans the data."""

    blocks: np.ndarray
    covariance: np.ndarray
    snapshots: float
    noise: Noise
    rows: np.ndarray
    most: int

    def fit(self, loading: float) -> CovarianceFit:
        """Fit as if each sensor had further, known noise: ``loading`` times its own power."""
        rank, is_complex = len(self.rows), np.iscomplexobj(self.covariance)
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
        entries = (rank**2 if is_complex else rank * (rank + 1) // 2) - matching.noise_parameters
        if entries < 2:
            raise InputError(
                f"Data of rank {rank} leave nothing to match once the noise is fitted; "
                "use more sensors or a noise structure with fewer unknowns."
            )
        degrees = self.snapshots * (2 if is_complex else 1)
        # Real noise would scatter; without that the path chases the grid's error for ever.
        scatter = 2 * entries / degrees if loading else 0.0
        support = select_support(matching, entries, self.most, scatter)

        # A source must also stand out in the exact likelihood: few snapshots give heavy tails.
        hurdle = 2 * np.log(A.shape[1]) + np.log(self.snapshots)
        while True:
            refit = Refit(whitener, A[:, support], covariance, noise)
            evidence = degrees * refit.log_likelihood_ratios()
            if evidence.min(initial=np.inf) > hurdle:
                break
            support = np.delete(support, evidence.argmin())
        fitted_noise = self.noise.covariance(refit.noise_weights)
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
