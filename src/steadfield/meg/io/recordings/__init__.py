"""A recording's file, of any vendor, as MNE objects."""

from .opening import Opened, open_recording

__all__ = ["Opened", "open_recording"]
