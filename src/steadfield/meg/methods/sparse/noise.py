"""What the recording's measured noise says about a penalty that is chosen for the user."""

import numpy as np

from ...problem import Problem
from ...problem.spectrum import dipolar_probes
from ..auto import has_sources

_NOISY_LOCATIONS = 0.9  # the quantile of the locations' noise that the penalty must clear
_HIGHEST = 0.7  # of the largest useful penalty, where a response has been detected


def above_measured_noise(problem: Problem, white: float, largest: float) -> float:
    """Turn the penalty that white noise stays under into one for the noise that was measured.

    Real noise is slow and lumpy, so no threshold on it is both safe and sensitive. Whether there is
    a source at all is therefore the default localiser's decision; if not, nothing is selected.
    """
    if problem.held_out is None:
        return white
    if not has_sources(problem):
        return 1.001 * largest
    variances = np.mean((dipolar_probes(problem) @ problem.held_out) ** 2, axis=(0, 2))
    level = np.sqrt(max(np.quantile(variances, _NOISY_LOCATIONS), 1))
    return min(level * white, _HIGHEST * largest)
