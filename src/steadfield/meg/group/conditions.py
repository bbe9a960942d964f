"""One subject's conditions and runs, fitted jointly: their waveforms side by side."""

from dataclasses import dataclass
from typing import Self

import mne
import numpy as np
from scipy.special import stdtrit

from ..._types import Floats
from ..problem import Recording
from ..result import Result
from ..result.contrast import Contrast, between_trials, corrected
from ..result.privacy import condition_name


@dataclass(frozen=True, eq=False)
class MeanWaveforms:
    """A condition's mean (k, times) in Am, and half of the width of its 95% band if known."""

    name: str
    mean: Floats
    margin: Floats | None

    @classmethod
    def of(cls, name: str, repeats: Floats) -> Self:
        """From trials or subjects, (repeats, k, times)."""
        if len(repeats) < 2:
            return cls(name, repeats[0], None)
        error = repeats.std(axis=0, ddof=1) / np.sqrt(len(repeats))
        return cls(name, repeats.mean(axis=0), stdtrit(len(repeats) - 1, 0.975) * error)


@dataclass(frozen=True, eq=False)
class Conditions:
    """``results`` go run by run, and within a run by condition."""

    results: list[Result]
    times: Floats
    waveforms: list[MeanWaveforms]
    contrasts: dict[str, Contrast]  # each later condition less the first; only from trials

    @classmethod
    def of(cls, results: list[Result], recordings: list[Recording], count: int) -> Self:
        """Pool the runs of each of ``count`` conditions."""
        times, pooled = results[0].times, []
        has_trials = all(isinstance(each, mne.BaseEpochs) for each in recordings)
        names = _distinct([condition_name(result.measured) for result in results[:count]])
        for index in range(count):
            pairs = zip(results[index::count], recordings[index::count], strict=True)
            runs = [resampled(result.apply(each), each.times, times) for result, each in pairs]
            if has_trials:
                pooled.append(np.concatenate(runs))
            else:
                means = [run.mean(axis=0) if run.ndim == 3 else run for run in runs]
                weights = [result.measured.nave for result in results[index::count]]
                pooled.append(np.average(means, axis=0, weights=weights)[None])
        contrasts = {
            f"{name} \N{MINUS SIGN} {names[0]}": corrected(
                between_trials(trials, pooled[0], times), count - 1
            )
            for name, trials in zip(names[1:], pooled[1:], strict=True)
            if min(len(trials), len(pooled[0])) > 1
        }
        return cls(results, times, [*map(MeanWaveforms.of, names, pooled)], contrasts)

    @property
    def parts(self) -> list[tuple[int, str, Result]]:
        """Each result with its run, counted from 1, and its condition."""
        count = len(self.waveforms)
        return [
            (index // count + 1, self.waveforms[index % count].name, result)
            for index, result in enumerate(self.results)
        ]

    @property
    def doubts(self) -> list[str]:
        """Those of every result once, and the others with their run and condition."""
        shared = [d for d in self.results[0].doubts if all(d in r.doubts for r in self.results)]
        return shared + [
            f"{name}, run {run}: {doubt}"
            for run, name, result in self.parts
            for doubt in result.doubts
            if doubt not in shared
        ]


def resampled(values: Floats, times: Floats, wanted: Floats) -> Floats:
    """Return values (..., times) at other times, by linear interpolation."""
    places = np.interp(wanted, times, np.arange(len(times)))
    before = np.floor(places + 1e-6).astype(int)
    after, share = np.minimum(before + 1, len(times) - 1), (places - before).clip(0)
    return values[..., before] * (1 - share) + values[..., after] * share


def _distinct(names: list[str]) -> list[str]:
    return names if len(set(names)) == len(names) else [f"{n} #{i}" for i, n in enumerate(names, 1)]
