"""Noise as ``white * I + diffuse * K``, where K is the covariance of activity spread everywhere.

K stands for brain noise. Work is done in its eigenvectors, where such noise has independent
coordinates.
"""

from functools import cached_property

import numpy as np

from ...._types import Floats
from ...problem.problem import FEWEST_LOCATIONS

_RATIOS = np.append(0, np.geomspace(1e-3, 1e8, 170))  # diffuse / white


class Background:
    """K, from depth-weighted fields (orientations, locations, rank)."""

    def __init__(self, fields: np.ndarray) -> None:
        sample = fields.reshape(-1, fields.shape[2]).astype(float)
        spectrum, self.axes = np.linalg.eigh(sample.T @ sample)
        self.spectrum = spectrum.clip(0) / spectrum.mean()
        if fields.shape[1] < FEWEST_LOCATIONS:
            self.spectrum[:] = 0

    def levels(self, squares: Floats, freedom: Floats, floor: float) -> tuple[Floats, Floats]:
        """Return the likeliest white and diffuse level for each row of squared residuals.

        ``freedom`` is the share of a degree of freedom that the fit left to each residual.
        """
        inverse_shapes, log_shapes = self._shapes
        total, weighted = freedom.sum(axis=1, keepdims=True), squares @ inverse_shapes
        white = np.maximum(weighted / total, floor)
        best = np.argmin(total * np.log(white) + weighted / white + freedom @ log_shapes, axis=1)
        white = white[np.arange(len(best)), best]
        return white, white * _RATIOS[best]

    def weights(self, white: Floats, diffuse: Floats) -> Floats:
        """Return the inverse variances (rows, rank)."""
        return 1 / (white[:, None] + diffuse[:, None] * self.spectrum)

    @cached_property
    def _shapes(self) -> tuple[Floats, Floats]:
        shapes = 1 + np.outer(self.spectrum, _RATIOS)
        return 1 / shapes, np.log(shapes)
