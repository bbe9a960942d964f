"""The plain and the normalised fused lasso (Owrang 2018), at one penalty and along the path."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_count, as_number
from .._kernels.fused_lasso import denoise, merge_path, split_path
from .._types import Floats, Ints
from .segments import as_signal, segment_means

# Up to this many changes, splitting from the top beats merging every sample from the bottom.
_FEW_CHANGES = 200


@dataclass(frozen=True, eq=False)
class FusedPath:
    """Change points in the order in which they appear as the penalty falls. None ever leaves.

    Attributes
    ----------
    indices : ndarray of int
        The first sample of each new segment.
    penalties : ndarray
        The penalty below which each is present; never increasing.
    """

    indices: Ints
    penalties: Floats

    def at(self, penalty: float) -> Ints:
        """The change points at a penalty, in ascending order."""
        return np.sort(self.indices[self.penalties > penalty])


def fused_lasso(y: ArrayLike, penalty: float, *, normalised: bool = True) -> Floats:
    """Minimise ``|y - mu|^2 / 2 + penalty * sum_j w_j |mu[j] - mu[j-1]|``.

    One channel is solved exactly in linear time. For several, the size of a jump is its Euclidean
    norm, so they share their change points; give them a common unit first.

    Parameters
    ----------
    y : array of shape (samples,) or (samples, channels)
    penalty : float
        In the units of ``y``.
    normalised : bool
        Use ``w_j = sqrt(j (N - j) / N)``, which recovers staircases. Otherwise ``w_j = 1``.

    Returns
    -------
    mu : ndarray shaped like ``y``

    References
    ----------
    Owrang (2018), chapter 6, and Owrang, Malek-Mohammadi, Proutiere and Jansson (2017), for the
    normalised form. Rojas and Wahlberg (2014), for change points by the plain one.

    Examples
    --------
    >>> from steadfield.changepoints import fused_lasso
    >>> fused_lasso([0.1, -0.1, 2.1, 1.9], 0.5)
    array([0.25, 0.25, 1.75, 1.75])
    """
    signal, flat = as_signal(y)
    penalty = as_number(penalty, "penalty")
    centred, scale = _standardise(signal)
    if penalty == 0 or not centred.any():
        return (signal[:, 0] if flat else signal).copy()
    # Any larger penalty gives the mean too, and would only cost precision.
    enough = 2 * np.linalg.norm(np.cumsum(centred, axis=0), axis=1).max()
    thresholds = min(penalty / scale, enough) * _weights(len(signal), normalised)
    if signal.shape[1] == 1:
        fit = np.empty_like(centred)
        denoise(centred[:, 0], thresholds, fit[:, 0])
    else:
        from .group_fused import group_denoise

        fit = group_denoise(centred, thresholds)
    fit = fit * scale + signal.mean(axis=0)
    return fit[:, 0] if flat else fit


def fused_lasso_path(
    y: ArrayLike, *, normalised: bool = True, max_changes: int | None = None
) -> FusedPath:
    """The change points of `fused_lasso` at every penalty.

    For one channel the path is exact and takes O(N log N). For several it is the group fused
    LARS, which only approximates `fused_lasso`, and K changes take O(N K) at worst.

    Parameters
    ----------
    y : array of shape (samples,) or (samples, channels)
    normalised : bool
        As in `fused_lasso`.
    max_changes : int, optional
        Stop after this many change points.

    Returns
    -------
    FusedPath
        The change points in their order of entry, with the penalty at which each enters.

    References
    ----------
    Owrang (2018), chapter 6.

    Examples
    --------
    >>> from steadfield.changepoints import fused_lasso_path
    >>> path = fused_lasso_path([0.1, -0.1, 2.1, 1.9])
    >>> path.indices[0].item(), path.at(0.5).tolist()
    (2, [2])
    """
    signal, _ = as_signal(y)
    centred, scale = _standardise(signal)
    weights = _weights(len(signal), normalised)
    jumps = np.flatnonzero(np.diff(centred, axis=0).any(axis=1)) + 1
    count = len(jumps)
    if max_changes is not None:
        count = min(count, as_count(max_changes, "max_changes"))
    # Equal neighbours never part, but rounding could part them when splitting.
    few = normalised and count <= _FEW_CHANGES and len(jumps) == len(signal) - 1
    if signal.shape[1] > 1 or few:
        order, knots = np.empty(count, np.intp), np.empty(count)
        sums = np.cumsum(np.pad(centred, ((1, 0), (0, 0))), axis=0)
        count = split_path(sums, weights, order, knots)
    else:
        means, sizes = segment_means(centred, jumps)
        pulls = np.pad(weights[jumps] * np.sign(centred[jumps, 0] - centred[jumps - 1, 0]), 1)
        order, knots = np.empty(len(jumps), np.intp), np.empty(len(jumps))
        merge_path(means.ravel(), sizes.astype(float), pulls, order, knots)
        order = jumps[order - 1]
    return FusedPath(order[:count], knots[:count] * scale)


def _standardise(signal: Floats) -> tuple[Floats, float]:
    centred = signal - signal[0]
    centred -= centred.mean(axis=0)
    scale = float(np.abs(centred).max()) or 1.0
    return centred / scale, scale


def _weights(n: int, normalised: bool) -> Floats:
    j = np.arange(n + 1.0)
    return np.sqrt(j * (n - j) / n) if normalised else np.sign(j * (n - j))
