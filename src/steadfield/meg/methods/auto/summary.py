"""From the chosen fit to a result: time courses, uncertainty and the reasons."""

import numpy as np
from scipy.special import expit

from ...._types import Floats
from ...result.result import Calibration, Result, Selection
from .fit import Fit
from .posterior import Model, Point, State

_USER_UNITS = np.repeat([1000, 180 / np.pi], 3)  # mm and degrees
_SILENT = 0.2  # of the strongest direction's field; MNE's dipole fit draws the same line
_SILENT_ODDS = -2.0  # prior log odds that a silent direction's estimate is more than noise


def summarise(model: Model, fit: Fit, log_evidence: list[float]) -> Result:
    """Describe ``fit``, given the best evidence found for each number of sources."""
    problem, state, point = model.fields.problem, fit.state, fit.point
    count = len(state.positions)
    moments, field = np.zeros((0, 3, len(problem.times))), np.zeros_like(problem.measured.data)
    position_cov, pose_cov, gain_variances = np.zeros((0, 3, 3)), np.eye(6), np.ones(len(field))
    if point is not None and fit.covariance_root is not None:
        of_positions, _, of_pose, of_moments, of_gains = point.split(fit.covariance_root.T)
        courses = _time_courses(point)
        field = (1 + _gains(model, state)[:, None]) * np.tensordot(
            point.fields, courses, ([0, 1], [0, 1])
        )
        moments = point.axes.transpose(0, 2, 1) @ _visible_parts(point, of_moments) @ courses
        roots = point.roots @ of_positions.reshape(count, 3, -1)
        position_cov, pose_cov = roots @ roots.transpose(0, 2, 1), of_pose @ of_pose.T
        if len(of_gains):
            gain_variances = np.sum(of_gains**2, axis=1)
    evidence = np.array(log_evidence) - log_evidence[0]
    return Result.from_sources(
        problem,
        "auto",
        state.positions,
        moments,
        position_cov,
        field,
        selection=Selection(evidence, len(model.components.data), _reason(evidence, count)),
        calibration=_calibration(model, fit, pose_cov, gain_variances),
        remarks=_remarks(model, state, at_limit=count == len(evidence) - 1),
    )


def _gains(model: Model, state: State) -> Floats:
    return (1 + model.components.known_gains) * (1 + state.gains) - 1


def _gain_level(model: Model, state: State) -> float:
    return float(max(state.levels.gain, model.components.known_gains.std()))


def _time_courses(point: Point) -> Floats:
    """Moments (sources, orientations, times): the components', and a filter for the rest."""
    components = point.model.components
    shape = point.axes.shape[:2]
    fitted = point.moments.T @ components.courses
    window = components.window
    rest = window - components.data.T @ components.courses
    # The rest may move a source only in the directions that the components showed.
    moments = point.moments.T.reshape(*shape, -1)
    priors = moments @ moments.transpose(0, 2, 1) / window.shape[1]
    gathered = (priors @ point.columns.reshape(*shape, -1)).reshape(point.columns.shape)
    noise = max(np.mean(rest**2), 1e-12 * np.mean(window**2))
    normal = gathered @ point.columns.T + noise * np.eye(len(gathered))
    return (fitted + np.linalg.solve(normal, gathered @ rest)).reshape(*shape, -1)


def _visible_parts(point: Point, posterior_root: Floats) -> Floats:
    """Matrices that keep each source's nearly silent direction as far as the data vouch for it.

    In MEG that is the radial one, where noise and head-model error look like large currents.
    """
    count, width = point.axes.shape[:2]
    parts = np.tile(np.eye(width), (count, 1, 1))
    means = point.split(point.standardised)[3].reshape(-1, count, width)
    roots = posterior_root.reshape(*means.shape, -1)
    for source, columns in enumerate(point.columns.reshape(count, width, -1)):
        directions, strengths, _ = np.linalg.svd(columns, full_matrices=False)
        if strengths[-1] < _SILENT * strengths[0]:
            weakest = directions[:, -1]
            mean, root = means[:, source] @ weakest, weakest @ roots[:, source]
            covariance = root @ root.T
            # The Savage-Dickey ratio: the prior's density at zero over the posterior's.
            log_odds = (
                mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1]
            ) / 2
            parts[source] -= expit(-log_odds - _SILENT_ODDS) * np.outer(weakest, weakest)
    return parts


def _calibration(model: Model, fit: Fit, pose_cov: Floats, gain_variances: Floats) -> Calibration:
    root, state = model.pose_root * _USER_UNITS[:, None], fit.state
    levels = state.levels
    pose = root @ state.pose
    spread = levels.pose * np.sqrt(np.diag(root @ pose_cov @ root.T))
    prior = levels.pose * np.linalg.norm(root, axis=1)
    background = 0.0
    if fit.point is not None:
        explained = np.sum((fit.point.moments @ fit.point.columns) ** 2)
        background = np.sqrt(levels.diffuse.sum() * model.components.rank / explained)
    return Calibration(
        translation_mm=pose[:3],
        translation_sd_mm=spread[:3],
        translation_prior_mm=prior[:3],
        rotation_deg=pose[3:],
        rotation_sd_deg=spread[3:],
        rotation_prior_deg=prior[3:],
        gains=_gains(model, state),
        gains_sd=levels.gain * np.sqrt(gain_variances),
        gain_level=_gain_level(model, state),
        background=float(background),
    )


def _reason(evidence: Floats, count: int) -> str:
    if count == 0:
        return (
            "No source stands out from the noise: the best single one lowers the log evidence "
            f"by {-evidence[1]:.1f}."
        )
    reason = (
        f"{count} source{'s have' if count > 1 else ' has'} the highest evidence: its log is "
        f"{evidence[count] - evidence[count - 1]:.1f} above that of one fewer"
    )
    if count + 1 < len(evidence):
        reason += f" and {evidence[count] - evidence[count + 1]:.1f} above that of one more"
    return reason + ". A difference of 3 is odds of 20 to 1."


def _remarks(model: Model, state: State, at_limit: bool) -> tuple[str, ...]:
    remarks = []
    if at_limit:
        remarks.append(
            f"The search stopped at its limit of {len(state.positions)} sources, and there may be "
            "more; try a shorter window or a distributed method."
        )
    if (level := _gain_level(model, state)) > 1.5 * model.error.gain:
        remarks.append(
            f"The data demand a gain error of {level:.1%}, above the stated {model.error.gain:.1%}."
        )
    if state.levels.pose > 1.5:
        remarks.append(
            f"The data demand {state.levels.pose:.1f} times the stated pose error; check the "
            "co-registration and the conductor."
        )
    return tuple(remarks)
