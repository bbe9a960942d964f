"""What localisation returns."""

from .result import Result

__all__ = ["Result"]
