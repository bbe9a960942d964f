"""The posterior of a given number of sources, with the lead field's errors as unknowns.

    component c = whitener @ diag(1 + gains) @ sum_j field(position_j, pose) @ moment_jc + noise

Gauss-Newton steps find the mode. Between steps the levels of noise, amplitude, gain error and pose
error move to their most probable values, and Laplace's method gives the model's evidence.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma

import numpy as np
from scipy.linalg import blas, lapack

from ..._types import Floats
from ..field_model import FieldModel, Patch
from ..forward_error import ForwardError
from .components import Components

_ROAM = 0.03  # metres; a prior on position so wide that it only keeps the curvature finite
_SOURCE_COST = 4.0  # prior log odds against each further source
_HIGHEST_GAIN = 0.3
_POSE_TRUST = 6.0  # the stated pose error counts as this many observations of it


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

    def empty(self) -> "Fit":
        data, channels = self.components.data, len(self.fields.meg)
        white, diffuse = self.components.noise_levels(data**2, np.ones_like(data))
        levels = Levels(white, diffuse, self.components.power, self.error.gain, 1.0)
        weights = self.components.weights(white, diffuse)
        evidence = 0.5 * np.sum(np.log(weights) - weights * data**2)
        return Fit(np.empty((0, 3)), np.zeros(6), np.zeros(channels), levels, evidence)


@dataclass(frozen=True, eq=False)
class Levels:
    white: Floats  # (components,), variances
    diffuse: Floats
    amplitude: Floats  # (components,), prior variance of depth-weighted moments
    gain: float  # standard deviation
    pose: float  # multiple of the stated standard deviation


@dataclass(frozen=True, eq=False)
class Fit:
    positions: Floats  # (sources, 3)
    pose: Floats  # (6,), in stated standard deviations
    gains: Floats  # (channels,)
    levels: Levels
    log_evidence: float = -np.inf
    point: "Point | None" = None  # the mode, once refined
    covariance_root: Floats | None = None  # L with L'L the posterior of the standardised unknowns

    def with_positions(self, positions: Floats) -> "Fit":
        return Fit(positions, self.pose, self.gains, self.levels)


class Point:
    """Fields, best moments and misfit, at given positions, pose and gains."""

    def __init__(self, model: Model, fit: Fit, patches: list[Patch]) -> None:
        self.model, self.fit, self.patches = model, fit, patches
        components, space, levels = model.components, model.fields.space, fit.levels
        locations = [patch.location for patch in patches]
        # Unit prior moments, in Am along the head's axes: (sources, orientations, 3).
        self.axes = components.scale[locations, :, None] * space.orientations[locations]
        self.fields = self.axes @ model.fields.fields(
            patches, fit.positions, model.pose_root @ fit.pose
        )
        self.whitener = components.whitener * (1 + fit.gains)
        self.columns = self.fields[0].reshape(-1, len(fit.gains)) @ self.whitener.T
        self.weights = components.weights(levels.white, levels.diffuse)
        weighted = self.columns * self.weights[:, None]
        normal = (
            weighted @ self.columns.T + np.eye(len(self.columns)) / levels.amplitude[:, None, None]
        )
        self.moments = np.linalg.solve(normal, weighted @ components.data[..., None])[..., 0]
        self.residual = components.data - self.moments @ self.columns

        self.roots = np.array([_position_root(model, patch) for patch in patches])
        offsets = fit.positions - [patch.centre for patch in patches]
        self.standardised = np.concatenate(
            [
                np.linalg.solve(self.roots, offsets[..., None]).ravel(),
                fit.pose / levels.pose,
                (self.moments / np.sqrt(levels.amplitude)[:, None]).ravel(),
                fit.gains / levels.gain if levels.gain else fit.gains,
            ]
        )
        self.misfit = np.sum(self.weights * self.residual**2) + np.sum(self.standardised**2)

    def slopes(self) -> Floats:
        """The fitted components' slopes (3 x sources + 6, components, rank) in position and pose."""
        moments = self.moments.reshape(-1, *self.axes.shape[:2]).transpose(1, 0, 2)
        slopes = moments @ self.fields[1:]  # (9, sources, components, channels)
        in_position = np.einsum("jab,ajcm->jbcm", self.roots, slopes[:3])
        pose_root = self.fit.levels.pose * self.model.pose_root
        in_pose = np.tensordot(pose_root.T, slopes[3:].sum(axis=1), 1)
        stacked = np.concatenate([in_position.reshape(-1, *in_pose.shape[1:]), in_pose])
        return (stacked.reshape(-1, stacked.shape[2]) @ self.whitener.T).reshape(
            len(stacked), *self.residual.shape
        )

    def jacobian(self, with_gains: bool) -> Floats:
        """The slopes (unknowns, components x rank) in every standardised unknown, over the noise."""
        levels, slopes = self.fit.levels, self.slopes()
        count, width = self.moments.shape
        ends = np.cumsum([len(slopes), count * width, with_gains * len(self.fit.gains)])
        jacobian = np.zeros((ends[2], *self.residual.shape))
        jacobian[: ends[0]] = slopes
        for c, start in enumerate(range(ends[0], ends[1], width)):
            jacobian[start : start + width, c] = np.sqrt(levels.amplitude[c]) * self.columns
        if with_gains:
            fitted = levels.gain * self.moments @ self.fields[0].reshape(width, -1)
            whitener = self.model.components.whitener
            np.multiply(fitted.T[:, :, None], whitener.T[:, None], out=jacobian[ends[1] :])
        jacobian *= np.sqrt(self.weights)
        return jacobian.reshape(ends[2], -1)


def refine(
    model: Model,
    fit: Fit,
    *,
    steps: int = 30,
    with_gains: bool = True,
    patches: list[Patch] | None = None,
    rival: float = -np.inf,
) -> Fit:
    """Climb from ``fit`` to the nearest mode, or until it cannot overtake a ``rival`` evidence.

    Without gains a step is several times cheaper, but evidences then compare only among fits that
    share their gains. Given ``patches`` are kept throughout.
    """
    with_gains = with_gains and model.error.gain > 0
    current = patches or [model.fields.patch(position) for position in fit.positions]
    if not model.off_grid:
        fit = fit.with_positions(model.fields.space.positions[[p.location for p in current]])
    previous = -np.inf
    for _ in range(steps):
        if patches is None:
            current = [_follow(model, *pair) for pair in zip(current, fit.positions, strict=True)]
        point = Point(model, fit, current)
        jacobian = point.jacobian(with_gains)
        curvature = blas.dsyrk(1.0, jacobian.T, trans=1, lower=1)
        curvature[np.diag_indices_from(curvature)] += 1
        root = lapack.dtrtri(lapack.dpotrf(curvature, lower=1, overwrite_a=1)[0], lower=1)[0]
        evidence = _log_evidence(point, root)
        refined = replace(fit, log_evidence=evidence, point=point, covariance_root=root)
        change = abs(evidence - previous)
        if change < 0.02 or evidence + 10 * change + 5 < rival:
            break
        previous = evidence
        scaled_residual = (point.residual * np.sqrt(point.weights)).ravel()
        gradient = jacobian @ scaled_residual - point.standardised[: len(jacobian)]
        point = _line_search(point, root.T @ (root @ gradient))
        fit = replace(point.fit, levels=_likeliest_levels(point, jacobian, root))
    return refined


def _follow(model: Model, patch: Patch, position: Floats) -> Patch:
    """Keep a patch while its source stays near its centre."""
    space = model.fields.space
    if not model.off_grid or np.linalg.norm(position - patch.centre) < 0.1 * space.spacing:
        return patch
    if space.on_surface[patch.location] and space.tree.query(position)[1] == patch.location:
        return patch
    return model.fields.patch(position)


def _position_root(model: Model, patch: Patch) -> Floats:
    """The square root of the prior covariance of a source's offset from its patch's centre."""
    space = model.fields.space
    if not model.off_grid:
        return 1e-7 * np.eye(3)
    if not space.on_surface[patch.location]:
        return _ROAM * np.eye(3)
    across = np.outer(*[space.normals[patch.location]] * 2)
    return space.spacing * (0.5 * (np.eye(3) - across) + 0.01 * across)


def _line_search(point: Point, step: Floats) -> Point:
    model, fit, space = point.model, point.fit, point.model.fields.space
    ends = np.cumsum([fit.positions.size, 6, point.moments.size])
    in_position, in_pose, _, in_gains = np.split(step, ends)
    shifts = (point.roots @ in_position.reshape(-1, 3, 1))[..., 0]
    # A patch holds for about a grid step.
    length = min(
        1.0, max(1.5 * space.spacing, 0.01) / max(np.linalg.norm(shifts, axis=1).max(), 1e-12)
    )
    for _ in range(4):
        trial = Fit(
            _confined(model, fit.positions + length * shifts),
            fit.pose + length * fit.levels.pose * in_pose,
            fit.gains + length * fit.levels.gain * in_gains if len(in_gains) else fit.gains,
            fit.levels,
        )
        if (moved := Point(model, trial, point.patches)).misfit < point.misfit:
            return moved
        length /= 3
    return point


def _confined(model: Model, positions: Floats) -> Floats:
    """Pull positions back to within a grid step of the source space."""
    space = model.fields.space
    distances, nearest = space.tree.query(positions)
    excess = 1 - space.spacing / np.maximum(distances, space.spacing)
    return positions + excess[:, None] * (space.positions[nearest] - positions)


def _likeliest_levels(point: Point, jacobian: Floats, root: Floats) -> Levels:
    """MacKay's rule: a variance is a sum of squares over the degrees of freedom behind it."""
    model, fit = point.model, point.fit
    spread = blas.dtrmm(1.0, root, jacobian.T, side=1, lower=1, trans_a=1)
    leverage = np.einsum("ij,ij->i", spread, spread).reshape(point.residual.shape)
    white, diffuse = model.components.noise_levels(point.residual**2, (1 - leverage).clip(1e-3))

    determined = 1 - np.einsum("ij,ij->j", root, root)
    ends = np.cumsum([fit.positions.size, 6, point.moments.size])
    _, of_pose, of_moments, of_gains = np.split(determined, ends)
    amplitude = np.sum(point.moments**2, axis=1) / of_moments.reshape(point.moments.shape).sum(
        axis=1
    ).clip(1e-9)
    # No source's field may much exceed the data's: large neighbours that cancel are not believed.
    amplitude = np.minimum(np.maximum(amplitude, white), model.components.power)
    gain = fit.levels.gain
    if len(of_gains):
        learned = np.sqrt(fit.gains @ fit.gains / max(of_gains.sum(), 1e-9))
        gain = max(model.error.gain, min(learned, _HIGHEST_GAIN))
    pose = np.sqrt(max(1.0, (fit.pose @ fit.pose + _POSE_TRUST) / (of_pose.sum() + _POSE_TRUST)))
    return Levels(white, diffuse, amplitude, gain, pose)


def _log_evidence(point: Point, root: Floats) -> float:
    space, count = point.model.fields.space, len(point.patches)
    likelihood = 0.5 * (np.log(point.weights).sum() - point.misfit) + np.log(np.diag(root)).sum()
    # Each source could have been in any of so many places as wide as its position's prior.
    cells = min(1.0, (space.spacing / _ROAM / np.sqrt(2 * np.pi)) ** 3)
    roaming = [point.model.off_grid and not space.on_surface[p.location] for p in point.patches]
    places = np.maximum(len(space.positions) * np.where(roaming, cells, 1.0), 1.0)
    variance = point.fit.levels.pose**2
    surprise = _POSE_TRUST / 2 * (np.log(variance) + 1 / variance - 1)
    return likelihood - np.log(places).sum() + lgamma(count + 1) - _SOURCE_COST * count - surprise
