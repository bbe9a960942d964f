"""A result in MNE's own files."""

from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..head import template_head
from ..result import Result


def write_mne_files(folder: Path, result: Result) -> None:
    with mne.use_log_level("error"):
        write_estimate(folder, result.stc)
        for number, dipole in enumerate(result.dipoles, 1):
            dipole.save(folder / f"sources-{number}.dip")
            if dipole.conf:  # only the binary format holds confidence limits
                dipole.save(folder / f"sources-{number}.bdip")


def write_estimate(folder: Path, stc: Any) -> None:
    """An .stc file holds one hemisphere or one volume, so a mixed estimate takes several."""
    ends = np.cumsum([len(vertices) for vertices in stc.vertices])[:-1]
    parts = list(zip(stc.vertices, np.split(stc.data, ends), strict=True))
    if isinstance(stc, mne.SourceEstimate | mne.MixedSourceEstimate):
        (stc if len(parts) == 2 else stc.surface()).save(folder / "sources")
        parts = parts[2:]
    for number, (vertices, data) in enumerate(parts, 1):
        name = "sources" if len(parts) == 1 else f"sources-{number}"
        mne.VolSourceEstimate(data, [vertices], stc.tmin, stc.tstep).save(folder / f"{name}-vl.stc")


def write_grid(folder: Path, grid: mne.SourceSpaces) -> None:
    """A new list of the same spaces leaves out the working directory, and the subject's name."""
    spaces = [
        space if space["subject_his_id"] == template_head.NAME else space | {"subject_his_id": None}
        for space in grid
    ]
    mne.SourceSpaces(spaces).save(folder / "sources-src.fif", verbose="error")
