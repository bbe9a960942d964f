"""What `com_lasso` returns."""

from dataclasses import dataclass

import numpy as np

from .._types import Floats, Ints


@dataclass(frozen=True, eq=False)
class CovarianceFit:
    """The sources that `com_lasso` found.

    Attributes
    ----------
    support : ndarray of shape (k,)
        Columns of ``A`` (groups of columns, with ``group_size``), ascending. ``k`` may be 0.
    power : ndarray of shape (k,)
        Each source's variance.
    orientation : ndarray of shape (k, group_size)
        Each source's direction among its group's columns, of unit length.
    noise_covariance : ndarray of shape (sensors, sensors)
    misfit : float
        Chi-square over its degrees of freedom: near 1 if the model holds. Above about 1.2, suspect
        missed or correlated sources, another noise structure, or dependent snapshots.
    rank : int
        The dimensions of the data that were used.
    """

    support: Ints
    power: Floats
    orientation: np.ndarray
    noise_covariance: np.ndarray
    misfit: float
    rank: int
