"""Results on disk: a JSON line of settings, then one for each finished repetition of a case."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .._files import output_folder
from ..exceptions import InputError

FORMAT = 1
REPORT_SUFFIXES = (".csv", ".md", ".png")
_PACKAGES = ("steadfield", "numpy", "scipy", "numba", "scikit-learn", "mne")


def versions() -> dict[str, str]:
    """The versions of everything that a result could depend on."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


class Store:
    """An append-only file. A line that a killed run left unfinished is passed over.

    Attributes
    ----------
    results : dict
        The stored lines, by case and repetition.
    """

    def __init__(self, folder: Path, settings: dict[str, Any], overwrite: bool = False) -> None:
        name = settings["study"]
        self.path = folder / f"{name}.jsonl"
        self.header = {"format": FORMAT, **settings, "versions": versions()}
        if overwrite or not self.path.exists():
            files = [name + suffix for suffix in (".jsonl", *REPORT_SUFFIXES)]
            with output_folder(folder, files, overwrite) as staging:
                (staging / self.path.name).write_text(json.dumps(self.header))
        first, *lines = map(_parse, self.path.read_bytes().split(b"\n"))
        for key, value in self.header.items():
            if first.get(key) != value:
                raise InputError(
                    f"{self.path} was made with {key} {first.get(key)!r}, and this run has "
                    f"{value!r}; choose another folder, or pass --overwrite to start again."
                )
        self.results = {
            (line["case"], line["repetition"]): line for line in lines if "rows" in line
        }

    def add(self, result: dict[str, Any]) -> None:
        """Keep a result. The newline comes first, so it never joins an unfinished line."""
        with self.path.open("ab") as file:
            file.write(b"\n" + json.dumps(result).encode())
            file.flush()
            os.fsync(file.fileno())
        self.results[result["case"], result["repetition"]] = result


def _parse(line: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(line)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
