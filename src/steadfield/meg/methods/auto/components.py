"""The window reduced to a few temporal components, each with noise levels of its own.

Whatever the noise's correlation in time, its singular vectors in space have no preferred
direction. So a component is one effective sample, however many samples it was made from, and its
noise level can be read from its own residual.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np

from ...._types import Floats
from ...problem import Problem
from .background import Background

_MOST_COMPONENTS = 12
_PRECISION = 1e-3  # of the strongest component: no field is modelled better than this


@dataclass(frozen=True, eq=False)
class Components:
    background: Background
    known_gains: Floats  # (channels,), relative errors known beforehand
    whitener: Floats  # (rank, channels), from modelled fields, through those gains, to K's axes
    gain: np.ndarray  # (orientations, locations, rank), single precision, depth-weighted
    scale: Floats  # (locations, orientations), the depth weights
    window: Floats  # (rank, times)

    @classmethod
    def of(cls, problem: Problem, known_gains: Floats) -> Self:
        modelled = replace(problem, whitener=problem.whitener * (1 + known_gains))
        scale = modelled.column_scale().reshape(-1, problem.sources.n_orient)
        blocks = modelled.gain.reshape(problem.rank, *scale.shape)
        gain = (blocks * scale).T.astype(np.float32, order="C")
        background = Background(gain)
        axes = background.axes
        gain = gain @ axes.astype(np.float32)
        window = axes.T @ problem.data
        return cls(background, known_gains, axes.T @ modelled.whitener, gain, scale, window)

    @property
    def rank(self) -> int:
        return len(self.window)

    @cached_property
    def courses(self) -> Floats:
        """Orthonormal time courses (components, times) of the leading dipole-like components."""
        rank = self.rank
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
        return self.background.levels(squares, freedom, _PRECISION**2 * self.power[0] / self.rank)


def _leading_courses(window: Floats, most: int) -> Floats:
    """The first right singular vectors, through the smaller Gram matrix."""
    if window.shape[1] <= len(window):
        return np.linalg.eigh(window.T @ window)[1][:, ::-1][:, :most].T
    patterns = np.linalg.eigh(window @ window.T)[1][:, ::-1][:, :most]
    return np.linalg.qr(window.T @ patterns)[0].T
