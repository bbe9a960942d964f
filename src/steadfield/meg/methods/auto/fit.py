"""The mode of the posterior, for a given number of sources.

Gauss-Newton steps alternate with updates of the levels of noise, amplitude and error.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, lapack

from ...._types import Floats
from ...fields.model import Patch
from .evidence import likeliest_levels, log_evidence
from .posterior import Levels, Model, Point, State

_SETTLED = 0.1  # change in log evidence
_SETBACK = 10.0  # the levels move too, so the evidence may dip a little, but no further


@dataclass(frozen=True, eq=False)
class Fit:
    state: State
    log_evidence: float
    point: Point | None = None  # None without sources
    covariance_root: Floats | None = None  # L, with L'L the standardised unknowns' posterior


def no_sources(model: Model) -> Fit:
    components, channels = model.components, len(model.fields.meg)
    data, none = components.data, np.empty((0, 3))
    white, diffuse = components.noise_levels(data**2, np.ones_like(data))
    levels = Levels(white, diffuse, components.power, model.error.gain)
    state = State(
        none, none, np.zeros(6), np.zeros(channels), np.zeros((len(data), channels)), levels
    )
    weights = components.background.weights(white, diffuse)
    return Fit(state, 0.5 * np.sum(np.log(weights) - weights * data**2))


def refine(
    model: Model,
    state: State,
    *,
    steps: int = 20,
    with_gains: bool = True,
    patches: list[Patch] | None = None,
    rival: float = -np.inf,
) -> Fit:
    """Climb from ``state`` to the nearest mode, or until it cannot overtake a ``rival`` evidence.

    With the gains held still a step is several times cheaper, but evidences then compare only
    among fits that share their gains. Given ``patches`` are kept throughout.
    """
    with_gains = with_gains and model.error.gain > 0
    current = patches or [model.fields.patch(position) for position in state.positions]
    if not model.off_grid:
        locations = [patch.location for patch in current]
        state = replace(state, positions=model.fields.space.positions[locations])
    if with_gains:
        state = replace(state, field=Point(model, state, current).field)
    history, fall, kept = [-np.inf], 0.0, Fit(state, -np.inf)
    for step in range(steps + 1):
        if patches is None:
            current = [_follow(model, *pair) for pair in zip(current, state.positions, strict=True)]
        point = Point(model, state, current)
        jacobian = point.jacobian(with_gains)
        curvature = blas.dsyrk(1.0, jacobian.T, trans=1, lower=1)
        curvature[np.diag_indices_from(curvature)] += 1
        root = lapack.dtrtri(lapack.dpotrf(curvature, lower=1, overwrite_a=1)[0], lower=1)[0]
        fit = Fit(state, log_evidence(point, root), point, root)
        # Two steps back as well, since the noise levels can alternate between neighbouring values.
        progress = min(abs(fit.log_evidence - earlier) for earlier in history[-2:]) + fall / 2
        history.append(fit.log_evidence)
        kept = fit if fit.log_evidence > max(history) - _SETBACK else kept
        if step == steps or progress < _SETTLED or fit.log_evidence + 10 * progress + 5 < rival:
            break
        residual = (point.residual * np.sqrt(point.weights)).ravel()
        descent = jacobian @ residual - point.standardised[: len(jacobian)]
        misfit, point = point.misfit, _line_search(point, _step(point, root, descent))
        fall = misfit - point.misfit
        levels = likeliest_levels(point, jacobian, root)
        # A prior that has just narrowed would make the present flaws look impossible.
        flaws = point.state.flaws * np.minimum(levels.flaws / state.levels.flaws, 1)
        state = replace(point.state, levels=levels, flaws=flaws)
        if with_gains:
            state = replace(state, field=point.field)
    return kept


def _follow(model: Model, patch: Patch, position: Floats) -> Patch:
    """Keep a patch while its source stays near its centre."""
    space = model.fields.space
    if not model.off_grid or np.linalg.norm(position - patch.centre) < 0.1 * space.spacing:
        return patch
    if space.on_surface[patch.location] and space.tree.query(position)[1] == patch.location:
        return patch
    return model.fields.patch(position)


def _step(point: Point, root: Floats, descent: Floats) -> Floats:
    """The Gauss-Newton step, with sources at the edge of the source space held from leaving it."""
    space, positions = point.model.fields.space, point.state.positions
    whitened = root @ descent
    distances, nearest = space.tree.query(positions)
    outward = np.einsum("ja,jab->jb", positions - space.positions[nearest], point.roots)
    of_positions = point.split(root.T)[0].reshape(len(positions), 3, -1)
    walls = np.einsum("jb,jbu->ju", outward, of_positions)
    walls = walls[(distances > 0.99 * space.spacing) & (walls @ whitened > 0)]
    if len(walls):
        whitened = whitened - walls.T @ np.linalg.lstsq(walls.T, whitened)[0]
    return root.T @ whitened


def stepped(point: Point, step: Floats) -> State:
    """Return the state after a step in the standardised unknowns."""
    state, levels = point.state, point.state.levels
    _, in_flaws, in_pose, _, in_gains = point.split(step)
    return replace(
        state,
        positions=_confined(point.model, state.positions + _moves(point, step)),
        flaws=state.flaws + levels.flaws * in_flaws.reshape(state.flaws.shape),
        pose=state.pose + levels.pose * in_pose,
        gains=state.gains + (levels.gain * in_gains if len(in_gains) else 0),
    )


def _moves(point: Point, step: Floats) -> Floats:
    return (point.roots @ point.split(step)[0].reshape(-1, 3, 1))[..., 0]


def _line_search(point: Point, step: Floats) -> Point:
    reach = max(1.5 * point.model.fields.space.spacing, 0.01)  # a patch holds about this far
    step = step * reach / max(np.linalg.norm(_moves(point, step), axis=1).max(), reach)
    for _ in range(3):
        if (moved := Point(point.model, stepped(point, step), point.patches)).misfit < point.misfit:
            return moved
        step = step / 3
    return point


def _confined(model: Model, positions: Floats) -> Floats:
    """Pull positions back to within a grid step of the source space."""
    space = model.fields.space
    distances, nearest = space.tree.query(positions)
    excess = 1 - space.spacing / np.maximum(distances, space.spacing)
    return positions + excess[:, None] * (space.positions[nearest] - positions)
