"""The time courses that a response may have, and how surprising a measured one is.

A course is matched against small subspaces: deflections of several widths at every latency, and
everything below each of several frequencies. Fewer dimensions gather less noise.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...._types import Floats
from ...problem.spectrum import Spectrum, cosine_transform

SLOWEST = 4  # cosines in the first octave
_CLOCK = 1024  # points that stand for a longer window
_NARROWEST = 64  # deflections to a window


@dataclass(frozen=True, eq=False)
class Waveforms:
    """Subspaces of the whitened cosines.

    In order: each deflection alone, each with its two derivatives, and each low band.
    """

    deflections: Floats  # (deflections, 3, bins), orthonormal rows
    bands: np.ndarray  # how many of the slowest cosines each holds
    log_counts: Floats  # (subspaces,), of how many like it each is one

    @classmethod
    def on(cls, spectrum: Spectrum) -> Self:
        bins, points = len(spectrum.cosines), min(len(spectrum.spreads), _CLOCK)
        counts = [n for n in 2 ** np.arange(2, _NARROWEST.bit_length()) if n <= 1.2 * bins]
        counts = counts if bins >= 6 else []
        each = np.repeat(counts, counts).astype(float)
        centres = np.array([index + 0.5 for count in counts for index in range(count)])
        offsets = each[:, None] * (np.arange(points) + 0.5) / points - centres[:, None]
        shapes = np.exp(-(offsets[:, None] ** 2) / 2) * offsets[:, None] ** np.arange(3)[:, None]
        shapes = cosine_transform(shapes)[..., spectrum.cosines.clip(max=points - 1)]
        shapes *= (spectrum.cosines < points) / spectrum.spreads[spectrum.cosines]
        bands = np.unique(np.minimum(2 ** np.arange(2, bins.bit_length() + 2), bins))
        log_counts = np.log(np.r_[each, each, np.ones(len(bands))])
        return cls(_orthonormal(shapes), bands, log_counts)

    @property
    def dimensions(self) -> Floats:
        return np.r_[np.repeat([1.0, 3.0], len(self.deflections)), self.bands]

    def rescaled(self, spreads: Floats) -> Self:
        """The same waveforms, for courses that are divided by ``spreads`` (bins,)."""
        return type(self)(_orthonormal(self.deflections / spreads), self.bands, self.log_counts)

    def coordinates(self, courses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what :meth:`products` needs of courses (..., bins)."""
        shapes = self.deflections.transpose(2, 1, 0).astype(courses.dtype)
        scores = courses @ shapes.reshape(len(shapes), -1)
        return scores.reshape(*courses.shape[:-1], *shapes.shape[1:]), courses

    def products(self, first: tuple, second: tuple) -> np.ndarray:
        """Return the inner products (..., subspaces) of two courses' parts in each subspace."""
        terms = first[0] * second[0]
        below = np.arange(first[1].shape[-1])[:, None] < self.bands
        banded = (first[1] * second[1]) @ below.astype(terms.dtype)
        return np.concatenate([terms[..., 0, :], terms.sum(axis=-2), banded], axis=-1)

    def surprises(self, energies: np.ndarray, freedom: float = np.inf) -> np.ndarray:
        """Return the surprise of energies (..., subspaces), less the log of their number."""
        sizes, counts = (v.astype(energies.dtype) for v in (self.dimensions, self.log_counts))
        return surprise(energies, sizes, freedom) - counts

    def scores(self, course: Floats, freedom: float = np.inf) -> Floats:
        """Return one course's surprise in each subspace."""
        coordinates = self.coordinates(course)
        return self.surprises(self.products(coordinates, coordinates), freedom)

    def basis(self, subspace: int) -> Floats:
        count, _, bins = self.deflections.shape
        if subspace >= 2 * count:
            return np.eye(self.bands[subspace - 2 * count], bins)
        return self.deflections[subspace % count, : 1 if subspace < count else 3]

    def denoised(self, course: Floats) -> Floats:
        """Keep a course's best subspace, and of each octave of the rest what exceeds the noise."""
        index = int(self.scores(course).argmax())
        basis = self.basis(index)
        main = course @ basis.T @ basis
        return main + shrunk(course - main)


def surprise(energies: Any, dimensions: Any, freedom: float) -> Any:
    """Return minus the log chance, by Chernoff's bound, that noise has so much energy.

    Its variance is one in each dimension, known to so many degrees of ``freedom``.
    """
    energies = np.maximum(energies, dimensions)
    excess = energies - dimensions
    if np.isfinite(freedom):
        excess = (freedom + dimensions) * np.log1p(excess / (freedom + dimensions))
    return (excess - dimensions * np.log(energies / dimensions)) / 2


def shrunk(course: Floats) -> Floats:
    """James and Stein's estimate in each octave, for noise of unit variance."""
    octave = np.ceil(np.log2((np.arange(len(course)) + 1).clip(SLOWEST) / SLOWEST)).astype(int)
    sizes, energies = np.bincount(octave), np.bincount(octave, course**2)
    noise = sizes + np.sqrt(2 * sizes)  # its mean, and a standard deviation
    return course * (1 - noise / np.maximum(energies, noise))[octave]


def _orthonormal(shapes: Floats) -> Floats:
    return np.linalg.qr(shapes.mT).Q.mT if len(shapes) else shapes
