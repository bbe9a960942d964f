"""What stays fixed while sources are sought."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...._types import Floats
from ...fields.cap import cap_maps
from ...fields.model import FieldModel
from ...fields.outside import outside_maps
from ...head.source_space import SourceSpace
from ...problem import Problem
from ...problem.channels import kind_scale
from ...problem.spectrum import Spectrum
from ...problem.whitening import colourer
from . import constants
from .waveforms import Waveforms

_SHAPE_UNKNOWNS = 5  # of a dipole's map: its position and orientation


@dataclass(frozen=True, eq=False)
class Model:
    """A recalibrated problem, its noise and its fields."""

    problem: Problem
    off_grid: bool

    @property
    def space(self) -> SourceSpace:
        return self.problem.sources

    @property
    def movable(self) -> bool:
        """With fixed orientations the forward model says nothing between its locations."""
        return self.off_grid and self.space.n_orient == 3

    @cached_property
    def fields(self) -> FieldModel:
        return FieldModel(self.problem)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.problem)

    @cached_property
    def waveforms(self) -> Waveforms:
        return Waveforms.on(self.spectrum)

    @cached_property
    def units(self) -> Floats:
        """What makes the kinds of channel equally loud in this window."""
        return kind_scale(self.problem.measured.data, self.problem.kinds)

    @cached_property
    def maps(self) -> Floats:
        """The spectrum's data on the channels, in ``units``: (channels, bins)."""
        return (
            colourer(self.problem.whitener, self.problem.projector)
            @ self.spectrum.data
            / self.units[:, None]
        )

    @cached_property
    def leading_courses(self) -> Floats:
        """The maps' leading time courses, (components, bins)."""
        return np.linalg.svd(self.maps, full_matrices=False)[2][: constants.MOST_PROMINENT]

    @cached_property
    def prominent_courses(self) -> Floats:
        """Those that noise alone would not give. On the others, it would steer a weak source."""
        power = np.sum((self.spectrum.data @ self.leading_courses.T) ** 2, axis=0)
        return self.leading_courses[power > np.sum(np.sqrt(self.spectrum.data.shape)) ** 2]

    @cached_property
    def smooth_root(self) -> Floats:
        """Whitened fields whose covariance is that of a smooth error of one unit a channel."""
        fields = self.problem.projector @ self.problem.typical_fields
        fields = fields * (self.units / kind_scale(fields, self.problem.kinds))[:, None]
        return self.problem.whitener @ fields / np.sqrt(fields.shape[1])

    @cached_property
    def smooth_covariance(self) -> Floats:
        return self.smooth_root @ self.smooth_root.T

    @cached_property
    def looks(self) -> float:
        """The log of the number of dipoles' maps that noise can tell apart, and so has a try at."""
        unit = self.smooth_root / np.linalg.norm(self.smooth_root, axis=0).clip(1e-300)
        gram = unit @ unit.T
        dimension = np.trace(gram) ** 2 / np.sum(gram**2)
        return float(max(_SHAPE_UNKNOWNS / 2 * np.log(dimension / constants.ONE_LOOK), 0))

    @property
    def enough(self) -> float:
        """The share of a clear peak's power that a fit should explain; the rest may be noise."""
        noise = constants.PEAK_NOISE / max(self.problem.response.size, 1) ** 2
        return min(constants.EXPLAINED, 1 - noise)

    @cached_property
    def usual_field(self) -> float:
        """The median norm, in ``units``, of a location's fields."""
        squares = np.sum((self.problem.typical_fields / self.units[:, None]) ** 2, axis=0)
        return float(np.sqrt(np.median(squares.reshape(-1, self.space.n_orient).sum(axis=1))))

    @cached_property
    def pose_root(self) -> Floats:
        return self.problem.error.pose_root * self.fields.meg.any()

    @cached_property
    def cap_maps(self) -> Floats:
        maps = cap_maps(self.fields.sensors, ~self.fields.meg, self.problem.error)
        # In a sphere a head's shape passes for the skull's conductivity, and draws sources out.
        return maps[:3] if len(maps) and self.fields.is_sphere else maps

    @cached_property
    def outside(self) -> dict[str, Floats]:
        return outside_maps(self.fields, self.units)
