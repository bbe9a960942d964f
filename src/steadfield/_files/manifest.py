"""The list of the files in a folder that steadfield wrote."""

import json
from contextlib import suppress
from pathlib import Path, PurePosixPath

NAME = ".steadfield-files.json"
FORMAT_VERSION = 1


def read_manifest(folder: Path) -> set[str]:
    """Return the names of the recorded files that are still there."""
    return {name for name in _listed(folder) if (folder / name).is_file()}


def is_intact(folder: Path) -> bool:
    """Whether every recorded file is still there."""
    return all((folder / name).is_file() for name in _listed(folder))


def _listed(folder: Path) -> set[str]:
    if not (folder / NAME).is_file():
        return _written_by_the_first_release(folder)
    with suppress(ValueError, KeyError, TypeError):  # a damaged list vouches for nothing
        paths = map(PurePosixPath, json.loads((folder / NAME).read_bytes())["files"])
        return {str(path) for path in paths if not path.is_absolute() and ".." not in path.parts}
    return set()


def write_manifest(folder: Path, staging: Path, names: set[str]) -> None:
    content = {"format_version": FORMAT_VERSION, "files": sorted(names)}
    (staging / NAME).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    (staging / NAME).replace(folder / NAME)


def _written_by_the_first_release(folder: Path) -> set[str]:
    """Version 0.1.0 kept no list, so its files are known by the one that came with them."""
    names: set[str] = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / "record.json").read_bytes())
        if record["versions"]["steadfield"]:
            names |= {"record.json", "report.html", "sources.csv"}
            if "results" in record:
                names.add("methods.csv")
            else:
                count = len(record["result"]["positions_m"])
                names |= {f"sources-{number + 1}.dip" for number in range(count)}
                names |= {f"sources-{part}.stc" for part in ("lh", "rh", "vl")}
                names |= {f"sources-{number}-vl.stc" for number in range(1, 100)}
                names |= {"time_courses.csv", "sources-src.fif"}
                names |= {f"demo-{part}.fif" for part in ("ave", "cov", "bem", "trans")}
    if _opens_with(folder / "fit.json", b'{"format_version":1,"steadfield"'):
        names |= {"fit.json", "coefficients.csv"}
        names |= {f"{plot}.png" for plot in ("coefficients", "criterion", "sensitivity")}
    if (folder / "changepoints.png").exists() and (folder / "segments.csv").exists():
        names |= {"changepoints.png", "segments.csv"}
    if _opens_with(folder / "summary.csv", b"id,status,condition,sources,"):
        names.add("summary.csv")
    for store in folder.glob("*.jsonl"):
        if _opens_with(store, b'{"format":1,'):
            names |= {store.stem + suffix for suffix in (".jsonl", ".csv", ".md", ".png")}
    return names


def _opens_with(path: Path, start: bytes) -> bool:
    """Spaces and line ends aside."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"".join(file.read(100).split()).startswith(start)
