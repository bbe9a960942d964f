"""MNE's default filters, applied to a long recording piece by piece."""

from dataclasses import dataclass
from typing import Any, Self

import mne
import numpy as np

from ..._checks import as_number
from ...exceptions import InputError
from .job import Job

PIECE = 3 * 10**7  # values of a continuous recording that are in memory at once
_MOST_MARGIN = 5 * 10**7  # values that a filter may reach to either side
_NOTCH_SECONDS = 3.3  # half the length of MNE's notch filter


@dataclass(frozen=True)
class Filters:
    highpass: float | None = None
    lowpass: float | None = None
    notch: float | None = None

    @classmethod
    def of(cls, job: Job, sfreq: float) -> Self:
        edges = {name: getattr(job, name) for name in ("highpass", "lowpass", "notch")}
        for name, edge in edges.items():
            if edge is not None:
                as_number(edge, f"`{name}`", 5 * (name == "notch"), 0.49 * sfreq, above_low=True)
        if job.highpass and job.lowpass and job.highpass >= job.lowpass:
            raise InputError("`highpass` must be below `lowpass`.")
        return cls(**edges)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        names = {"high-pass": self.highpass, "low-pass": self.lowpass, "notch": self.notch}
        return " and ".join(f"{name} at {edge:g} Hz" for name, edge in names.items() if edge)

    def applied(self, recording: Any) -> Any:
        """Filter loaded data in place; the notch takes the harmonics too."""
        if self.notch:
            top = 0.49 * recording.info["sfreq"] - 1
            if len(lines := np.arange(self.notch, top, self.notch)):
                recording.notch_filter(lines)
        if self.highpass or self.lowpass:
            recording.filter(self.highpass, self.lowpass)
        return recording

    def piece(self, raw: mne.io.BaseRaw, first: int, last: int) -> mne.io.BaseRaw:
        """Return a copy that holds these samples as filtering all of ``raw`` would leave them."""
        if not self:
            return raw
        margin, end = self._margin(raw.info), raw.n_times - 1
        ends = np.clip(np.array([first - margin, last + margin]) - raw.first_samp, 0, end)
        return self.applied(raw.copy().crop(*(ends / raw.info["sfreq"])).load_data())

    def _margin(self, info: mne.Info) -> int:
        sfreq = info["sfreq"]
        if self.highpass and info["nchan"] * 1.65 * sfreq / self.highpass > _MOST_MARGIN:
            raise InputError(
                f"A high-pass at {self.highpass:g} Hz needs over {_MOST_MARGIN:.0e} values on "
                "either side of a trial; raise `highpass`."
            )
        margin = int(_NOTCH_SECONDS * sfreq + 2) * bool(self.notch)
        if self.highpass or self.lowpass:
            margin += len(mne.filter.create_filter(None, sfreq, self.highpass, self.lowpass)) // 2
        return margin + 1
