"""A first covariance of the noise: the one that was given, or the variances that were measured."""

import mne
import numpy as np

from ..._types import Floats
from ...exceptions import InputError
from .baseline import MIN_BASELINE


def stated_covariance(noise_cov: mne.Covariance, names: list[str]) -> Floats:
    rows = {name: row for row, name in enumerate(noise_cov.ch_names)}
    order = [rows[name] for name in names]
    full = np.diag(noise_cov.data) if noise_cov["diag"] else noise_cov.data
    covariance = np.asarray(full[np.ix_(order, order)], float)
    valid = np.isfinite(covariance).all(axis=1) & (np.diag(covariance) >= 0)
    if not valid.all():
        raise InputError(
            f"The noise covariance holds NaN, infinity or a negative variance for "
            f"{names[valid.argmin()]}; recompute it."
        )
    spread = np.sqrt(np.diag(covariance))
    if np.any(np.abs(covariance - covariance.T) > 1e-5 * np.outer(spread, spread)):
        raise InputError("The noise covariance is not symmetric; recompute it.")
    return covariance


def noise_variances(noise: Floats, kinds: np.ndarray) -> Floats:
    """A diagonal covariance from segments of noise, (segments, channels, samples)."""
    if not noise.any():
        raise InputError(
            f"Without a noise covariance the data need at least {MIN_BASELINE} samples of noise "
            "outside the window, or single trials; give a covariance as `noise_cov`."
        )
    count = noise.size // len(kinds)
    variances = np.einsum("scn,scn->c", noise, noise) / count
    # A short baseline misjudges single channels, so lean on the others of their kind.
    own = count / (count + 100)
    for kind in np.unique(kinds):
        rows = kinds == kind
        variances[rows] = own * variances[rows] + (1 - own) * np.median(variances[rows])
    return np.diag(variances)
