"""What a run was given, in a form that names no subject."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..._versions import versions
from ..head.volumes import atlas_table
from ..io.record import as_stored, fingerprint
from ..problem.forward_error import ForwardError
from .choice import MethodChoice, forward_error_levels
from .job import FILES, Job
from .recordings import open_data


def provenance(job: Job, choices: list[MethodChoice]) -> dict[str, Any]:
    """Return the inputs, the settings, and a ``request`` that is equal only for the same run."""
    error = ForwardError(**forward_error_levels(job))
    # Conditions are stored with the findings, once they have been made anonymous.
    hidden = {*FILES, *job.files, "runs", "subjects_dir", "subject", "condition"}
    settings = {key: value for key, value in vars(job).items() if key not in hidden}
    settings.update(
        translation_mm=error.translation_mm, rotation_deg=error.rotation_deg, gain_error=error.gain
    )
    inputs = {role: fingerprint(paths) for role, paths in _files(job).items()}
    whole = as_stored(
        [inputs, settings, job.conditions, [vars(each) for each in choices], versions()]
    )
    request = hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()
    return {"inputs": inputs, "settings": settings, "request": request}


def _files(job: Job) -> dict[str, tuple[Path, ...]]:
    files: dict[str, tuple[Path, ...]] = {role: (path,) for role, path in job.files.items()}
    for number, run in enumerate(job.each_run(), 1):
        opened, suffix = open_data(run), f"_{number}" * (number > 1)
        files[f"data{suffix}"] = opened.parts
        if opened.sidecars:
            files[f"sidecars{suffix}"] = opened.sidecars
    if job.atlas and (names := atlas_table(job.atlas)):
        files["atlas_names"] = (names,)
    if job.subject and job.subjects_dir:
        folder = job.subjects_dir / job.subject
        files["anatomy"] = (
            *folder.glob("mri/transforms/talairach.xfm"),
            *sorted(folder.glob("bem/*.surf")),
        )
    return files
