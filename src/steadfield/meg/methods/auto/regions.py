"""How far each source may be from where it was fitted."""

import numpy as np
from scipy.special import expit, softmax

from ...._types import Floats
from ...head.sensors import fit_sphere
from . import constants
from .blocks import Positions, blocks_of
from .fit import Fit, climbed
from .moves import neighbourhood
from .point import Point
from .search import Search
from .state import Maps

_CERTAIN = 4.0  # log odds past which a map's absence is not worth a fit


def position_covariances(fit: Fit, search: Search) -> Floats:
    """Return (dipoles, 3, 3), with every other unknown and the doubt about other maps included."""
    count = len(fit.state.dipoles)
    if not count:
        return np.empty((0, 3, 3))
    free = fit
    if not fit.model.movable:
        free = Fit(fit.point, True, [Positions(fit.point), *blocks_of(fit.point, True)])
    whole = free.covariance[: 3 * count, : 3 * count].reshape(count, 3, count, 3)
    covariances = constants.ROAM**2 * whole[np.arange(count), :, np.arange(count)]
    if not fit.model.movable:
        covariances = np.array([_on_the_grid(fit, j, each) for j, each in enumerate(covariances)])
    floor = _offset(fit) ** 2 * np.eye(3)
    return constants.TAILS**2 * covariances + floor + _cap_turn(fit) + _doubt(search)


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


def _doubt(search: Search) -> Floats:
    """How the sources move if a doubtful map is absent, or a rejected one is real."""
    fit, log_odds = search.fit, search.log_odds
    rivals = [] if search.rejected is None else [(search.rejected, search.next_best or 0.0)]
    for column in np.flatnonzero(log_odds < _CERTAIN):
        point = Point(Maps(fit.model, fit.state.without_map(int(column))), fit.misfit)
        rivals.append((climbed(Fit(point), 3), -log_odds[column]))
    positions = fit.state.positions
    doubt = np.zeros((len(positions), 3, 3))
    for rival, odds in rivals:
        if len(others := rival.state.positions):
            gaps = np.linalg.norm(positions[:, None] - others, axis=2)
            nearest = gaps.argmin(axis=1)
            # A source that the rival lacks is doubted by its probability, not by its region.
            kept = gaps.argmin(axis=0)[nearest] == np.arange(len(positions))
            moves = (others[nearest] - positions) * kept[:, None]
            doubt += expit(odds) * moves[:, :, None] * moves[:, None]
    return doubt
