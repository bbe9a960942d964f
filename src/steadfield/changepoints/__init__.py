"""Change points in the level, slope and noise of signals."""

from .detect import find_changepoints
from .fused import FusedPath, fused_lasso, fused_lasso_path
from .result import Changepoints, SignalModel

__all__ = [
    "Changepoints",
    "FusedPath",
    "SignalModel",
    "find_changepoints",
    "fused_lasso",
    "fused_lasso_path",
]
