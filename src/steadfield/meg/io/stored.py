"""Results read back from their folder, as far as a cohort's summary and report need them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..._files import is_intact
from ..group.participant import Part


def stored_request(folder: Path) -> str | None:
    """Return what identifies the run whose results are all in ``folder``, if one's are."""
    with suppress(OSError, ValueError):
        return _record(folder).get("request") if is_intact(folder) else None
    return None


def read_stored(folder: Path) -> tuple[Part, ...]:
    parts = _record(folder).get("parts", [{"folder": ".", "run": 1}])
    return tuple(_part(folder / part["folder"], part["run"]) for part in parts)


def _part(folder: Path, run: int) -> Part:
    columns = np.loadtxt(folder / "waveforms.csv", str, delimiter=",", ndmin=2, comments=None)
    plain = np.char.endswith(columns[0], "_unsmoothed_nAm")
    times, waveforms = columns[1:, 0].astype(float) / 1000, columns[1:, plain].astype(float).T / 1e9
    return Part(run, _record(folder)["result"], times, waveforms)


def _record(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "record.json").read_bytes())
