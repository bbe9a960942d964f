"""Channels, rank, baseline, noise and trials: each decided once, for every method."""

from .preparation import Recording
from .problem import Problem

__all__ = ["Problem", "Recording"]
