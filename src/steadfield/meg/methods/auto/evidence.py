"""The evidence for a set of sources, and the levels of noise and error that raise it.

``root`` is L, with L'L the posterior covariance of the point's standardised unknowns.
"""

from math import lgamma

import numpy as np
from scipy.linalg import blas

from ...._types import Floats
from .posterior import ROAM, Levels, Point

_SOURCE_COST = 4.0  # prior log odds against each further source
_LUMP_COST = 5.0  # further, for each component whose noise is mostly diffuse
_MOST_LUMPY = 6.0
_HIGHEST_GAIN = 0.3
_POSE_TRUST = 4.0  # the stated pose error counts as this many observations of it
_ROUGHNESS = 0.03  # a BEM's own error, relative to its remainder's change over 8 mm
_SHIFT_PER_MISFIT = 0.15  # metres of conductor shift for a diffuse misfit as large as the field
_SHIFT_RANGE = 1e-5, 0.015


def likeliest_levels(point: Point, jacobian: Floats, root: Floats) -> Levels:
    """MacKay's rule: a variance is a sum of squares over the degrees of freedom behind it."""
    components, state = point.model.components, point.state
    spread = blas.dtrmm(1.0, root, jacobian.T, side=1, lower=1, trans_a=1)
    leverage = np.einsum("ij,ij->i", spread, spread).reshape(point.residual.shape)
    white, diffuse = components.noise_levels(point.residual**2, (1 - leverage).clip(1e-3))

    explained = np.sum((point.moments @ point.columns) ** 2, axis=1) / components.rank
    diffuse = np.maximum(diffuse, _ROUGHNESS**2 * point.roughness * explained)
    # Components that the sources leave unexplained say nothing about the conductor.
    misfit = np.sqrt(explained @ diffuse / max(explained @ explained, 1e-300))
    shift = np.clip(_SHIFT_PER_MISFIT * misfit, *_SHIFT_RANGE)

    _, _, of_pose, of_moments, of_gains = point.split(1 - np.einsum("ij,ij->j", root, root))
    freedom = of_moments.reshape(point.moments.shape).sum(axis=1).clip(1e-9)
    # No source's field may much exceed the data's: large neighbours that cancel are not believed.
    amplitude = np.clip(np.sum(point.moments**2, axis=1) / freedom, white, 2 * components.power)
    gain = state.levels.gain
    if len(of_gains):
        learned = float(np.sqrt(state.gains @ state.gains / max(of_gains.sum(), 1e-9)))
        gain = max(point.model.error.gain, min(learned, _HIGHEST_GAIN))
    pose = np.sqrt(
        max(1.0, (state.pose @ state.pose + _POSE_TRUST) / (of_pose.sum() + _POSE_TRUST))
    )
    return Levels(white, diffuse, amplitude, gain, pose, shift)


def log_evidence(point: Point, root: Floats) -> float:
    """Laplace's approximation, with the prior on the number of sources and on the pose's level."""
    space, count = point.model.fields.space, len(point.patches)
    likelihood = 0.5 * (np.log(point.weights).sum() - point.misfit) + np.log(np.diag(root)).sum()
    # Each source could have been in any of so many places as wide as its position's prior.
    cells = min(1.0, (space.spacing / ROAM / np.sqrt(2 * np.pi)) ** 3)
    roaming = [point.model.off_grid and not space.on_surface[p.location] for p in point.patches]
    places = np.maximum(len(space.positions) * np.where(roaming, cells, 1.0), 1.0)
    variance = point.state.levels.pose**2
    surprise = _POSE_TRUST / 2 * (np.log(variance) + 1 / variance - 1)
    # Real background activity is lumpy, and each component of it offers some dipole a good match.
    levels = point.state.levels
    lumpy = float(np.sum((levels.diffuse / (levels.diffuse + levels.white)) ** 2))
    cost = _SOURCE_COST + _LUMP_COST * min(lumpy, _MOST_LUMPY)
    return likelihood - np.log(places).sum() + lgamma(count + 1) - cost * count - surprise
