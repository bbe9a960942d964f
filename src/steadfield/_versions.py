"""The versions of everything that a result could depend on."""

import platform
from importlib.metadata import version

PACKAGES = ("steadfield", "numpy", "scipy", "numba", "scikit-learn", "mne")


def versions() -> dict[str, str]:
    """Python's version, then each package's."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
