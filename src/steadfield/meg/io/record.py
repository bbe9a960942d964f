"""The JSON record of a run: inputs, settings, versions and findings.

Files are identified by their checksums. Their paths often hold a subject's name, so none is kept.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..._versions import versions
from ..result import Result
from ..result.privacy import condition_name
from ..result.table import source_table

FORMAT_VERSION = 1


def findings(result: Result) -> dict[str, Any]:
    measured = result.measured
    return {
        "method": result.method,
        "method_settings": result.settings,
        "condition": condition_name(measured),
        "trials": measured.nave,
        "window_s": result.times[[0, -1]],
        "sampling_hz": measured.info["sfreq"],
        "outcome": result.outcome,
        "goodness_of_fit": result.goodness_of_fit,
        "peak_s": result.peak_time,
        "peak_goodness_of_fit": result.peak_goodness_of_fit,
        "probabilities": result.probabilities,
        "extents_m": result.extents,
        "artefacts": [artefact.region for artefact in result.artefacts],
        "positions_m": result.positions,
        "position_cov_m2": None if np.isnan(result.position_cov).any() else result.position_cov,
        "selection": result.selection and asdict(result.selection),
        "calibration": result.calibration and asdict(result.calibration),
        "anatomy": result.anatomy and result.anatomy.description,
        "sources": source_table(result),
        "channels": measured.ch_names,
        "doubts": result.doubts,
        "notes": result.notes,
    }


def write_record(path: Path, content: dict[str, Any]) -> None:
    record = {"format_version": FORMAT_VERSION, "versions": versions(), **content}
    path.write_text(json.dumps(as_stored(record), indent=1) + "\n", encoding="utf-8")


def as_stored(content: Any) -> Any:
    """Return what reading JSON back would give; NaN and infinity, which it lacks, become None."""
    return json.loads(json.dumps(content, default=_plain), parse_constant=lambda _: None)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def fingerprint(paths: Iterable[Path]) -> dict[str, Any]:
    """The SHA-256 of the files' contents, one after another; a folder's go in order of name."""
    parts = [
        part
        for path in paths
        for part in (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path])
    ]
    digest = hashlib.sha256()
    for part in parts:
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return {"sha256": digest.hexdigest(), "bytes": sum(part.stat().st_size for part in parts)}
