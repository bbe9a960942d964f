"""Sparse sources from the covariance of many snapshots (COM-Lasso, Owrang 2018)."""

from .estimate import com_lasso
from .result import CovarianceFit

__all__ = ["CovarianceFit", "com_lasso"]
