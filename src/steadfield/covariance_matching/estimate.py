"""COM-Lasso, from snapshots to sources."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_count, as_number
from ..exceptions import InputError, SteadfieldWarning
from .arrays import as_hermitian, as_matrix
from .noise import as_noise
from .refinement import refine
from .result import CovarianceFit
from .search import POOR_MISFIT, CovarianceSearch
from .support import MOST_SOURCES
from .weighting import data_range

_LOADINGS = (1.0, 0.05)
_MUCH_BETTER = 3.0


def com_lasso(
    A: ArrayLike,
    Y: ArrayLike | None = None,
    noise: str | ArrayLike = "white",
    *,
    covariance: ArrayLike | None = None,
    n_snapshots: float | None = None,
    group_size: int = 1,
    max_sources: int | None = None,
) -> CovarianceFit:
    """Find the few uncorrelated sources that many snapshots share, and their powers.

    Matches ``R = A diag(p) A^H + noise`` to the sample covariance ``S``, by minimising
    ``tr[W (S - R) W (S - R)]`` with ``W = S^-1`` over sparse ``p >= 0``. There may be more sources
    than sensors. Their number is chosen by EBIC_R. Where neighbouring columns are alike, a source
    may lie between them: it is returned once, at the nearest column, and with a refined place if
    the columns are in order.

    Parameters
    ----------
    A : array of shape (sensors, columns), real or complex
    Y : array of shape (sensors, snapshots), real or circular complex
        Independent snapshots of mean zero. The mean is not removed.
    noise : "white", "diagonal" or array
        One matrix is the known covariance. A list of matrices is a sum of them with unknown
        weights, so ``[C]`` is a covariance known up to scale.
    covariance, n_snapshots : array of shape (sensors, sensors), and float
        In place of ``Y``. Count one snapshot fewer if the mean was removed.
    group_size : int
        Consecutive columns that form one source of unknown, fixed orientation.
    max_sources : int, optional
        Choose no more than this many.

    Returns
    -------
    CovarianceFit
        ``support`` holds the sources' columns, ``power`` their variances, and ``locate(grid)``
        gives their places.

    References
    ----------
    Owrang (2018), chapter 5, for the matching and its lasso path, after Ottersten, Stoica and Roy
    (1998). Gohain and Jansson (2022), for EBIC_R. The later steps are ours.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> rng = np.random.default_rng(0)
    >>> A = rng.normal(size=(20, 100))
    >>> Y = A[:, [3, 70]] @ rng.normal(size=(2, 500)) + rng.normal(size=(20, 500))
    >>> sf.com_lasso(A, Y).support.tolist()
    [3, 70]
    """
    A = as_matrix(A, "A")
    covariance, snapshots = _sample_covariance(len(A), Y, covariance, n_snapshots)
    structure = as_noise(noise, len(A))
    if A.shape[1] % as_count(group_size, "group_size"):
        raise InputError(f"A has {A.shape[1]} columns; group_size {group_size} must divide that.")
    most = MOST_SOURCES if max_sources is None else as_count(max_sources, "max_sources")
    rows, covariance = data_range(A, covariance, snapshots)
    blocks = A.reshape(len(A), -1, group_size)
    search = CovarianceSearch(blocks, covariance, snapshots, structure, rows, most)
    best = search.fit(0.0)
    # Under S^-1 a strong source that lies between columns cancels itself. Counting a share of
    # each sensor's power as noise brings it back.
    for loading in _LOADINGS:
        if best.misfit > POOR_MISFIT:
            other = search.fit(loading)
            if _MUCH_BETTER * search.distance(other, loading) < search.distance(best, loading):
                best = other
    best = refine(search, best)
    if len(best.support) == MOST_SOURCES:
        message = f"The search ended at its limit of {MOST_SOURCES} sources; there may be more."
        warnings.warn(message, SteadfieldWarning, stacklevel=2)
    return best


def _sample_covariance(
    sensors: int, Y: ArrayLike | None, covariance: ArrayLike | None, n_snapshots: float | None
) -> tuple[np.ndarray, float]:
    if Y is None and covariance is not None and n_snapshots is not None:
        count = as_number(n_snapshots, "n_snapshots", 2)
        return as_hermitian(covariance, "covariance", sensors), count
    if Y is None or covariance is not None or n_snapshots is not None:
        raise InputError("Pass either the snapshots Y, or both covariance and n_snapshots.")
    Y = as_matrix(Y, "Y")
    if len(Y) != sensors or Y.shape[1] < 2:
        raise InputError(
            f"Y has shape {Y.shape}; pass {sensors} rows, one for each row of A, "
            "and a column for each of at least two snapshots."
        )
    return Y @ Y.conj().T / Y.shape[1], Y.shape[1]
