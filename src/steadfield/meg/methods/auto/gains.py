"""Sensor gains, read from the brain noise in the covariance.

Brain noise passes through the true gains, so whitening suppresses true fields and spares the
forward model's errors. Fits then drift towards shallow, weak sources. But the same fact measures
the gains: they are what makes the covariance's leading patterns rougher than any brain field.
"""

import numpy as np
from scipy import linalg

from ...._types import Floats
from ...problem import Problem
from ...problem.whitening import colourer
from . import constants
from .background import Background

_PATTERNS = 20
_PROMINENT = 10.0  # times the median eigenvalue: a pattern that sensor noise hardly touches
_PRECISION = 0.003  # no pattern is taken to be smoother than this
_ROUNDS = 3
_AGREEMENT = 0.85  # correlation between the gains from two halves of the patterns


def gains_from_noise(problem: Problem) -> Floats:
    """Return each channel's relative gain error; zeros if the covariance holds no brain noise."""
    channels, kinds = len(problem.kinds), problem.kinds
    gains, stated = np.zeros(channels), problem.error.gain
    if stated == 0:
        return gains
    root = colourer(problem.whitener)
    variances = np.sum(root**2, axis=1)
    units = np.array([np.median(variances[kinds == kind]) for kind in kinds])[:, None] ** 0.5
    values, basis = linalg.eigh((root / units) @ (root / units).T, driver="evd")
    values, basis = values[::-1][: problem.rank], basis[:, ::-1][:, : problem.rank]
    patterns = basis[:, values > _PROMINENT * np.median(values)].T
    # A pattern that lives on a few channels is their own noise.
    patterns = patterns[np.max(patterns**2, axis=1, initial=0) < 0.25][:_PATTERNS]
    if len(patterns) < 6:
        return gains

    mapping = basis.T @ (problem.projector / units)
    fields = problem.typical_fields.reshape(channels, -1, problem.sources.n_orient).T @ mapping.T
    norms = np.linalg.norm(fields, axis=(0, 2))
    background = Background(fields / np.maximum(norms, 0.1 * np.median(norms))[:, None])
    rotation = (basis @ background.axes).T
    # A true gain error shows in every pattern; an artefact or a wrong head model does not.
    first, second = (
        _smoothing_gains(patterns[half::2], rotation, background, stated) for half in (0, 1)
    )
    agreement = np.corrcoef(first, second)[0, 1]
    if agreement < _AGREEMENT:
        return gains
    corrected = 1 / (1 - np.clip((first + second) * agreement / (1 + agreement), -0.3, 0.3))
    return corrected / corrected.mean() - 1


def _smoothing_gains(
    patterns: Floats, rotation: Floats, background: Background, stated: float
) -> Floats:
    """The g for which ``patterns * (1 - g)`` look most like the background."""
    count, channels = patterns.shape
    # What the patterns add to the gradient when the gains are right: the log Jacobian's slope.
    expected = count * np.sum(rotation**2, axis=0)
    gains, freedom = np.zeros(channels), np.ones((count, len(rotation)))
    for _ in range(_ROUNDS):
        residual = (patterns * (1 - gains)) @ rotation.T
        white, diffuse = background.levels(residual**2, freedom, _PRECISION**2 / channels)
        # The gains could make any one pattern smooth, so none may outweigh the rest.
        roots = np.sqrt(background.weights(np.maximum(white, np.median(white)), diffuse))
        jacobian = (patterns.T[:, :, None] * rotation.T[:, None] * roots).reshape(channels, -1)
        information, axes = linalg.eigh(jacobian @ jacobian.T + np.diag(expected), driver="evd")
        pull = axes.T @ (jacobian @ (roots * (patterns @ rotation.T)).ravel() - expected)
        shrinkage = 1 / (information + likeliest_gain_level(information, pull, stated) ** -2)
        gains = axes @ (pull * shrinkage)
        freedom[:] = 1 - information @ shrinkage / freedom.size
    return gains


def likeliest_gain_level(information: Floats, pull: Floats, stated: float) -> float:
    """The gains' spread with the highest evidence, on the axes of their information."""
    levels = np.geomspace(stated, max(stated, constants.MOST_GAIN), 30)[:, None]
    evidence = pull**2 / (information + levels**-2) - np.log1p(information * levels**2)
    return float(levels[evidence.sum(axis=1).argmax(), 0])
