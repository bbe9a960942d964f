"""Change points of piecewise-constant signals."""

from .detect import find_changepoints
from .fused import FusedPath, fused_lasso, fused_lasso_path
from .result import Changepoints

__all__ = ["Changepoints", "FusedPath", "find_changepoints", "fused_lasso", "fused_lasso_path"]
