"""How far each source may be from where it was fitted."""

import numpy as np
from scipy.special import expit, softmax

from ...._types import Floats
from ...head.sensors import fit_sphere
from . import constants
from .blocks import Pose, Positions, blocks_of
from .fit import Fit
from .joint_fit import JointFit
from .joint_search import JointSearch
from .moves import neighbourhood
from .search import SourceSearch


def position_covariances(fit: Fit | JointFit, search: SourceSearch | JointSearch) -> Floats:
    """Return (dipoles, 3, 3), with every other unknown and the doubt about other maps included."""
    count, first = len(fit.state.dipoles), fit if isinstance(fit, Fit) else fit.fits[0]
    if not count:
        return np.empty((0, 3, 3))
    free = fit
    if not fit.model.movable:
        free = Fit(first.point, True, [Positions(first.point), *blocks_of(first.point, True)])
    whole = free.covariance[: 3 * count, : 3 * count].reshape(count, 3, count, 3)
    covariances = constants.ROAM**2 * whole[np.arange(count), :, np.arange(count)]
    if not fit.model.movable:
        covariances = np.array([_on_the_grid(first, j, each) for j, each in enumerate(covariances)])
    floor = (_offset(first) ** 2 + fit.model.problem.template_error**2) * np.eye(3)
    allowances = floor + _cap_turn(first) + _common_pose(fit) + _doubt(search)
    return constants.TAILS**2 * covariances + allowances


def _common_pose(fit: Fit | JointFit) -> Floats | float:
    """Runs are fitted with independent poses, but part of their error does not average out."""
    if isinstance(fit, Fit) or (runs := fit.counts[Pose.name]) < 2:
        return 0.0
    turns = np.cross(np.eye(3), fit.state.positions[:, None]).mT
    moves = np.concatenate([np.broadcast_to(np.eye(3), turns.shape), turns], axis=2)
    moves = moves @ fit.model.pose_root
    return constants.COMMON_POSE * (1 - 1 / runs) * moves @ moves.mT


def _offset(fit: Fit) -> float:
    """The spread, in metres, of what a wrong head or a folded patch does that a shift would too."""
    fields, smooth = fit.model.fields, fit.misfit.smooth
    if not fields.meg.any():  # electrodes are too few to show that the head model is better
        smooth = max(smooth, constants.SMOOTH_ERROR[1])
    elif not fields.is_sphere:  # and no fit, however good, shows how a patch is folded
        smooth = max(smooth, constants.SMOOTH_ERROR[0])
    sphere = constants.SPHERE_OFFSET if fields.is_sphere else 1
    return constants.OFFSET_PER_ERROR * smooth * sphere


def _cap_turn(fit: Fit) -> Floats | float:
    """A turned cap turns the sources. What the fit seems to know of it is not relied on."""
    fields = fit.model.fields
    if "cap" not in fit.slices or fields.meg.any():
        return 0.0
    centre, radius = fit_sphere(fields.sensors)
    known = 1 - np.diag(fit.covariance)[fit.slices["cap"]][:3]
    moves = np.cross(np.eye(3), (fit.state.positions - centre)[:, None])
    return (fit.model.problem.error.electrode_mm / 1000 / radius) ** 2 * moves.mT * known @ moves


def _on_the_grid(fit: Fit, index: int, covariance: Floats) -> Floats:
    """The spread over the neighbouring locations, and within the one that was chosen."""
    space, scan = fit.model.space, neighbourhood(fit, index)
    offsets = space.positions[scan.scanner.locations] - fit.state.dipoles[index].position
    weights = softmax(scan.surprises.max(axis=1) / 2)
    # The normal approximation knows the pose's part, but not that the orientation turns.
    values, axes = np.linalg.eigh(covariance)
    capped = axes * np.minimum(values, max(space.spacing, constants.REACH) ** 2) @ axes.T
    return offsets.T * weights @ offsets + capped + space.spacing**2 / 12 * np.eye(3)


def _doubt(search: SourceSearch | JointSearch) -> Floats:
    """How the sources move if a doubtful map is absent, or a rejected one is real."""
    positions = search.fit.state.positions
    doubt = np.zeros((len(positions), 3, 3))
    for others, odds in search.rivals():
        if len(others):
            gaps = np.linalg.norm(positions[:, None] - others, axis=2)
            nearest = gaps.argmin(axis=1)
            # A source that the rival lacks is doubted by its probability, not by its region.
            kept = gaps.argmin(axis=0)[nearest] == np.arange(len(positions))
            moves = (others[nearest] - positions) * kept[:, None]
            doubt += expit(odds) * moves[:, :, None] * moves[:, None]
    return doubt
