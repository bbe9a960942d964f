"""The unknowns, and the maps that they give.

A source's map is ``(1 + gains) * cap(field(position, pose, shift, spread) @ axis)``.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...._types import Floats
from ...fields.model import Interpolant
from .model import Model


@dataclass(frozen=True, eq=False)
class Dipole:
    position: Floats
    axes: Floats  # (1 to 3, 3), orthonormal; with one, the orientation is fixed
    interpolant: Interpolant
    shift: Floats = field(default_factory=lambda: np.zeros(3))  # of the conductor, metres
    spread: float = 0.0  # the squared radius of a disc that faces the first axis


@dataclass(frozen=True, eq=False)
class OutsideSource:
    region: str
    mixture: Floats  # of the region's maps


@dataclass(frozen=True, eq=False)
class State:
    """All unknowns but the amplitudes, which follow from them.

    There is one map for each axis of each dipole, then one for each artefact.
    """

    dipoles: tuple[Dipole, ...]
    artefacts: tuple[OutsideSource, ...]
    pose: Floats  # (6,), in stated standard deviations
    cap: Floats  # (0 or 4,), likewise
    gains: Floats  # (channels,)
    pose_level: float  # multiple of the stated standard deviation
    gain_level: float

    @classmethod
    def empty(cls, model: Model) -> Self:
        zeros = np.zeros(6), np.zeros(len(model.cap_maps)), np.zeros(len(model.units))
        return cls((), (), *zeros, 1.0, model.problem.error.gain)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each map, the index of its dipole; artefacts follow on."""
        counts = [len(dipole.axes) for dipole in self.dipoles] + [1] * len(self.artefacts)
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def positions(self) -> Floats:
        return np.array([dipole.position for dipole in self.dipoles]).reshape(-1, 3)

    def gain_spreads(self, model: Model) -> Floats:
        """EEG amplifiers are as stated: what else an electrode gets wrong is rough error."""
        return np.where(model.fields.meg, self.gain_level, model.problem.error.gain)

    def with_dipole(self, index: int, dipole: Dipole | None) -> Self:
        """Replace, remove or (past the end) add a dipole."""
        new = () if dipole is None else (dipole,)
        return replace(self, dipoles=(*self.dipoles[:index], *new, *self.dipoles[index + 1 :]))

    def without_owner(self, owner: int) -> Self:
        if owner < len(self.dipoles):
            return self.with_dipole(owner, None)
        index = owner - len(self.dipoles)
        return replace(self, artefacts=self.artefacts[:index] + self.artefacts[index + 1 :])

    def without_map(self, column: int) -> Self:
        owner = self.owners[column]
        if np.sum(self.owners == owner) == 1:
            return self.without_owner(owner)
        dipole = self.dipoles[owner]
        axes = np.delete(dipole.axes, column - np.argmax(self.owners == owner), axis=0)
        return self.with_dipole(owner, replace(dipole, axes=axes))


class Maps:
    """A state's maps on the channels, and the pieces that their slopes are made of."""

    def __init__(self, model: Model, state: State) -> None:
        self.model, self.state = model, state
        channels, dipoles = len(model.units), state.dipoles
        fields = np.zeros((10, 0, 3, channels))
        if dipoles:
            interpolants = [dipole.interpolant for dipole in dipoles]
            fields = model.fields.fields(
                interpolants, state.positions, model.pose_root @ state.pose
            )
        self.by_position, self.by_pose = fields[1:4], fields[4:]
        # Moving the source and the sensors together is moving the conductor.
        self.by_shift = (fields[1:4] + fields[4:7]) * model.fields.meg
        shifts = np.array([dipole.shift for dipole in dipoles]).reshape(-1, 3)
        self.fields = fields[0] + np.einsum("ja,ajom->jom", shifts, self.by_shift)
        if any(dipole.spread for dipole in dipoles):
            spreads = np.array([dipole.spread for dipole in dipoles])
            self.fields += spreads[:, None, None] * self.by_spread
        self.cap = (
            np.eye(channels) + np.tensordot(state.cap, model.cap_maps, 1)
            if len(state.cap)
            else None
        )

        self.brain = self.along_axes(self.fields)
        outside = [each.mixture @ model.outside[each.region] for each in state.artefacts]
        self.ungained = np.vstack([self._through_cap(self.brain), *outside])
        self.columns = self.ungained * (1 + state.gains)

    @cached_property
    def by_spread(self) -> Floats:
        """A field is harmonic in the source's position, so a disc's differs along its normal."""
        dipoles = self.state.dipoles
        normals = np.array([dipole.axes[0] for dipole in dipoles])
        interpolants = [dipole.interpolant for dipole in dipoles]
        return -self.model.fields.curvatures(interpolants, self.state.positions, normals) / 8

    def along_axes(self, fields: Floats) -> Floats:
        """From (..., dipoles, 3, channels) to (..., the dipoles' maps, channels)."""
        parts = [dipole.axes @ fields[..., j, :, :] for j, dipole in enumerate(self.state.dipoles)]
        return np.concatenate(parts, axis=-2) if parts else fields[..., 0, :]

    def sensed(self, fields: Floats) -> Floats:
        """Take brain fields (..., channels) through the cap and the gains."""
        return self._through_cap(fields) * (1 + self.state.gains)

    def _through_cap(self, fields: Floats) -> Floats:
        return fields if self.cap is None else fields @ self.cap.T
