"""What a command arranges before MNE loads its kernels."""

import os


def skip_mne_kernels() -> None:
    """Have MNE use NumPy in place of numba, in this process and in its workers."""
    os.environ.setdefault("MNE_USE_NUMBA", "false")


def skip_mne_kernels_unless_cached() -> None:
    """MNE's kernels, unlike ours, fail when numba has nowhere to keep them."""
    from .._kernels.caching import has_cache_folder

    if not has_cache_folder():
        skip_mne_kernels()
