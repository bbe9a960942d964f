"""MNE's readers, with failures turned into messages."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import mne
import numpy as np
from mne.bem import ConductorModel
from mne.io.constants import FIFF
from mne.transforms import Transform

from ..._progress import step
from ..._types import Floats
from ...exceptions import InputError
from ..head.bem import solve_bem
from ..problem.consistency.geometry import check_transform
from ..problem.consistency.trace import as_trace
from ..result.privacy import RevealingError

MAX_BEM_VERTICES = 12_000  # MNE's default three layers have 7,686; the solution is a dense square


def unusable(path: Path, reason: str, detail: str = "") -> RevealingError:
    """Return the error for a file that cannot be used; ``detail`` is a reader's own complaint."""
    complaint = f" ({' '.join(detail.split())})" if detail else ""
    return RevealingError(f"{path}: {reason}{complaint}", reason)


@contextmanager
def reading(path: Path, role: str, remedy: str) -> Iterator[None]:
    """Silence MNE, and report whatever a reader raises as a fault of the file."""
    if not path.exists():
        raise unusable(path, f"The {role} file does not exist; check its path.")
    try:
        with mne.use_log_level("error"):
            yield
    except RevealingError:
        raise
    except InputError as error:  # a table's faults name its file
        raise RevealingError(
            str(error), str(error).replace(path.name, f"The {role} file")
        ) from None
    except MemoryError:
        raise unusable(path, f"The {role} file does not fit in memory; make it smaller.") from None
    except Exception as error:  # a damaged file can trip a reader in any way
        raise unusable(path, f"The {role} file cannot be read; {remedy}.", str(error)) from error


def read_covariance(path: Path) -> mne.Covariance:
    with reading(path, "covariance", "give a -cov.fif file"):
        return mne.read_cov(path)


def read_forward(path: Path) -> mne.Forward:
    with reading(path, "forward model", "give a -fwd.fif file"):
        return mne.read_forward_solution(path)


def read_trans(path: Path) -> Transform:
    with reading(path, "transform", "give the -trans.fif file of the co-registration"):
        for trans in mne.read_trans(path, return_all=True):
            if {trans["from"], trans["to"]} == {FIFF.FIFFV_COORD_HEAD, FIFF.FIFFV_COORD_MRI}:
                check_transform(trans["trans"], "The head-to-MRI transform")
                return trans
        raise ValueError("it holds no transform between head and MRI")


def read_bem(path: Path) -> ConductorModel:
    """Return a stored BEM solution, or solve the surfaces of a file that has none."""
    with reading(path, "BEM", "give a -bem.fif or -bem-sol.fif file of one or three layers"):
        surfaces = mne.read_bem_surfaces(path)
        if FIFF.FIFFV_BEM_SURF_ID_BRAIN not in [surface["id"] for surface in surfaces]:
            raise ValueError("it holds no inner skull")
        if (vertices := sum(surface["np"] for surface in surfaces)) > MAX_BEM_VERTICES:
            raise unusable(
                path, f"The BEM has over {MAX_BEM_VERTICES} vertices; make it with ico=4."
            )
        with suppress(RuntimeError):  # it holds no solution
            if path.stat().st_size > 4 * vertices**2:
                return mne.read_bem_solution(path)
        with step("Solving the BEM"):
            return solve_bem(sorted(surfaces, key=lambda surface: -surface["id"]))  # scalp first


def read_head_positions(path: Path) -> Floats:
    with reading(path, "head-position", "give a .pos file as MaxFilter or MNE writes it"):
        rows = np.loadtxt(path, skiprows=1, ndmin=2)
        # MNE's reader would fold any table of numbers into ten columns.
        if rows.shape[1] != 10:
            raise ValueError(f"it has {rows.shape[1]} columns, not 10")
        return as_trace(rows[np.r_[True, np.diff(rows[:, 0]) != 0]])
