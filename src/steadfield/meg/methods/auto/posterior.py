"""The model of a recording, and its linearisation about given unknowns.

Each whitened component is noise plus the sum over sources of

    (1 + gains) * field(position, pose, flaws) @ moment

A source's flaws are how a wrong head model acts on it: the conductor is displaced (three numbers),
and the field's variation nearby is misjudged (nine). Without them the pose would take the blame.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...._types import Floats
from ...fields.model import FieldModel, Patch
from ...head.forward_error import ForwardError
from .components import Components

ROAM = 0.03  # metres; a prior on position so wide that it only keeps the curvature finite
_FLAWS = 12
# Relative errors in a BEM field's local variation, from comparing meshes of two sizes.
_LINEAR_ERROR, _QUADRATIC_ERROR = 0.05, 0.2


@dataclass(frozen=True, eq=False)
class Model:
    """What stays fixed while sources are sought."""

    components: Components
    fields: FieldModel
    error: ForwardError
    off_grid: bool

    @cached_property
    def pose_root(self) -> Floats:
        return self.error.pose_root * self.fields.meg.any()

    def position_root(self, patch: Patch) -> Floats:
        """The square root of the prior covariance of a source's offset from its patch's centre."""
        space = self.fields.space
        if not self.off_grid:
            return 1e-7 * np.eye(3)
        if not space.on_surface[patch.location]:
            return ROAM * np.eye(3)
        across = np.outer(space.normals[patch.location], space.normals[patch.location])
        return space.spacing * (0.5 * (np.eye(3) - across) + 0.01 * across)


@dataclass(frozen=True, eq=False)
class Levels:
    """The sizes of the noise and of the priors."""

    white: Floats  # (components,), variances
    diffuse: Floats
    amplitude: Floats  # (components,), variance of depth-weighted moments
    gain: float  # standard deviation
    pose: float = 1.0  # multiple of the stated standard deviation
    shift: float = 1e-4  # standard deviation of the conductor's displacement, metres

    @property
    def flaws(self) -> Floats:
        """The standard deviation of each of a source's flaws."""
        return np.repeat([self.shift, _LINEAR_ERROR, _QUADRATIC_ERROR], [3, 3, 6])


@dataclass(frozen=True, eq=False)
class State:
    """The unknowns, but for the moments, which follow from them."""

    positions: Floats  # (sources, 3)
    flaws: Floats  # (sources, 12)
    pose: Floats  # (6,), in stated standard deviations
    gains: Floats  # (channels,)
    # The sensor values (components, channels) that the gains multiply, held still during a step.
    # Otherwise the mode inflates the sources, so that smaller gains can absorb the noise.
    field: Floats
    levels: Levels

    def with_positions(self, positions: Floats) -> "State":
        return replace(self, positions=positions, flaws=np.zeros((len(positions), _FLAWS)))


class Point:
    """Fields, best moments and misfit at a state with at least one source.

    Unknowns are standardised to a unit prior, in this order: positions, flaws, pose, moments,
    gains.
    """

    def __init__(self, model: Model, state: State, patches: list[Patch]) -> None:
        self.model, self.state, self.patches = model, state, patches
        components, levels = model.components, state.levels
        self.axes, fields = _unit_fields(model, state, patches)
        self._slopes = fields[1:]
        self.fields = fields[0] + np.einsum("ja,ajom->jom", state.flaws, self._slopes[3:-6])
        self.columns = self.fields.reshape(-1, len(state.gains)) @ components.whitener.T

        self.weights = components.background.weights(levels.white, levels.diffuse)
        target = components.data - (state.gains * state.field) @ components.whitener.T
        weighted = self.columns * self.weights[:, None]
        prior = np.eye(len(self.columns)) / levels.amplitude[:, None, None]
        normal = weighted @ self.columns.T + prior
        self.moments = np.linalg.solve(normal, weighted @ target[..., None])[..., 0]
        self.residual = target - self.moments @ self.columns

        self.roots = np.array([model.position_root(patch) for patch in patches])
        offsets = state.positions - [patch.centre for patch in patches]
        blocks = [
            np.linalg.solve(self.roots, offsets[..., None]),
            state.flaws / levels.flaws,
            state.pose / levels.pose,
            self.moments / np.sqrt(levels.amplitude)[:, None],
            state.gains / (levels.gain or 1.0),
        ]
        self._ends = np.cumsum([block.size for block in blocks[:-1]])
        self.standardised = np.concatenate([block.ravel() for block in blocks])
        self.misfit = np.sum(self.weights * self.residual**2) + np.sum(self.standardised**2)

    @property
    def field(self) -> Floats:
        """The sources' field (components, channels), before the gains."""
        return self.moments @ self.fields.reshape(self.moments.shape[1], -1)

    @property
    def roughness(self) -> float:
        """The power of the remainder's change over 8 mm, relative to the fields', on average."""
        linear = self._slopes[6:9]
        powers = np.sum(linear @ self.model.components.precision * linear, axis=(0, 2, 3))
        return min(float(powers.mean()), 1.0)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut values, one for each unknown, into positions, flaws, pose, moments and gains."""
        return np.split(values, self._ends)

    def slopes(self) -> Floats:
        """The slopes (unknowns, components, rank) in the positions, flaws and pose."""
        levels, whitener = self.state.levels, self.model.components.whitener
        moments = self.moments.reshape(-1, *self.axes.shape[:2]).transpose(1, 0, 2)
        slopes = moments @ self._slopes  # (21, sources, components, channels)
        blocks = [
            np.einsum("jab,ajcm->jbcm", self.roots, slopes[:3]),
            levels.flaws[:, None, None] * slopes[3:-6].transpose(1, 0, 2, 3),
            levels.pose * np.tensordot(self.model.pose_root.T, slopes[-6:].sum(axis=1), 1),
        ]
        stacked = np.concatenate([block.reshape(-1, whitener.shape[1]) for block in blocks])
        return (stacked @ whitener.T).reshape(-1, *self.residual.shape)

    def jacobian(self, with_gains: bool) -> Floats:
        """The slopes (unknowns, components x rank) in every unknown, relative to the noise."""
        levels, (first, last) = self.state.levels, self._ends[2:]
        jacobian = np.zeros((last + with_gains * len(self.state.gains), *self.residual.shape))
        jacobian[:first] = self.slopes()
        width = len(self.columns)
        for c, start in enumerate(range(first, last, width)):
            jacobian[start : start + width, c] = np.sqrt(levels.amplitude[c]) * self.columns
        if with_gains:
            field, whitener = levels.gain * self.state.field, self.model.components.whitener
            np.multiply(field.T[:, :, None], whitener.T[:, None], out=jacobian[last:])
        jacobian *= np.sqrt(self.weights)
        return jacobian.reshape(len(jacobian), -1)


def _unit_fields(model: Model, state: State, patches: list[Patch]) -> tuple[Floats, Floats]:
    """Moments (sources, orientations, 3) whose whitened fields have unit norm, and those fields.

    The fields come with their slopes in position, flaws and pose. With the prior on such moments,
    no depth is favoured.
    """
    space, components = model.fields.space, model.components
    locations = [patch.location for patch in patches]
    axes = space.orientation_scale[locations, :, None] * space.orientations[locations]
    fields = axes @ model.fields.fields(patches, state.positions, model.pose_root @ state.pose)
    # Moving the source and the sensors together is moving the conductor.
    shifts, variations = fields[1:4] + fields[4:7], axes @ model.fields.variations(patches)
    fields = np.concatenate([fields[:4], shifts, variations, fields[4:]])
    pulled = fields[0] @ components.precision
    squares = np.sum(pulled * fields[0], axis=(1, 2)) + components.scale.max() ** -2
    growth = np.sum(pulled * fields[1:], axis=(2, 3)) / squares
    growth[3:-6] = 0  # the flaws are added after scaling
    fields[1:] -= growth[..., None, None] * fields[0]
    norms = np.sqrt(squares)[:, None, None]
    return axes / norms, fields / norms
