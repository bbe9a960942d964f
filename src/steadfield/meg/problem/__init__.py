"""Channels, rank, baseline, noise and trials: each decided once, for every method."""

from .problem import Problem, Recording

__all__ = ["Problem", "Recording"]
