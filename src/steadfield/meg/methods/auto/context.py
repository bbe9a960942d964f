"""A second look at a short window, together with the samples around it.

Within a few tens of milliseconds a response is nearly constant, and so is the slow noise. Only its
rise and fall, outside the window, tell the two apart.
"""

from dataclasses import replace

import numpy as np

from ...problem import Problem
from ...result import Result
from . import constants


def widened(problem: Problem) -> Problem | None:
    """Return the problem with its surroundings, or None if the window needs or has none."""
    window, baseline, count = problem.window, problem.reference.samples, len(problem.all_times)
    margin = round((constants.CONTEXT * problem.info["sfreq"] - len(problem.times)) / 2)
    if problem.whole is None or problem.held_out is None or margin <= 0:
        return None
    start, stop = max(window.start - margin, 0), min(window.stop + margin, count)
    if baseline.stop <= window.start:
        start = max(start, baseline.stop)
    elif baseline.start >= window.stop:
        stop = min(stop, baseline.start)
    return problem.over(slice(start, stop)) if stop - start > 1.5 * len(problem.times) else None


def narrowed(wide: Result, problem: Problem) -> Result | None:
    """Return those of a wider window's sources that are near their peak in the problem's own."""
    start = problem.window.start - wide.problem.window.start
    samples = slice(start, start + len(problem.times))
    sizes = np.linalg.norm(wide.moments, axis=1)
    kept = sizes[:, samples].max(axis=1) > constants.NEAR_PEAK * sizes.max(axis=1)
    if not kept.any():
        return None
    assert wide.source_fields is not None
    moments, fields = wide.moments[kept][..., samples], wide.source_fields[kept]
    artefacts = tuple(replace(each, course=each.course[samples]) for each in wide.artefacts)
    field = np.einsum("kac,kat->ct", fields, moments)
    field += sum(np.outer(each.pattern, each.course) for each in artefacts)
    remark = (
        f"The window is too short to tell a response from slow noise, so the sources were fitted "
        f"from {1000 * wide.times[0]:.4g} to {1000 * wide.times[-1]:.4g} ms."
    )
    return Result.from_sources(
        problem,
        wide.method,
        wide.positions[kept],
        moments,
        wide.position_cov[kept],
        field,
        probabilities=wide.probabilities[kept],
        extents=wide.extents[kept],
        artefacts=artefacts,
        selection=wide.selection,
        calibration=wide.calibration,
        remarks=(*wide.remarks, remark),
        source_fields=fields,
        map_errors=wide.map_errors,
    )
