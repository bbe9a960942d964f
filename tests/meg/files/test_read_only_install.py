import os
import subprocess
import sys

# Leaves numba no cache folder, as a read-only install does to a user without a home.
COMMAND = """
from numba.core.caching import CacheImpl
from steadfield.cli import main

CacheImpl._locator_classes.clear()
main()
"""


def test_localize_needs_no_cache_folder(study, tmp_path):
    options = "--method", "dspm", "--spacing-mm", "25", "--out", tmp_path
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, "localize", study.ave, *options],
        env={name: value for name, value in os.environ.items() if name != "MNE_USE_NUMBA"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "sources.csv").exists()
