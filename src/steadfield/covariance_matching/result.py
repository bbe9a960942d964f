"""What `com_lasso` returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats
from .._types import Floats, Ints
from ..exceptions import InputError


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
    position : ndarray of shape (k,), or None
        Where the columns in their order trace a smooth curve, as over angles or frequencies: each
        source's fractional column index, of which ``support`` is the nearest whole one.
    """

    support: Ints
    power: Floats
    orientation: np.ndarray
    noise_covariance: np.ndarray
    misfit: float
    rank: int
    position: Floats | None = None

    def locate(self, grid: ArrayLike) -> Floats:
        """Each source's place, given that of each column; refined if there is a ``position``."""
        grid = as_floats(grid, "grid", (1, 2))
        if len(grid) <= np.ceil(self.support if self.position is None else self.position).max(
            initial=-1
        ):
            raise InputError(f"grid has {len(grid)} places; pass one for each column of A.")
        if self.position is None:
            return grid[self.support]
        from scipy.interpolate import CubicSpline

        return CubicSpline(np.arange(len(grid)), grid)(self.position)
