"""Whether compiled code can be kept between runs."""

import numba


def has_cache_folder() -> bool:
    """False in a read-only install whose user has no writable home or ``NUMBA_CACHE_DIR``."""
    try:
        numba.njit(cache=True)(has_cache_folder)  # looks for the folder, and compiles nothing
    except RuntimeError:
        return False
    return True
