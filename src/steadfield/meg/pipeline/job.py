"""What to analyse, as a user states it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

FILES = (
    *("data", "cov", "forward", "bem", "trans", "events", "head_pos", "data_cov"),
    *("markers", "head_points", "head_shape", "atlas"),
)


@dataclass(frozen=True)
class Job:
    """One recording's files and settings. Each field is the command-line option of its name."""

    data: Path
    runs: tuple[Path, ...] = ()  # more data files of the same subject
    condition: str | tuple[str, ...] | None = None
    tmin: float | None = None
    tmax: float | None = None
    baseline: tuple[float | None, float | None] | str | None = "auto"
    cov: Path | None = None
    data_cov: Path | None = None
    bads: tuple[str, ...] = ()
    channels: str = "all"
    events: Path | None = None
    highpass: float | None = None
    lowpass: float | None = None
    notch: float | None = None
    band: tuple[float, float] | None = None
    control: tuple[float, float] | None = None
    montage: str | Path | None = None
    markers: Path | None = None
    head_points: Path | None = None
    head_shape: Path | None = None
    forward: Path | None = None
    bem: Path | None = None
    trans: Path | None = None
    subjects_dir: Path | None = None
    subject: str | None = None
    atlas: Path | None = None
    conductor: str = "auto"
    spacing_mm: float = 8.0
    head_pos: Path | None = None
    translation_mm: float | None = None
    rotation_deg: float | None = None
    gain_error: float | None = None
    electrode_mm: float | None = None
    skull_error: float | None = None
    additive_error: float | None = None
    multiplicative_error: float | None = None

    @property
    def files(self) -> dict[str, Any]:
        paths = {role: path for role, path in vars(self).items() if isinstance(path, Path)}
        return {role: path for role, path in paths.items() if role != "subjects_dir"}

    @property
    def inputs(self) -> list[Path]:
        return [*self.files.values(), *self.runs]

    @property
    def conditions(self) -> tuple[str | None, ...]:
        several = isinstance(self.condition, tuple)
        return (self.condition if several else (self.condition,)) or (None,)  # type: ignore[return-value]

    def each_run(self) -> list[Self]:
        return [replace(self, data=data, runs=()) for data in (self.data, *self.runs)]

    def parts(self) -> list[Self]:
        """One job for each condition of each run."""
        return [replace(run, condition=name) for run in self.each_run() for name in self.conditions]

    def absolute(self) -> Self:
        paths = {k: path.absolute() for k, path in vars(self).items() if isinstance(path, Path)}
        return replace(self, **paths, runs=tuple(path.absolute() for path in self.runs))  # type: ignore[arg-type]
