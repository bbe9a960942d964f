"""The unaveraged data behind a problem, for methods that work from their covariance."""

from collections.abc import Iterator
from dataclasses import dataclass

import mne
import numpy as np

from ..._checks import as_covariance
from ..._types import Floats
from ...exceptions import InputError
from .baseline import Baseline, time_window
from .problem import Problem


@dataclass(frozen=True, eq=False)
class Trials:
    """Single trials, their covariance, both or neither. A given covariance comes first."""

    epochs: mne.BaseEpochs | None = None
    data_cov: mne.Covariance | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.data_cov, mne.Covariance | None):
            kind = type(self.data_cov).__name__
            raise InputError(f"data_cov must be an mne.Covariance or None, not {kind}.")
        if self.data_cov is not None and self.data_cov["diag"]:
            raise InputError("data_cov is diagonal, so it shows no source; pass the full matrix.")

    def __bool__(self) -> bool:
        return self.epochs is not None or self.data_cov is not None

    def covariance(self, problem: Problem) -> tuple[Floats, int]:
        """Return the window's covariance, whitened as a single trial, and its sample count."""
        if self.data_cov is None:
            return self.window_covariance(problem, problem.times[0], problem.times[-1])
        rows = {name: row for row, name in enumerate(self.data_cov.ch_names)}
        order = [rows[name] for name in problem.measured.ch_names]
        covariance = as_covariance(self.data_cov.data[np.ix_(order, order)], "data_cov")
        return _whitened(covariance, problem), int(self.data_cov["nfree"]) + 1

    def window_covariance(self, problem: Problem, start: float, stop: float) -> tuple[Floats, int]:
        """Return the same for any window of the epochs, in seconds."""
        total, count = np.zeros((len(problem.kinds),) * 2), 0
        for samples in self.windows(problem, start, stop):
            total += samples @ samples.T
            count += samples.shape[1]
        return _whitened(total / count, problem), count

    def windows(self, problem: Problem, start: float, stop: float) -> Iterator[Floats]:
        """Yield each trial's (channels, samples) in a window, on the problem's channels."""
        if self.epochs is None:
            raise InputError("A control window needs single trials; pass Epochs.")
        times = self.epochs.times
        window = time_window(times, start, stop)
        rows = mne.pick_channels(self.epochs.ch_names, problem.measured.ch_names, ordered=True)
        baseline = problem.reference
        if not baseline.length and self.epochs.baseline is None:
            baseline = Baseline(slice(0, len(times)), True)  # a trial's offset is no source
        for trial in self.epochs.get_data(copy=False, verbose="error"):
            yield baseline.corrected(trial[rows])[:, window]


def _whitened(covariance: Floats, problem: Problem) -> Floats:
    return problem.whitener @ covariance @ problem.whitener.T / problem.measured.nave
