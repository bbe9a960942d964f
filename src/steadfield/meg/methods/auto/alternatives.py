"""Explanations of a time course other than one more dipole: a turning moment, or an artefact."""

from dataclasses import replace

import numpy as np

from ...._types import Floats
from . import constants
from .blocks import Positions
from .fit import Fit
from .point import Point
from .state import OutsideSource, State


def best_turn(point: Point, course: Floats) -> State | None:
    """Return the state with one more axis, at the dipole where that explains most."""
    state, model, regression, starts = point.state, point.model, _Unexplained(point, course), []
    for index, dipole in enumerate(state.dipoles if model.space.n_orient == 3 else ()):
        fields = point.maps.sensed(point.maps.fields[index])
        sizes = np.linalg.svd(fields / model.units, compute_uv=False)
        if len(dipole.axes) < np.sum(sizes > constants.SILENT * sizes[0]):
            across = np.linalg.svd(dipole.axes)[2][len(dipole.axes) :]
            gain, mixture = regression.on(across @ fields / sizes[0])
            if gain > 0:
                axes = np.vstack([dipole.axes, mixture @ across / np.linalg.norm(mixture)])
                starts.append((gain, state.with_dipole(index, replace(dipole, axes=axes))))
    return _best(starts)


def best_artefact(point: Point, course: Floats) -> State | None:
    """Return the state with one more artefact, from the region that explains most."""
    state, model, regression, starts = point.state, point.model, _Unexplained(point, course), []
    for region, maps in model.outside.items():
        gain, mixture = regression.on(maps)
        if gain > 0:
            artefact = OutsideSource(region, mixture / np.linalg.norm(mixture @ maps / model.units))
            starts.append((gain, replace(state, artefacts=(*state.artefacts, artefact))))
    return _best(starts)


def is_outside(left: Fit, inside: Fit, outside: Fit) -> bool:
    """Judge between a dipole and an artefact, each the last added to ``left``.

    An artefact's map bends more, so it must explain clearly more, unless the dipole is itself
    pressed against the edge of the brain.
    """
    gain = left.cost - inside.cost
    if outside.state.artefacts[-1].region == "eyes":
        return outside.cost < inside.cost + constants.EYES_ODDS
    if Positions(inside.point).at_edge()[-1]:
        return outside.cost < inside.cost
    return outside.cost < inside.cost - constants.INSIDE_ADVANTAGE * gain - constants.INSIDE_ODDS


class _Unexplained:
    """The residual on one time course, given as a mixture of the components."""

    def __init__(self, point: Point, course: Floats) -> None:
        misfit = point.misfit
        course = course / np.linalg.norm(course).clip(1e-300)
        roots = np.sqrt(course**2 @ misfit.weights).clip(1e-300)
        self._whitener = misfit.axes.whitener.T * roots
        self._target = course @ (misfit.weights * point.residual) / roots
        self._taken = np.linalg.qr((point.columns * roots).T).Q
        self._power = max(len(point.model.units) * float(course**2 @ misfit.powers), 1e-300)

    def on(self, maps: Floats) -> tuple[float, Floats]:
        """Return the fall in deviance and the mixture, for maps whose norms are about one."""
        maps = maps @ self._whitener
        maps = maps - maps @ self._taken @ self._taken.T
        normal = maps @ maps.T + np.eye(len(maps)) / self._power
        mixture = np.linalg.solve(normal, maps @ self._target)
        return float(mixture @ maps @ self._target), mixture


def _best(starts: list[tuple[float, State]]) -> State | None:
    return max(starts, key=lambda start: start[0])[1] if starts else None
