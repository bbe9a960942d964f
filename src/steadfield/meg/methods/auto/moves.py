"""The steps of the search: each takes a fit and returns another."""

from dataclasses import replace

import numpy as np

from .alternatives import best_artefact, best_turn, is_outside
from .fit import Fit, climbed, fitted
from .point import Point
from .scan import Scan, Scanner
from .state import Maps, State

_NEIGHBOURS = 60
_SAME_COURSE = 0.7  # correlation


def grown(fit: Fit, scan: Scan) -> Fit:
    """Add the most surprising map: a new dipole, an old one's next axis, or an artefact."""
    model, state, new = fit.model, fit.state, len(fit.point.maps.brain)
    peaks = scan.peaks(2)
    peaks = peaks[:1] + [peak for peak in peaks[1:] if peak[0] > peaks[0][0] / 2]
    points = [_at(fit, state.with_dipole(len(state.dipoles), dipole)).point for _, dipole in peaks]
    courses = [each.denoised_courses()[new] for each in points]
    # The second place competes only for the same activity. Otherwise a loud, formless one would
    # win by its size, and the surprising one never be tried.
    if abs(courses[0] @ courses[-1]) < _SAME_COURSE * np.linalg.norm(courses[0]) * np.linalg.norm(
        courses[-1]
    ):
        points, courses = points[:1], courses[:1]
    left = fit.under(fit.misfit.along(np.vstack([fit.point.denoised_courses(), *courses])))
    best = _cheapest(*(climbed(Fit(Point(point.maps, left.misfit)), 4) for point in points))
    course = best.point.amplitudes[:, new]
    turned = _rival(left, best, best_turn(left.point, course))
    outside = _rival(left, best, best_artefact(left.point, course))
    if outside and is_outside(left, best, outside):
        best = outside
    # A new dipole had a whole brain to choose its place from.
    if turned and turned.cost < best.cost + 2 * model.looks:
        best = turned
    return fitted(model, best.state, best.misfit)


def hopped(fit: Fit) -> Fit:
    """Move dipoles that are held on the grid to the best of their neighbours."""
    for index in range(0 if fit.model.movable else len(fit.state.dipoles)):
        if len(fit.state.dipoles[index].axes) == 1:
            [(_, new)] = neighbourhood(fit, index).peaks(1)
            fit = _cheapest(fit, climbed(_at(fit, fit.state.with_dipole(index, new)), 4))
    return fit


def neighbourhood(fit: Fit, index: int) -> Scan:
    """Scan the locations around a dipole, in its absence."""
    space = fit.model.space
    ranks = [*range(1, min(_NEIGHBOURS, len(space.positions)) + 1)]
    locations = space.tree.query(fit.state.dipoles[index].position, ranks)[1]
    return Scanner(fit.model, locations).scan(_at(fit, fit.state.without_owner(index)))


def on_principal_axes(fit: Fit) -> Fit:
    """Turn each rotating dipole's axes so that the first holds most of its activity."""
    state = fit.state
    for index, dipole in enumerate(state.dipoles):
        if len(dipole.axes) > 1:
            turn = np.linalg.svd(fit.point.amplitudes[:, fit.state.owners == index])[2]
            state = state.with_dipole(index, replace(dipole, axes=turn @ dipole.axes))
    return fit if state is fit.state else _at(fit, state)


def _at(fit: Fit, state: State) -> Fit:
    """Another state under the same misfit, so that their costs compare."""
    return Fit(Point(Maps(fit.model, state), fit.misfit))


def _rival(left: Fit, leader: Fit, start: State | None) -> Fit | None:
    """Fit a start, unless it explains less than half of what the leader adds to ``left``."""
    if start is None:
        return None
    fit = _at(left, start)
    return climbed(fit, 3) if fit.cost < (left.cost + leader.cost) / 2 else None


def _cheapest(*fits: Fit) -> Fit:
    return min(fits, key=lambda fit: fit.cost)
