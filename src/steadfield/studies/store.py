"""Results on disk: a JSON line of settings, then one for each finished repetition of a case."""

import json
import os
from pathlib import Path
from typing import Any

from .._files import output_folder
from .._versions import versions
from ..exceptions import InputError
from .study import Study

FORMAT = 1
REPORT_SUFFIXES = (".csv", ".md", ".png")
START_AGAIN = "choose another folder, or pass `overwrite=True` to start again"


class Store:
    """An append-only file. A line that a killed run left unfinished is passed over.

    Attributes
    ----------
    header : dict
        The study, seed, method and versions that it was started with.
    results : dict
        The stored lines, by case and repetition.
    versions : list of dict
        Each set of versions that has added results.
    """

    def __init__(self, folder: Path, study: Study, seed: int | None, overwrite: bool) -> None:
        self.path = folder / f"{study.name}.jsonl"
        if overwrite or not self.path.exists():
            header = {"format": FORMAT, "study": study.name, "seed": seed or 0}
            header |= {"method": study.about, "versions": versions()}
            files = [study.name + suffix for suffix in (".jsonl", *REPORT_SUFFIXES)]
            with output_folder(folder, files, overwrite) as staging:
                (staging / self.path.name).write_text(json.dumps(header))
        with self.path.open("rb") as file:
            self.header, *lines = [*map(_parse, file)] or [{}]
        self._check_header(study, seed)
        self.results = {
            (line["case"], line["repetition"]): line for line in lines if "rows" in line
        }
        self.versions = [line["versions"] for line in (self.header, *lines) if "versions" in line]
        self._current = versions()

    def _check_header(self, study: Study, seed: int | None) -> None:
        header = self.header
        if isinstance(header.get("format"), int) and header["format"] > FORMAT:
            raise InputError(f"{self.path} is from a later steadfield; upgrade to open it.")
        if header.get("study") != study.name or not {"seed", "method", "versions"} <= set(header):
            raise InputError(f"{self.path} does not hold the study {study.name}; {START_AGAIN}.")
        if seed not in (None, header["seed"]):
            raise InputError(
                f"{self.path} was made with seed {header['seed']}, and this run has {seed}; "
                f"leave `seed` out, {START_AGAIN}."
            )

    def add(self, result: dict[str, Any]) -> None:
        """Keep a result, after a line that names the versions if they are new."""
        if self._current not in self.versions:
            self._append({"versions": self._current})
            self.versions.append(self._current)
        self._append(result)
        self.results[result["case"], result["repetition"]] = result

    def _append(self, line: dict[str, Any]) -> None:
        """The newline comes first, so that the line never joins an unfinished one."""
        with self.path.open("ab") as file:
            file.write(b"\n" + json.dumps(line).encode())
            file.flush()
            os.fsync(file.fileno())


def _parse(line: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(line)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
