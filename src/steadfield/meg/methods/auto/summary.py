"""From the chosen fit to a result: time courses, uncertainty and the reasons."""

import numpy as np
from scipy.special import expit

from ...._types import Floats
from ...head.source_space import SourceSpace
from ...problem.messages import Doubt, listed
from ...result import Result
from ...result.details import Artefact, Calibration, Selection
from ...result.result import main_directions
from .courses import time_courses
from .fit import Fit
from .joint_fit import JointFit
from .joint_search import JointSearch
from .point import Point
from .refinement import exact_pose_step
from .regions import position_covariances
from .search import SourceSearch
from .state import State

_USER_UNITS = np.repeat([1000, 180 / np.pi], 3)  # mm and degrees


def summarise(fit: Fit | JointFit, search: SourceSearch | JointSearch) -> list[Result]:
    """Describe ``fit``, the refinement of what the search found, for each of its recordings."""
    if isinstance(fit, Fit):
        fits, points = [fit], [fit.stepped(exact_pose_step(fit))]
    else:
        fits, points = fit.fits, fit.stepped(exact_pose_step(fit))
    searches = [search] if isinstance(search, SourceSearch) else search.searches
    state, count = points[0].state, len(fit.state.dipoles)
    positions = _on_the_surface(state.positions, fit.model.space)
    moves = positions - fit.state.positions
    covariances = position_covariances(fit, search) + moves[:, :, None] * moves[:, None]
    owners = state.owners[: len(search.log_odds)]
    log_odds = np.array([search.log_odds[owners == j].max() for j in range(count)])
    courses = [time_courses(point) for point in points]
    powers = sum(map(_field_powers, points, courses))
    order = np.argsort(-expit(log_odds) * powers, kind="stable")
    moments = [_moments(*pair)[order] for pair in zip(points, courses, strict=True)]
    return [
        Result.from_sources(
            point.model.problem,
            "auto",
            positions[order],
            moment,
            covariances[order],
            point.maps.columns.T @ course,
            probabilities=expit(log_odds)[order],
            extents=np.sqrt([each.spread for each in state.dipoles])[order],
            artefacts=_artefacts(point, course),
            selection=_selection(log_odds, search.next_best, alone),
            calibration=_calibration(own, point.state),
            remarks=_remarks(own, search),
            source_fields=point.maps.sensed(point.maps.fields)[order],
            map_errors=point.misfit.channel_errors,
            shared_directions=main_directions(np.concatenate(moments, axis=2))
            if fits[1:]
            else None,
        )
        for own, point, course, moment, alone in zip(
            fits, points, courses, moments, searches, strict=True
        )
    ]


def _moments(point: Point, courses: Floats) -> Floats:
    state = point.state
    moments = [each.axes.T @ courses[state.owners == j] for j, each in enumerate(state.dipoles)]
    return np.reshape(moments, (len(moments), 3, len(point.model.problem.times)))


def _field_powers(point: Point, courses: Floats) -> Floats:
    """Sources rank by field: a moment is largest and least certain where the sensors see least."""
    owners = point.state.owners
    seen = point.model.problem.projector @ point.maps.columns.T / point.model.units[:, None]
    powers = np.sum((seen.T @ seen) * (courses @ courses.T) * (owners[:, None] == owners), axis=1)
    return np.bincount(owners, powers).astype(float)[: len(point.state.dipoles)]


def _artefacts(point: Point, courses: Floats) -> tuple[Artefact, ...]:
    first = len(point.maps.brain)
    return tuple(
        Artefact(each.region, point.maps.columns[column], courses[column])
        for column, each in enumerate(point.state.artefacts, first)
    )


def _on_the_surface(positions: Floats, space: SourceSpace) -> Floats:
    """Put each source of a surface in the tangent plane of its nearest vertex.

    It was fitted in three dimensions, as the next bank of a sulcus is often within its region.
    """
    nearest = space.tree.query(positions)[1]
    normals = space.normals[nearest] * space.on_surface[nearest, None]
    heights = np.sum((positions - space.positions[nearest]) * normals, axis=1, keepdims=True)
    return positions - heights * normals


def _selection(log_odds: Floats, next_best: float | None, search: SourceSearch) -> Selection:
    steps, count = np.sort(log_odds)[::-1], len(log_odds)
    reason = "No source stands out from the noise."
    if search.gave_up and not count:
        reason = "No dipole fits the response."
    elif count == 1:
        reason = f"One source stands out from the noise, with log odds of {steps[0]:.1f}."
    elif count:
        reason = f"Of {count} sources, the least certain has log odds of {steps[-1]:.1f}."
    if next_best is not None:
        steps = np.append(steps, next_best)
        reason += f" The best candidate left out has log odds of {next_best:.1f}."
    if len(steps):
        reason += " Log odds of 3 are 20 to 1."
    return Selection(
        np.cumsum(np.r_[0, steps]), len(search.fit.misfit.courses), reason, search.gave_up
    )


def _calibration(fit: Fit, state: State) -> Calibration:
    model = fit.model

    def covariance(name: str, size: int) -> Floats:
        part = fit.slices.get(name)
        return np.eye(size) if part is None else fit.covariance[part, part]

    root = model.pose_root * _USER_UNITS[:, None]
    pose = root @ state.pose
    spread = state.pose_level * np.sqrt(np.diag(root @ covariance("pose", 6) @ root.T))
    prior = state.pose_level * np.linalg.norm(root, axis=1)
    return Calibration(
        translation_mm=pose[:3],
        translation_sd_mm=spread[:3],
        translation_prior_mm=prior[:3],
        rotation_deg=pose[3:],
        rotation_sd_deg=spread[3:],
        rotation_prior_deg=prior[3:],
        gains=state.gains,
        gains_sd=state.gain_spreads(model)
        * np.sqrt(np.diag(covariance("gains", len(state.gains)))),
        gain_level=float(state.gain_level),
        background=fit.misfit.smooth if state.dipoles else 0.0,
        roughness=fit.misfit.rough if state.dipoles else 0.0,
    )


def _remarks(fit: Fit, search: SourceSearch | JointSearch) -> tuple[str, ...]:
    remarks: list[str] = []
    if len(fit.state.dipoles) == search.most and not search.exactly:
        limit = (
            f"The search stopped at its limit of {search.most} sources, and there may be more; "
            "try a shorter window or a distributed method."
        )
        remarks.append(Doubt(limit))
    if (level := fit.state.gain_level) > 1.5 * (stated := fit.model.problem.error.gain):
        remarks.append(
            f"The data demand a gain error of {level:.1%}, above the stated {stated:.1%}."
        )
    if (faulty := fit.misfit.faulty_channels).any():
        names = listed(np.array(fit.model.problem.measured.ch_names)[faulty].tolist())
        remarks.append(f"Discounted, as fitting far worse than the other channels: {names}.")
    if fit.state.pose_level > 1.5:
        pose = (
            f"The data demand {fit.state.pose_level:.1f} times the stated pose error; check the "
            "co-registration and the conductor."
        )
        remarks.append(Doubt(pose))
    return tuple(remarks)
