"""Gauss-Newton steps on the blocks, with the amplitudes solved for at each."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy import linalg

from ...._types import Floats
from . import constants
from .blocks import Block, Gains, Positions, blocks_of
from .misfit import Misfit
from .model import Model
from .point import Point
from .state import Dipole, Maps, State

if TYPE_CHECKING:
    from .joint_fit import JointFit

AnyFit = TypeVar("AnyFit", "Fit", "JointFit")

_SETTLED = 0.1  # expected fall in deviance


class Fit:
    """A point, and the posterior's normal approximation about it, in units of the priors."""

    def __init__(self, point: Point, fine: bool = False, blocks: list[Block] | None = None) -> None:
        self.point, self.fine = point, fine
        self.state, self.misfit, self.model = point.state, point.misfit, point.model
        self.blocks = blocks or blocks_of(point, fine) if point.amplitudes.size else []
        ends = np.cumsum([0, *(len(block.values) for block in self.blocks)])
        self.slices = {b.name: slice(*ends[i : i + 2]) for i, b in enumerate(self.blocks)}
        self._gains = next((block for block in self.blocks if isinstance(block, Gains)), None)
        self.cost = self.cost_at(point)

    def cost_at(self, point: Point) -> float:
        """Minus twice the log posterior."""
        return float(point.deviance + sum(block.penalty(point.state) for block in self.blocks))

    @cached_property
    def slopes(self) -> Floats:
        """(unknowns, components, rank), of all but the gains, which come last."""
        none = np.empty((0, *self.point.residual.shape))
        return np.concatenate([none, *(b.slopes() for b in self.blocks if b is not self._gains)])

    @cached_property
    def owners(self) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *(block.owners for block in self.blocks)])

    @cached_property
    def overlaps(self) -> Floats:
        """The slopes' products with the maps, (components, maps, unknowns)."""
        return self._products(self.point.weighted)

    def _products(self, maps: Floats) -> Floats:
        products = maps @ self.slopes.transpose(1, 2, 0)
        if self._gains is None:
            return products
        return np.concatenate([products, self._gains.products(maps)], axis=2)

    @cached_property
    def responses(self) -> Floats:
        """How far the best amplitudes fall as each unknown rises, (components, maps, unknowns)."""
        return self.point.amplitude_cov @ self.overlaps

    @cached_property
    def curvature(self) -> Floats:
        weights, shape = self.misfit.weights, (len(self.slopes), self.point.residual.size)
        scaled = (self.slopes * np.sqrt(weights)).reshape(shape)
        gram = scaled @ scaled.T
        if self._gains is not None:
            mixed = self._gains.products((self.slopes * weights).transpose(1, 0, 2)).sum(axis=0)
            gram = np.block([[gram, mixed], [mixed.T, self._gains.gram()]])
        gram -= np.tensordot(self.overlaps, self.responses, ([0, 1], [0, 1]))
        gram.flat[:: len(gram) + 1] += 1
        return gram

    @cached_property
    def covariance(self) -> Floats:
        return linalg.inv(self.curvature, check_finite=False)

    @cached_property
    def pull(self) -> Floats:
        return self._products((self.misfit.weights * self.point.residual)[:, None]).sum(axis=(0, 1))

    @cached_property
    def descent(self) -> Floats:
        return self.pull - np.concatenate([np.empty(0), *(block.values for block in self.blocks)])

    @property
    def levels(self) -> list[float]:
        """The sizes of the errors, which are learned between steps."""
        return [self.misfit.smooth, self.misfit.rough, self.state.gain_level, self.state.pose_level]

    def log_evidence(self) -> float:
        """Laplace's approximation at the mode that one more step would reach."""
        volume = np.linalg.slogdet(self.curvature)[1] - np.log(self.misfit.weights).sum()
        volume -= np.linalg.slogdet(self.point.amplitude_cov)[1].sum()
        return -float(self.cost - self.descent @ self.covariance @ self.descent + volume) / 2

    def residual_at_mode(self) -> tuple[Floats, Floats]:
        """The residual after one more step, and the share of a degree of freedom left to each."""
        point, slopes = self.point, self.slopes
        if self._gains is not None:
            slopes = np.concatenate([slopes, self._gains.slopes()])
        free = slopes - (self.responses.mT @ point.columns).transpose(1, 0, 2)
        residual = point.residual - np.tensordot(self.covariance @ self.descent, free, 1)
        leverage = np.einsum("ucr,ucr->cr", np.tensordot(self.covariance, free, 1), free)
        leverage += np.sum(point.amplitude_cov @ point.columns * point.columns, axis=1)
        return residual, (1 - leverage * self.misfit.weights).clip(1e-3)

    def at_mode(self, name: str) -> tuple[Floats, Floats]:
        """A block's unknowns after one more step, and the share of each that the data decide."""
        part = self.slices[name]
        values = next(block.values for block in self.blocks if block.name == name)
        return values + self.covariance[part] @ self.descent, 1 - np.diag(self.covariance)[part]

    def stepped(self, step: Floats) -> Point:
        state = self.state
        for block in self.blocks:
            state = block.stepped(state, step[self.slices[block.name]])
        return Point(Maps(self.model, state), self.misfit, self.point.sizes)

    def at(self, point: Point) -> "Fit":
        return Fit(followed(point), self.fine)

    def each(self, change: Callable[["Fit"], "Fit"]) -> "Fit":
        """Change every recording's fit, of which there is one here."""
        return change(self)

    def under(self, misfit: Misfit) -> "Fit":
        return Fit(Point(self.point.maps, misfit), self.fine)


def fitted(model: Model, state: State, misfit: Misfit, steps: int = 12, fine: bool = False) -> Fit:
    """Climb from ``state``, on the time courses of its own maps."""
    point = Point(Maps(model, state), misfit)
    for share in (min(steps, 3), steps - 3):
        if share > 0:
            point = Point(point.maps, misfit.along(point.denoised_courses()))
            point = (fit := climbed(Fit(point, fine), share)).point
    return fit


def climbed(fit: AnyFit, steps: int = 12, settled: float = _SETTLED) -> AnyFit:
    """Step towards the nearest mode, with the time courses and the levels of error held."""
    for _ in range(steps if fit.blocks else 0):
        step = _step(fit)
        if step @ fit.descent < settled:
            break
        for _ in range(4):
            if fit.cost_at(moved := fit.stepped(step)) < fit.cost:
                break
            step = step / 3
        else:
            break
        fall = fit.cost - fit.cost_at(moved)
        fit = fit.at(moved)
        if fall < settled:
            break
    return fit


def _step(fit: AnyFit) -> Floats:
    """The Gauss-Newton step, with sources at the edge of the source space held from leaving it."""
    factors = linalg.lu_factor(fit.curvature, check_finite=False)
    step = linalg.lu_solve(factors, fit.descent, check_finite=False)
    first: Block = fit.blocks[0]
    if not isinstance(first, Positions):
        return step
    part, walls = fit.slices[first.name], first.walls()
    if len(walls := walls[walls @ step[part] > 0]):
        walls = np.pad(walls, ((0, 0), (0, len(step) - walls.shape[1])))
        pushes = linalg.lu_solve(factors, walls.T)
        step = step - pushes @ np.linalg.solve(walls @ pushes, walls @ step)
    longest = first.scale * np.linalg.norm(step[part].reshape(-1, 3), axis=1).max()
    return step * constants.STRIDE / max(longest, constants.STRIDE)


def followed(point: Point) -> Point:
    """The same point, with new interpolants where dipoles have left theirs, and its own prior."""
    dipoles, maps = tuple(_followed(point.model, each) for each in point.state.dipoles), point.maps
    if dipoles != point.state.dipoles:
        maps = Maps(point.model, replace(point.state, dipoles=dipoles))
    return Point(maps, point.misfit)


def _followed(model: Model, dipole: Dipole) -> Dipole:
    """Keep an interpolant while its dipole stays near its centre, or if it was made exact."""
    interpolant = dipole.interpolant
    near = np.linalg.norm(dipole.position - interpolant.centre) < 0.2 * model.space.spacing
    if near or np.any(interpolant.offset):
        return dipole
    return replace(dipole, interpolant=model.fields.interpolant(dipole.position))
