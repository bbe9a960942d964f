"""One call for every imaging method."""

import mne
from mne.bem import ConductorModel

from .._checks import as_choice
from .auto import Auto
from .forward_error import ForwardError
from .problem import Problem
from .result import Result


def localize(
    evoked: mne.Evoked | mne.BaseEpochs,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None = None,
    method: str | Auto = "auto",
    *,
    error: ForwardError | None = None,
    bem: ConductorModel | None = None,
    tmin: float | None = None,
    tmax: float | None = None,
) -> Result:
    """Find the sources of a recording."""
    if isinstance(method, str):
        as_choice(method, "method", ["auto"])
        method = Auto()
    problem = Problem.from_mne(evoked, forward, noise_cov, tmin=tmin, tmax=tmax, loose=method.loose)
    return method.solve(problem, error, bem)
