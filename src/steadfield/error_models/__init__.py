"""Descriptions of how a design matrix is wrong."""

from .additive import AdditiveError
from .base import ErrorModel, MeasurementError
from .moments import Moments
from .multiplicative import MultiplicativeError

__all__ = ["AdditiveError", "ErrorModel", "MeasurementError", "Moments", "MultiplicativeError"]
