"""The window reduced to a few temporal components, in coordinates that suit the noise model.

Each component's noise is ``white * I + diffuse * K``, with its own two levels. K is the covariance
of activity spread over the whole source space: it stands for brain noise that the covariance
missed, and for the smooth misfit of a wrong conductor. K is diagonal in these coordinates.

Whatever the noise's correlation in time, its singular vectors in space have no preferred
direction. So a component is one effective sample, however many samples it was made from, and its
noise level can be read from its own residual.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np

from ..._types import Floats
from ..problem import Problem

_MOST_COMPONENTS = 12
_RATIOS = np.append(0, np.geomspace(1e-3, 1e6, 140))  # diffuse / white
_PRECISION = 1e-3  # of the strongest component: no field is modelled better than this


@dataclass(frozen=True, eq=False)
class Components:
    whitener: Floats  # (rank, channels), into the eigenvectors of K
    spectrum: Floats  # (rank,), K's eigenvalues, of mean 1
    gain: np.ndarray  # (orientations, locations, rank), single precision, depth-weighted
    scale: Floats  # (locations, orientations), the depth weights
    window: Floats  # (rank, times)

    @classmethod
    def of(cls, problem: Problem) -> Self:
        space = problem.sources
        scale = problem.column_scale().reshape(-1, space.n_orient)
        blocks = problem.gain.reshape(problem.rank, *scale.shape)
        gain = (blocks * scale).transpose(2, 1, 0).astype(np.float32, order="C")
        sample = gain[:, :: -(-len(scale) // 1000)].reshape(-1, problem.rank).astype(float)
        spectrum, axes = np.linalg.eigh(sample.T @ sample)
        spectrum = spectrum.clip(0) / spectrum.mean()
        gain = gain @ axes.astype(np.float32)
        return cls(axes.T @ problem.whitener, spectrum, gain, scale, axes.T @ problem.data)

    @cached_property
    def courses(self) -> Floats:
        """Orthonormal time courses (components, times) of the leading dipole-like components."""
        rank = len(self.window)
        courses = _leading_courses(self.window, min(_MOST_COMPONENTS, ceil(rank / 4)))
        data = courses @ self.window.T
        likeness = np.sum((self.gain @ data.T.astype(np.float32)) ** 2, axis=0).max(axis=0)
        chance = min(np.log(len(self.scale)) + 2, rank / 8) / rank
        power = np.sum(data**2, axis=1)
        kept = (likeness > chance * power) & (power > _PRECISION**2 * power[0])
        kept[0] = True
        return courses[kept]

    @cached_property
    def data(self) -> Floats:
        """The components, (components, rank)."""
        return self.courses @ self.window.T

    @cached_property
    def power(self) -> Floats:
        return np.sum(self.data**2, axis=1)

    @cached_property
    def precision(self) -> Floats:
        return self.whitener.T @ self.whitener

    def noise_levels(self, squares: Floats, freedom: Floats) -> tuple[Floats, Floats]:
        """Return the likeliest white and diffuse level of each component.

        ``squares`` are its squared residuals, and ``freedom`` the share of a degree of freedom
        that the fit left to each.
        """
        inverse_shapes, log_shapes = self._shapes
        total, weighted = freedom.sum(axis=1, keepdims=True), squares @ inverse_shapes
        white = np.maximum(weighted / total, _PRECISION**2 * self.power[0] / len(self.spectrum))
        best = np.argmin(total * np.log(white) + weighted / white + freedom @ log_shapes, axis=1)
        white = white[np.arange(len(best)), best]
        return white, white * _RATIOS[best]

    def weights(self, white: Floats, diffuse: Floats) -> Floats:
        """Return the inverse noise variances (components, rank)."""
        return 1 / (white[:, None] + diffuse[:, None] * self.spectrum)

    @cached_property
    def _shapes(self) -> tuple[Floats, Floats]:
        shapes = 1 + np.outer(self.spectrum, _RATIOS)
        return 1 / shapes, np.log(shapes)


def _leading_courses(window: Floats, most: int) -> Floats:
    """The first right singular vectors, through the smaller Gram matrix."""
    if window.shape[1] <= len(window):
        return np.linalg.eigh(window.T @ window)[1][:, ::-1][:, :most].T
    patterns = np.linalg.eigh(window @ window.T)[1][:, ::-1][:, :most]
    return np.linalg.qr(window.T @ patterns)[0].T
