"""The lead field as a smooth function of a source's position and the sensors' pose.

A forward model holds fields at its grid points, for one pose. We split each into the field in the
best-fitting sphere, known everywhere in closed form, and a small remainder. The remainder is
interpolated between grid points, and carried to a new pose by mapping it as a magnetic field.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.transforms import Transform
from scipy import linalg

from ..._types import Floats, Ints
from ...error_models.structured import StructuredError
from ...exceptions import InputError
from ..head.coils import Coils
from ..head.forward import dipole_fields, with_references
from ..head.pose import placed
from ..head.sensors import sensor_geometry, spiral
from ..problem import Problem
from ..problem.channels import kind_mean
from ..problem.forward_error import ForwardError

_NEIGHBOURS = 45
_POWERS = np.array(sorted((p for p in product(range(4), repeat=3) if sum(p) <= 3), key=sum))
_STEP = 1e-7  # metres or radians, for finite differences
_REST = np.zeros((1, 6))
# Rows: no step, a step along each axis of position, then along each of pose.
_STEPS = np.vstack([np.zeros(9), _STEP * np.eye(9)])
_CURVATURE_STEP = 0.002  # metres
_SPHERICAL = 0.003  # relative departure from a sphere's fields, above rounding
_HEAD_RADIUS = 0.09  # metres
_CHUNK = 2000  # locations at a time


@dataclass(frozen=True, eq=False)
class Interpolant:
    """The remainder around one point, as a cubic in the offset from it."""

    centre: Floats
    location: int  # the nearest of the forward model's
    coefficients: Floats  # (monomials, 3 x channels)
    offset: Floats | float = 0.0  # (3, channels), what an exact calculation adds


class FieldModel:
    """Fields of unit dipoles anywhere in a problem's source space, at any nearby pose."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.space = problem, problem.sources
        self.meg = problem.kinds != "eeg"
        placement = problem.forward["info"]["dev_head_t"]
        self._placement = placement["trans"] if self.meg.any() else np.eye(4)
        self.coils = Coils(problem.info, problem.measured.ch_names, self._placement)
        self.sensors = sensor_geometry(problem.info, problem.measured.ch_names)[0]
        self._given = problem.lead_field.reshape(len(self.meg), -1, self.space.n_orient)
        self._remainders: dict[int, Floats] = {}
        self._centre, self._scale = self._fit_sphere()

    @cached_property
    def is_sphere(self) -> bool:
        """Whether the forward model was made in a sphere, as its symmetry shows."""
        sample = np.unique(np.linspace(0, len(self.space.positions) - 1, 40).astype(int))
        fields = self._given[:, sample].transpose(1, 2, 0)
        if self.meg.any():
            remainder = self._remainder(sample).reshape(len(sample), 3, -1)[..., self.meg]
            return bool(linalg.norm(remainder) < _SPHERICAL * linalg.norm(fields[..., self.meg]))
        if self.space.n_orient == 1 or not np.isfinite(self.sensors).all():
            return False
        # An electrode is blind to moments across the plane of itself, the source and the centre.
        leads = fields.mT @ self.space.orientations[sample]
        sources = self.space.positions[sample, None]
        terms = np.cross(self.sensors - sources, leads)
        target = -np.sum(leads * np.cross(self.sensors, sources), axis=2)
        # A reference electrode adds a term that is linear in the electrodes' positions.
        linear = np.linalg.qr(np.c_[self.sensors, np.ones(len(self.sensors))]).Q
        terms = (terms - linear @ (linear.T @ terms)).reshape(-1, 3)
        target = (target - target @ linear @ linear.T).ravel()
        residual = target - terms @ np.linalg.lstsq(terms, target)[0]
        return bool(linalg.norm(residual) < _SPHERICAL * _HEAD_RADIUS * linalg.norm(terms))

    def interpolant(self, position: Floats) -> Interpolant:
        """Return the interpolant about ``position``, or the nearest location if fixed."""
        space = self.space
        location = int(space.tree.query(position)[1])
        centre = space.positions[location] if space.n_orient == 1 else position
        # With fixed orientations each neighbour's field belongs to another direction.
        count = min(_NEIGHBOURS, len(space.positions)) if space.n_orient == 3 else 1
        distances, neighbours = space.tree.query(centre, k=[*range(1, count + 1)])
        weights = ((distances / space.spacing) ** 2 + 0.02) ** -1.5
        terms = _monomials((space.positions[neighbours] - centre) / space.spacing)
        weighted = terms.T * weights
        # A light ridge tames what an edge or a flat sheet of neighbours leaves undetermined.
        ridge = np.diag(np.array([0, 1e-8, 1e-5, 1e-3])[_POWERS.sum(axis=1)])
        operator = np.linalg.solve(weighted @ terms + ridge, weighted)
        return Interpolant(centre, location, operator @ self._remainder(neighbours))

    def fields(self, interpolants: list[Interpolant], positions: Floats, pose: Floats) -> Floats:
        """Return (10, sources, 3, channels): the fields, then their slopes in position and pose."""
        places = positions + _STEPS[:, None, :3]
        fields = self._sphere(places, pose + _STEPS[:, 3:])
        remainder = self._interpolated(interpolants, places[:4])
        # Only the value at each source is carried to the pose, and its slopes ride along unmoved.
        slopes = self._mapped(remainder[0])
        fields[:4] += remainder
        fields[4:] += remainder[0] + _STEP * slopes
        fields += np.tensordot(pose, slopes, 1)
        fields[1:] = (fields[1:] - fields[0]) / _STEP
        for field, interpolant in zip(fields[0], interpolants, strict=True):
            field += interpolant.offset
        return fields

    def curvatures(
        self, interpolants: list[Interpolant], positions: Floats, directions: Floats
    ) -> Floats:
        """Return the fields' second derivatives (sources, 3, channels) along ``directions``."""
        places = positions + _CURVATURE_STEP * np.array([-1, 0, 1])[:, None, None] * directions
        fields = self._sphere(places, np.zeros((3, 6))) + self._interpolated(interpolants, places)
        return (fields[0] - 2 * fields[1] + fields[2]) / _CURVATURE_STEP**2

    def anchored(
        self, interpolants: list[Interpolant], positions: Floats, pose: Floats, bem: ConductorModel
    ) -> list[Interpolant]:
        """Return interpolants made exact at these positions and this pose, according to ``bem``.

        The conductor gives only the change from the nearest grid point, so that what the forward
        model holds besides (calibration, averaging over movement) is kept.
        """
        locations = np.array([interpolant.location for interpolant in interpolants])
        axes = self.space.orientations[locations]
        at_grid = self._exact(self.space.positions[locations], _REST[0], bem)
        given = self._given[:, locations].transpose(1, 2, 0)
        known = np.isfinite(at_grid).all(axis=(1, 2))
        modelled = (axes @ at_grid)[known]
        scale = self._scales(given[known], modelled) if known.any() else 1.0
        whitener = self.problem.whitener
        mismatch = linalg.norm((scale * modelled - given[known]) @ whitener.T)
        if not known.any() or mismatch > 0.5 * linalg.norm(given[known] @ whitener.T):
            raise InputError(
                "bem does not give the forward model's fields; pass the conductor that the "
                "forward model was computed with, or none."
            )
        exact = axes.transpose(0, 2, 1) @ (given - axes @ at_grid * scale)
        exact += scale * self._exact(positions, pose, bem)
        # A source that has strayed outside the conductor keeps its interpolated field.
        offsets = np.nan_to_num(exact - self.fields(interpolants, positions, pose)[0])
        return [replace(p, offset=offset) for p, offset in zip(interpolants, offsets, strict=True)]

    def lead_field(self, pose: Floats) -> Floats:
        """Return the problem's whole lead field with the sensors at ``pose``."""
        mapping = np.eye(len(self.meg)) + np.tensordot(pose, self._pose_maps, 1)
        posed = np.empty_like(self._given)
        for start in range(0, len(self.space.positions), _CHUNK):
            part = slice(start, start + _CHUNK)
            spheres = self._sphere(self.space.positions[part], np.vstack([_REST, pose]))
            before, after = (self.space.orientations[part] @ spheres).transpose(0, 3, 1, 2)
            posed[:, part] = after + np.tensordot(mapping, self._given[:, part] - before, 1)
        return posed.reshape(self.problem.lead_field.shape)

    def structured_error(self, error: ForwardError) -> StructuredError:
        """Return ``error`` as it acts on the problem's lead field, to first order."""
        rest = self.problem.lead_field
        slopes = [(self.lead_field(step) - rest) / _STEP for step in _STEPS[4:, 3:]]
        return StructuredError(slopes, error.pose_covariance, error.gain)

    def _sphere(self, positions: Floats, poses: Floats) -> Floats:
        return self.coils.fields(positions, self._centre, poses) * self._scale

    def _interpolated(self, interpolants: list[Interpolant], places: Floats) -> Floats:
        """The remainder (steps, sources, 3, channels) at ``places`` (steps, sources, 3)."""
        centres = np.array([interpolant.centre for interpolant in interpolants])
        terms = _monomials((places - centres) / self.space.spacing)
        values = [terms[:, j] @ each.coefficients for j, each in enumerate(interpolants)]
        return np.stack(values, axis=1).reshape(*places.shape, -1)

    def _remainder(self, locations: Ints) -> Floats:
        if new := [location for location in locations if location not in self._remainders]:
            axes = self.space.orientations[new]
            sphere = axes @ self._sphere(self.space.positions[new], _REST)[0]
            remainder = axes.transpose(0, 2, 1) @ (self._given[:, new].transpose(1, 2, 0) - sphere)
            self._remainders.update(zip(new, remainder.reshape(len(new), -1), strict=True))
        return np.array([self._remainders[location] for location in locations])

    def _mapped(self, fields: Floats) -> Floats:
        channels = len(self.meg)
        if not self.meg.any() or self.is_sphere:
            return np.zeros((6, *fields.shape))
        flat = fields.reshape(-1, channels).astype(np.float32)
        slopes = (self._pose_maps.reshape(-1, channels) @ flat.T).reshape(
            6, channels, *fields.shape[:-1]
        )
        return np.moveaxis(slopes, 1, -1).astype(float)

    @cached_property
    def _pose_maps(self) -> np.ndarray:
        """Matrices (6, channels, channels) that give any brain field's slope in each pose axis.

        A field is expanded, with minimum norm, in dipoles that lie just under the sensors.
        """
        maps = np.zeros((6, len(self.meg), len(self.meg)), np.float32)
        if not self.meg.any():
            return maps
        sensors = self.coils.positions[self.meg]
        depth = np.clip(np.percentile(self.space.tree.query(sensors)[0], 25), 0.02, 0.04)
        radii = np.linalg.norm(sensors - self._centre, axis=1)
        directions = spiral(300)
        nearest = np.argmax(directions @ ((sensors - self._centre).T / radii), axis=1)
        places = self._centre + directions * (radii[nearest, None] - depth)
        fields = self._sphere(places, _STEPS[[0, *range(4, 10)], 3:])
        fields = fields.reshape(7, -1, len(self.meg))
        rest = fields[0][:, self.meg]
        gram = rest.T @ rest
        spread = np.sqrt(np.diag(gram))
        gram = gram / np.outer(spread, spread) + 1e-4 * np.eye(len(gram))
        expansion = linalg.solve(gram, (rest / spread).T, assume_a="pos").T / spread
        slopes = ((fields[1:] - fields[0]) / _STEP).astype(np.float32)
        maps[..., self.meg] = slopes.mT @ expansion.astype(np.float32)
        return maps

    def _fit_sphere(self) -> tuple[Floats, Floats]:
        """The centre, and a factor for each channel, that bring a sphere nearest the forward."""
        centre = self.space.positions.mean(axis=0)
        if not self.meg.any():
            return centre, np.zeros(len(self.meg))
        # A source at the centre has no field, so start a little deeper than the sources.
        centre = centre + 0.1 * (centre - self.coils.positions[self.meg].mean(axis=0))
        sample = np.unique(np.linspace(0, len(self.space.positions) - 1, 40).astype(int))
        positions, axes = self.space.positions[sample], self.space.orientations[sample]
        given = self._given[:, sample].transpose(1, 2, 0)
        weights = self.meg / self._by_kind(np.sum(given**2, axis=(0, 1))) ** 0.5
        sizes = np.linalg.norm(given * weights, axis=(1, 2), keepdims=True)
        weights = weights / np.maximum(sizes, np.median(sizes))

        def misfit(centre: Floats) -> tuple[Floats, Floats]:
            sphere = axes @ self.coils.fields(positions, centre, _REST)[0]
            scale = self._scales(given * weights, sphere * weights)
            return ((given - scale * sphere) * weights).ravel(), scale

        for _ in range(12):
            residual, scale = misfit(centre)
            slopes = np.array([misfit(centre + step)[0] - residual for step in _STEPS[1:4, :3]])
            step = -_STEP * np.linalg.lstsq(slopes @ slopes.T, slopes @ residual)[0]
            length = np.linalg.norm(step)
            # Only a true sphere needs its centre exactly; a head needs it roughly.
            if length < 1e-9 + 1e-3 * np.linalg.norm(residual):
                return centre, scale
            centre = centre + step * min(1, 0.02 / length)
        return centre, misfit(centre)[1]

    def _scales(self, given: Floats, modelled: Floats) -> Floats:
        """The factor, for each channel's kind, that fits modelled fields to the given ones."""
        power = self._by_kind(np.sum(modelled**2, axis=(0, 1)))
        return self._by_kind(np.sum(given * modelled, axis=(0, 1))) / np.where(power > 0, power, 1)

    def _by_kind(self, values: Floats) -> Floats:
        return kind_mean(values, self.problem.kinds)

    @cached_property
    def _header(self) -> mne.Info:
        return with_references(self.problem.info, self.problem.measured.ch_names)

    def _exact(self, positions: Floats, pose: Floats, bem: ConductorModel) -> Floats:
        self._header["dev_head_t"] = Transform("meg", "head", placed(self._placement, pose))
        fields = dipole_fields(self._header, bem, self.problem.forward["mri_head_t"], positions)
        return fields.transpose(1, 2, 0)


def _monomials(offsets: Floats) -> Floats:
    powers = offsets[..., None] ** np.arange(4)
    return (
        powers[..., 0, _POWERS[:, 0]]
        * powers[..., 1, _POWERS[:, 1]]
        * powers[..., 2, _POWERS[:, 2]]
    )
