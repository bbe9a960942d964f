"""Whether a fit accounts for the response and, if not, the likely cause."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..problem.messages import listed

if TYPE_CHECKING:
    from .result import Result

_FEW_CHANNELS = 3
_SMOOTH_SHARE = 0.6  # of a map's power, that the smoothest third of brain fields holds


def unexplained_cause(result: "Result") -> str | None:
    """Return why a clear response is not accounted for by sources, or None if it is."""
    response, count = result.response, len(result.positions)
    gave_up = result.selection is not None and result.selection.gave_up
    # The maps of a shrinking or normalising method are not meant to fit.
    if not (response.clear or gave_up) or (count and result.selection is None):
        return None
    peak = f"{1000 * result.times[response.peak]:.4g} ms"
    opening = f"There is a response at {peak}, {response.size:.1f} times the noise, but "
    share = result.peak_goodness_of_fit
    if replace(response, clear=True).is_left(share) or not (count or result.artefacts):
        return f"{opening}the fit explains only {share:.0%} of it. {_likely_cause(result)}"
    if response.clear and not count:
        places = " and ".join(dict.fromkeys(each.region for each in result.artefacts))
        return opening + f"it comes from outside the brain ({places}). Remove it, and try again."
    return None


def _likely_cause(result: "Result") -> str:
    problem, response = result.problem, result.response
    if result.selection is None:
        return "It may come from outside the brain or not fit this head model; auto can tell."
    residual = result.residual.data[:, response.peak] / response.units
    worst = np.argsort(-(residual**2))[:_FEW_CHANNELS]
    if residual[worst] @ residual[worst] > 0.7 * residual @ residual:
        worst = worst[residual[worst] ** 2 > 0.1 * residual @ residual]
        names = listed([result.measured.ch_names[row] for row in worst])
        return f"Most of the rest lies on {names}; if faulty, mark as bad."
    fields = problem.projector @ problem.typical_fields / response.units[:, None]
    smooth = np.linalg.eigh(fields @ fields.T)[1][:, -max(problem.rank // 3, 1) :]
    measured = result.measured.data[:, response.peak] / response.units
    if np.sum((measured @ smooth) ** 2) < _SMOOTH_SHARE * measured @ measured:
        return (
            "Its map is rougher than any field from the brain. Check that the channels' names, "
            "order and positions are those of the forward model."
        )
    return (
        "Its map is smooth, so check the co-registration and that the source space covers the "
        "brain. The activity may also be widespread, or come from outside the head."
    )
