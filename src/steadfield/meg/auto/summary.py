"""From the chosen fit to a result: time courses, uncertainty and the reasons."""

import numpy as np

from ..._types import Floats
from ..result import Calibration, Result, Selection
from .fit import Fit, Model, Point

_USER_UNITS = np.repeat([1000, 180 / np.pi], 3)  # mm and degrees


def summarise(model: Model, fit: Fit, log_evidence: list[float]) -> Result:
    """Describe ``fit``, given the best evidence found for each number of sources."""
    problem, count, point = model.fields.problem, len(fit.positions), fit.point
    moments = np.zeros((0, 3, len(problem.times)))
    field = np.zeros_like(problem.measured.data)
    position_cov, covariance = np.zeros((0, 3, 3)), np.eye(6 + len(fit.gains))
    if point is not None and fit.covariance_root is not None:
        courses = _time_courses(point)
        moments = point.axes.transpose(0, 2, 1) @ courses
        field = (1 + fit.gains[:, None]) * np.tensordot(point.fields[0], courses, ([0, 1], [0, 1]))
        covariance = fit.covariance_root.T @ fit.covariance_root
        blocks = np.einsum(
            "jajb->jab", covariance[: 3 * count, : 3 * count].reshape(count, 3, count, 3)
        )
        position_cov = point.roots @ blocks @ point.roots
    evidence = np.array(log_evidence) - log_evidence[0]
    selection = Selection(evidence, len(model.components.data), _reason(evidence, count))
    return Result.from_sources(
        problem,
        "auto",
        fit.positions,
        moments,
        position_cov,
        field,
        selection=selection,
        calibration=_calibration(model, fit, covariance[3 * count :, 3 * count :]),
        remarks=_remarks(model, fit, at_limit=count == len(evidence) - 1),
    )


def _time_courses(point: Point) -> Floats:
    """Moments (sources, orientations, times): the components', and a filter for the rest."""
    components = point.model.components
    shape = point.axes.shape[:2]
    fitted = point.moments.T @ components.courses
    window = components.whitener @ point.model.fields.problem.measured.data
    rest = window - components.data.T @ components.courses
    # The rest may move a source only in the directions that the components showed.
    moments = point.moments.T.reshape(*shape, -1)
    priors = moments @ moments.transpose(0, 2, 1) / window.shape[1]
    gathered = (priors @ point.columns.reshape(*shape, -1)).reshape(point.columns.shape)
    noise = max(np.mean(rest**2), 1e-12 * np.mean(window**2))
    normal = gathered @ point.columns.T + noise * np.eye(len(gathered))
    return (fitted + np.linalg.solve(normal, gathered @ rest)).reshape(*shape, -1)


def _calibration(model: Model, fit: Fit, covariance: Floats) -> Calibration:
    root, levels = model.pose_root * _USER_UNITS[:, None], fit.levels
    pose = root @ fit.pose
    prior = levels.pose * np.linalg.norm(root, axis=1)
    spread = levels.pose * np.sqrt(np.diag(root @ covariance[:6, :6] @ root.T))
    gains_sd = np.zeros(len(fit.gains))
    if levels.gain:
        gains_sd = levels.gain * np.sqrt(np.diag(covariance)[-len(fit.gains) :])
    background = 0.0
    if fit.point is not None:
        explained = np.sum((model.components.data - fit.point.residual) ** 2)
        background = np.sqrt(levels.diffuse.sum() * len(model.components.spectrum) / explained)
    translation, rotation = zip(
        *(np.split(values, 2) for values in (pose, spread, prior)), strict=True
    )
    return Calibration(
        *translation, *rotation, fit.gains, gains_sd, float(levels.gain), float(background)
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


def _remarks(model: Model, fit: Fit, at_limit: bool) -> tuple[str, ...]:
    remarks = []
    if at_limit:
        remarks.append(
            f"The search stopped at its limit of {len(fit.positions)} sources, and there may be "
            "more; try a shorter window or a distributed method."
        )
    if fit.levels.gain > 1.5 * model.error.gain:
        remarks.append(
            f"The data demand a gain error of {fit.levels.gain:.1%}, above the stated "
            f"{model.error.gain:.1%}."
        )
    if fit.levels.pose > 1.5:
        remarks.append(
            f"The data demand {fit.levels.pose:.1f} times the stated pose error; check the "
            "co-registration and the conductor."
        )
    return tuple(remarks)
