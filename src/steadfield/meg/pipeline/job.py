"""What to analyse, as a user states it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

FILES = ("data", "cov", "forward", "bem", "trans", "events", "head_pos", "data_cov")


@dataclass(frozen=True)
class Job:
    """One recording's files and settings. Each field is the command-line option of its name."""

    data: Path
    cov: Path | None = None
    forward: Path | None = None
    bem: Path | None = None
    trans: Path | None = None
    events: Path | None = None
    head_pos: Path | None = None
    data_cov: Path | None = None
    condition: str | None = None
    tmin: float | None = None
    tmax: float | None = None
    bads: tuple[str, ...] = ()
    channels: str = "all"
    highpass: float | None = None
    lowpass: float | None = None
    spacing_mm: float = 8.0
    translation_mm: float | None = None
    rotation_deg: float | None = None
    gain_error: float | None = None
    additive_error: float | None = None
    multiplicative_error: float | None = None

    @property
    def files(self) -> dict[str, Any]:
        return {role: getattr(self, role) for role in FILES if getattr(self, role)}

    def absolute(self) -> Self:
        return replace(self, **{role: path.absolute() for role, path in self.files.items()})
