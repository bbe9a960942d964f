"""Information criteria for a support, from its least-squares refit. Smaller is better."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from .._checks import as_choice
from .._types import Floats

CRITERIA = ("aic", "bic", "ric", "fic", "ebic", "efic", "efic_raw", "ebic_r")

# Residuals this far below the data are rounding, and must not decide between supports.
RSS_FLOOR = 1e-22


def information_criterion(
    name: str,
    size: ArrayLike,
    rss: ArrayLike,
    log_det: ArrayLike = 0.0,
    *,
    total: float,
    n: float,
    p: int,
    strictness: float = 1.0,
) -> Floats:
    """Score supports. Only ``"efic_raw"``, EFIC as Owrang (2018) gives it, depends on units.

    Parameters
    ----------
    name : {"aic", "bic", "ric", "fic", "ebic", "efic", "efic_raw", "ebic_r"}
        FIC and EFIC see ``y`` scaled to a mean square of one.
    size, rss, log_det : array_like
        For each support: its size, the residual sum of squares of its least-squares refit, and
        the log determinant of the Gram matrix of its unit-length columns (FIC and EFIC only).
    total : float
        The residual sum of squares of the empty support.
    n : float
        Independent observations: one fewer than the rows if the data were centred.
    p : int
        Columns to choose from.
    strictness : float
        The weight of the term in ``p``: gamma of EBIC, zeta of EBIC_R.

    Returns
    -------
    ndarray shaped like ``size``
        Smaller is better. Only differences between supports have meaning.

    References
    ----------
    Chen and Chen (2008), for EBIC. Owrang and Jansson (2018), for EFIC. Gohain and Jansson (2022),
    for EBIC_R.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.selection import information_criterion
    >>> sizes, rss = [0, 1, 2], [100.0, 20.0, 19.0]
    >>> scores = information_criterion("ebic_r", sizes, rss, total=100.0, n=50, p=200)
    >>> int(np.argmin(scores))
    1
    """
    name = as_choice(name, "criterion", CRITERIA)
    k = np.asarray(size, dtype=float)
    total = total or 1.0
    log_share = np.log(np.maximum(np.asarray(rss) / total, RSS_FLOOR))
    misfit, log_n = n * log_share, np.log(n)
    search = 2 * strictness * k * np.log(p)
    match name:
        case "aic":
            return misfit + 2 * k
        case "bic":
            return misfit + k * log_n
        case "ric":
            return misfit + search
        case "fic":
            return misfit - (k + 2) * log_share + np.asarray(log_det) + k * log_n
        case "ebic":
            log_supports = gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1)
            return misfit + k * log_n + 2 * strictness * log_supports
        case "ebic_r":
            return misfit - (k + 2) * log_share + k * np.log(n / (2 * np.pi)) + search
    log_rss = log_share + (np.log(total) if name == "efic_raw" else log_n)
    return (n - k - 2) * log_rss + np.asarray(log_det) + 5 * k * log_n + search
