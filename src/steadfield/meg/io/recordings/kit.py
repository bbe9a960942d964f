"""KIT and Ricoh recordings, whose head position is in three files of its own."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import mne

from ....exceptions import InputError

SUFFIXES = (".sqd", ".con")
_MARKERS = re.compile(r"(?i)[-_ ]?(mrk|markers?)[^.]*\.(sqd|mrk|txt)$|\.mrk$")
_POINTS = re.compile(r"(?i)([-_]?elp\.txt|\.elp|_acq-ELP_headshape\.pos)$")
_SHAPE = re.compile(r"(?i)([-_]?hsp\.txt|\.hsp|_acq-HSP_headshape\.pos)$")


@dataclass(frozen=True)
class Digitisation:
    """The marker coils in the helmet; the fiducials and coils on the head; the head's shape."""

    markers: Path | None = None
    head_points: Path | None = None
    head_shape: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in vars(self).values() if path]


def read(path: Path, given: Digitisation) -> tuple[mne.io.BaseRaw, list[Path]]:
    """Return the recording, placed by the files given or beside it, and those files."""
    markers = [given.markers] if given.markers else _beside(path, _MARKERS)
    points = [given.head_points] if given.head_points else _beside(path, _POINTS)
    shapes = [given.head_shape] if given.head_shape else _beside(path, _SHAPE)
    # Markers measured before and after a run are averaged.
    if len(markers) not in (1, 2) or len(points) != 1 or len(shapes) != 1:
        if given.files:
            raise InputError("Give all three of `markers`, `head_points` and `head_shape`.")
        return mne.io.read_raw_kit(path), []
    with tempfile.TemporaryDirectory() as folder:
        elp, hsp = (
            _with_suffix(file, Path(folder), suffix)
            for file, suffix in ((points[0], ".elp"), (shapes[0], ".hsp"))
        )
        raw = mne.io.read_raw_kit(path, markers if markers[1:] else markers[0], elp, hsp)
    return raw, [*markers, *points, *shapes]


def _beside(recording: Path, kind: re.Pattern[str]) -> list[Path]:
    """The files of this kind that are named after the recording, or all if it is the only one."""
    files = sorted(recording.absolute().parent.iterdir())
    found = [file for file in files if kind.search(file.name)]
    others = [
        file for file in files if file.suffix.lower() in SUFFIXES and not _MARKERS.search(file.name)
    ]
    words = _words(recording.stem)
    matches = {file: _words(kind.sub("", file.name)) - {"acq", "pre", "post"} for file in found}
    named = [file for file in found if matches[file] and matches[file] <= words]
    fullest = max((len(matches[file]) for file in named), default=0)
    return [file for file in named if len(matches[file]) == fullest] or found * (len(others) == 1)


def _words(name: str) -> set[str]:
    """BIDS entities or plain words; mne-bids writes a run's markers as acq-run1pre."""
    name = re.sub(r"acq-(?:run(\d+))?(?:pre|post)?(?=_|$)", r"run-\1", name.lower())
    return set(re.split(r"[_ .]+", re.sub(r"run-0*(?=\d)", "run-", name))) - {"", "run-"}


def _with_suffix(path: Path, folder: Path, isotrak: str) -> Path:
    """BIDS renames these files to .pos, and MNE knows their formats by the suffix."""
    if path.suffix.lower() != ".pos":
        return path
    content = path.read_bytes()
    copy = folder / f"{isotrak[1:]}{isotrak if b'//' in content else '.txt'}"
    copy.write_bytes(content)
    return copy
