"""The unknowns as named blocks, each with its prior, its slopes and its update.

A block measures its unknowns in units of their prior, so that the prior's curvature is one. Runs
and conditions can differ in which blocks they share.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np

from ...._types import Bools, Floats, Ints
from . import constants
from .point import Point
from .state import Dipole, State

SHARED = -1  # the owner of an unknown that belongs to no one source


class Block(ABC):
    """One kind of unknown, about a point. Where recordings share it, ``lead`` sets its prior."""

    name: ClassVar[str]

    def __init__(self, point: Point, lead: Point | None = None) -> None:
        self.point, self.maps, self.state, self.model = point, point.maps, point.state, point.model
        self.lead = lead or point

    @property
    @abstractmethod
    def values(self) -> Floats:
        """The gradient of half the penalty: for a normal prior, the unknowns themselves."""

    @abstractmethod
    def slopes(self) -> Floats:
        """The slopes (unknowns, components, rank) of the fitted maps."""

    @abstractmethod
    def stepped(self, state: State, step: Floats) -> State:
        """Return ``state`` with this block's unknowns moved."""

    def penalty(self, state: State) -> float:
        """Minus twice the log prior."""
        return 0.0

    @property
    def owners(self) -> Ints:
        return np.full(len(self.values), SHARED)

    def _whitened(self, maps: Floats) -> Floats:
        flat = maps.reshape(-1, maps.shape[-1]) @ self.point.misfit.axes.whitener.T
        return flat.reshape(*maps.shape[:-1], flat.shape[-1])

    def _of_all_dipoles(self, slopes: Floats) -> Floats:
        """From slopes (unknowns, the dipoles' maps, channels)."""
        return self.point.amplitudes[:, : slopes.shape[1]] @ self._whitened(slopes)


class DipoleBlock(Block):
    """So many unknowns for each dipole, in one of its fields."""

    attribute: ClassVar[str]
    width: ClassVar[int] = 3

    @property
    @abstractmethod
    def scale(self) -> float:
        """The prior's standard deviation."""

    @property
    @abstractmethod
    def field_slopes(self) -> Floats:
        """(width, dipoles, 3, channels)."""

    @property
    def values(self) -> Floats:
        return self._standardised(self.state)

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.state.dipoles)), self.width)

    def penalty(self, state: State) -> float:
        return float(np.sum(self._standardised(state) ** 2))

    def slopes(self) -> Floats:
        each = self._whitened(self.maps.sensed(self.maps.along_axes(self.field_slopes)))
        mine = self.state.owners[: each.shape[1]] == np.arange(len(self.state.dipoles))[:, None]
        amplitudes = mine[:, None, None] * self.point.amplitudes[:, : each.shape[1]]
        return self.scale * (amplitudes @ each).reshape(-1, *self.point.residual.shape)

    def stepped(self, state: State, step: Floats) -> State:
        moves = self.scale * step.reshape(len(state.dipoles), *[self.width] * (self.width > 1))
        dipoles = map(self._moved, state.dipoles, moves)
        return replace(state, dipoles=tuple(dipoles))

    def _moved(self, dipole: Dipole, move: Any) -> Dipole:
        return replace(dipole, **{self.attribute: getattr(dipole, self.attribute) + move})

    def _standardised(self, state: State) -> Floats:
        return np.ravel([getattr(each, self.attribute) for each in state.dipoles]) / self.scale


class Positions(DipoleBlock):
    """Uniform over the source space; the scale only keeps the curvature finite."""

    name, attribute = "positions", "position"

    @property
    def scale(self) -> float:
        return constants.ROAM

    @property
    def field_slopes(self) -> Floats:
        return self.maps.by_position

    def at_edge(self) -> Bools:
        return self.lead.model.space.tree.query(self.state.positions)[0] > 0.99 * self._reach

    def walls(self) -> Floats:
        """The outward steps (walls, unknowns) of the dipoles at the source space's edge."""
        space, positions = self.lead.model.space, self.state.positions
        nearest = space.tree.query(positions)[1]
        outward = np.eye(len(positions))[..., None] * (positions - space.positions[nearest])
        return outward[self.at_edge()].reshape(-1, positions.size)

    @property
    def _reach(self) -> float:
        return max(self.lead.model.space.spacing, constants.REACH)

    def _standardised(self, state: State) -> Floats:
        return np.zeros(3 * len(state.dipoles))

    def _moved(self, dipole: Dipole, move: Floats) -> Dipole:
        space, position = self.lead.model.space, dipole.position + move
        distance, nearest = space.tree.query(position)
        excess = 1 - self._reach / max(distance, self._reach)
        return replace(dipole, position=position + excess * (space.positions[nearest] - position))


class Shifts(DipoleBlock):
    """A wrong head model acts on each source much as a displaced conductor would."""

    name, attribute = "head model", "shift"

    @property
    def scale(self) -> float:
        # No head is a sphere or the template, however well it fits; else the pose takes the blame.
        model = self.lead.model
        generic = model.fields.is_sphere or model.problem.template_error > 0
        least = constants.SMOOTH_ERROR[0] * generic
        return constants.SHIFT_PER_ERROR * max(self.lead.misfit.smooth, least)

    @property
    def field_slopes(self) -> Floats:
        return self.maps.by_shift


class Extents(DipoleBlock):
    """The squared radii of the dipoles that have one; the other dipoles stay points."""

    name, attribute, width = "extents", "spread", 1

    @property
    def scale(self) -> float:
        return constants.EXTENT**2

    @property
    def field_slopes(self) -> Floats:
        extended = np.array([dipole.spread > 0 for dipole in self.state.dipoles])
        return (extended[:, None, None] * self.maps.by_spread)[None]

    def _moved(self, dipole: Dipole, move: float) -> Dipole:
        return replace(
            dipole, spread=max(dipole.spread + move, dipole.spread / 4) * (dipole.spread > 0)
        )


class Orientations(Block):
    """Each axis turns out of its dipole's span, but not far into a direction that is silent."""

    name = "orientations"

    @cached_property
    def _priors(self) -> list[Floats]:
        """Each dipole's prior precision (3, 3) for a unit axis."""
        space, priors = self.lead.model.space, []
        for dipole, fields in zip(self.lead.state.dipoles, self.lead.maps.fields, strict=True):
            fields = fields / self.lead.model.units
            powers, directions = np.linalg.eigh(fields @ fields.T)
            # A moment along a faint direction must be large, and the more so the closer it lies.
            faintness = max(
                1 - np.sqrt(max(powers[0], 0) / max(powers[-1], 1e-300)) / constants.FAINT, 0
            )
            visible = 1 - np.max((dipole.axes @ directions[:, 0]) ** 2)
            precision = faintness / max(visible, 0.02) / constants.SILENT_SHARE**2
            location = dipole.interpolant.location
            frame, scale = space.orientations[location], space.orientation_scale[location]
            loose = frame.T * (scale.clip(0.01) ** -2 - 1) @ frame
            priors.append(precision * np.outer(directions[:, 0], directions[:, 0]) + loose)
        return priors

    @cached_property
    def _turns(self) -> list[Floats]:
        """Each dipole's directions (turns, 3) of one prior standard deviation."""
        turns = []
        for dipole, prior in zip(self.state.dipoles, self._priors, strict=True):
            across = np.linalg.svd(dipole.axes)[2][len(dipole.axes) :]
            precisions, directions = np.linalg.eigh(across @ prior @ across.T)
            turns.append((directions / np.sqrt(1 + precisions)).T @ across)
        return turns

    @cached_property
    def values(self) -> Floats:
        parts = zip(self.state.dipoles, self._priors, self._turns, strict=True)
        return np.concatenate(
            [(each.axes @ prior @ turns.T).ravel() for each, prior, turns in parts]
        )

    @property
    def owners(self) -> Ints:
        counts = [len(each.axes) * (3 - len(each.axes)) for each in self.state.dipoles]
        return np.repeat(np.arange(len(counts)), counts)

    def penalty(self, state: State) -> float:
        pairs = zip(state.dipoles, self._priors, strict=True)
        return float(sum(np.sum(each.axes @ prior * each.axes) for each, prior in pairs))

    def slopes(self) -> Floats:
        fields, parts = self._whitened(self.maps.sensed(self.maps.fields)), []
        for index, turns in enumerate(self._turns):
            amplitudes = self.point.amplitudes[:, self.state.owners == index].T
            slopes = amplitudes[:, None, :, None] * (turns @ fields[index])[:, None]
            parts.append(slopes.reshape(-1, *self.point.residual.shape))
        return np.concatenate(parts)

    def stepped(self, state: State, step: Floats) -> State:
        dipoles, owners = [], self.owners
        for index, (dipole, turns) in enumerate(zip(state.dipoles, self._turns, strict=True)):
            axes = dipole.axes + step[owners == index].reshape(len(dipole.axes), -1) @ turns
            left, _, right = np.linalg.svd(axes, full_matrices=False)
            dipoles.append(replace(dipole, axes=left @ right))
        return replace(state, dipoles=tuple(dipoles))


class Artefacts(Block):
    """The mixtures of the maps from outside the brain; each has its region's expected norm."""

    name = "artefacts"

    @cached_property
    def values(self) -> Floats:
        return np.concatenate([each.mixture for each in self.state.artefacts])

    @property
    def owners(self) -> Ints:
        counts = [len(each.mixture) for each in self.state.artefacts]
        return len(self.state.dipoles) + np.repeat(np.arange(len(counts)), counts)

    def penalty(self, state: State) -> float:
        return float(sum(each.mixture @ each.mixture for each in state.artefacts))

    def slopes(self) -> Floats:
        maps = np.vstack([self.model.outside[each.region] for each in self.state.artefacts])
        columns = self.owners - len(self.state.dipoles) + len(self.maps.brain)
        whitened = self._whitened(maps * (1 + self.state.gains))
        return self.point.amplitudes.T[columns, :, None] * whitened[:, None]

    def stepped(self, state: State, step: Floats) -> State:
        artefacts = []
        for owner, each in enumerate(state.artefacts, len(state.dipoles)):
            mixture = each.mixture + step[self.owners == owner]
            maps = self.model.outside[each.region] / self.model.units
            artefacts.append(replace(each, mixture=mixture / np.linalg.norm(mixture @ maps)))
        return replace(state, artefacts=tuple(artefacts))


class SharedBlock(Block):
    """A field of the state that all sources share."""

    @property
    def scale(self) -> Floats | float:
        return 1.0

    @property
    def values(self) -> Floats:
        return getattr(self.state, self.name) / self.scale

    def penalty(self, state: State) -> float:
        return float(np.sum((getattr(state, self.name) / self.scale) ** 2))

    def stepped(self, state: State, step: Floats) -> State:
        return replace(state, **{self.name: getattr(state, self.name) + self.scale * step})


class Pose(SharedBlock):
    """Where the MEG sensors were, around the head."""

    name = "pose"

    @property
    def scale(self) -> float:
        return self.state.pose_level

    def slopes(self) -> Floats:
        fields = np.tensordot(self.model.pose_root.T, self.maps.along_axes(self.maps.by_pose), 1)
        return self.scale * self._of_all_dipoles(self.maps.sensed(fields))


class Cap(SharedBlock):
    """The EEG cap's turn, and the skull's conductivity."""

    name = "cap"

    def slopes(self) -> Floats:
        fields = self.maps.brain @ self.model.cap_maps.mT
        return self._of_all_dipoles(fields * (1 + self.state.gains))


class Gains(SharedBlock):
    """Each channel's calibration."""

    name = "gains"

    @property
    def scale(self) -> Floats:
        return self.state.gain_spreads(self.model)

    @cached_property
    def _field(self) -> Floats:
        return self.scale * (self.point.amplitudes @ self.maps.ungained)

    def slopes(self) -> Floats:
        return self._field.T[:, :, None] * self.point.misfit.axes.whitener.T[:, None]

    # There are hundreds of gains, and their slopes factor, so products need not form them.

    def products(self, maps: Floats) -> Floats:
        """Of maps (components, count, rank) with each one's slopes: (components, count, gains)."""
        whitener = self.point.misfit.axes.whitener
        seen = (maps.reshape(-1, len(whitener)) @ whitener).reshape(*maps.shape[:2], -1)
        return seen * self._field[:, None]

    def gram(self) -> Floats:
        """The slopes' weighted products with each other."""
        pairs = zip(self._field, self.point.misfit.precisions, strict=True)
        return reduce(np.add, (field[:, None] * precision * field for field, precision in pairs))


def blocks_of(point: Point, fine: bool, lead: Point | None = None) -> list[Block]:
    """The blocks that apply. The ``fine`` ones matter to accuracy, but not to the search."""
    model, state = point.model, point.state
    brain, meg = bool(state.dipoles), model.fields.meg.any()
    wanted = {
        Positions: brain and model.movable,
        Orientations: brain and model.space.n_orient == 3,
        Artefacts: bool(state.artefacts),
        Pose: brain and model.pose_root.any(),
        Cap: brain and model.cap_maps.any(),
        Shifts: brain and meg,
        Extents: any(dipole.spread for dipole in state.dipoles),
        Gains: fine and state.gain_level > 0,
    }
    return [kind(point, lead) for kind, applies in wanted.items() if applies]  # type: ignore[abstract]
