import os
from pathlib import Path
from types import SimpleNamespace

# Test problems are too small for threads to help, and test processes share the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

import pytest
from hypothesis import settings

from steadfield.cli import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings and tables, which cannot be shipped with the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STEADFIELD_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real data: set STEADFIELD_DATA to its folder")
    return folder


@pytest.fixture
def run_cli(capsys):
    """Run the command line in this process; returns its status, stdout and stderr."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run
