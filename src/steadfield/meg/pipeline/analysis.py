"""A job's files, read once, and any number of methods run on them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import mne
import numpy as np
from mne.bem import ConductorModel

from ..._checks import as_choice, as_count, as_number
from ..._progress import step
from ..._types import Floats
from ...error_models import AdditiveError, MultiplicativeError
from ...exceptions import InputError
from .. import methods
from ..head.forward_error import ForwardError, movement_averaged
from ..imaging import check_combination, localize
from ..io import reading
from ..problem import Recording
from ..result import Result
from .conductor import head_model, modelled
from .job import Job
from .recordings import read_recording


@dataclass(frozen=True)
class Choice:
    """A method and its correction, by name."""

    method: str = "auto"
    correction: str | None = None
    sources: int | None = None  # how many "auto" must return

    @classmethod
    def named(
        cls, method: str, correction: str | None = None, *, sources: int | None = None
    ) -> Self:
        """Check the names, which may be typed with hyphens."""
        method = as_choice(method.strip().replace("-", "_"), "The method", methods.NAMES)
        if correction is not None:
            correction = correction.strip().replace("-", "_")
            correction = as_choice(correction, "The correction", methods.CORRECTIONS)
        if sources is not None and method != "auto":
            raise InputError(f"--sources applies to auto, not {method}; leave it out.")
        return cls(method, correction, None if sources is None else as_count(sources, "--sources"))

    def __str__(self) -> str:
        return f"{self.method}+{self.correction}" if self.correction else self.method


@dataclass(frozen=True, eq=False)
class Analysis:
    """Everything that ``localize`` needs. Build one with :meth:`load`."""

    job: Job
    recording: Recording
    forward: mne.Forward
    bem: ConductorModel | None
    noise_cov: mne.Covariance | None
    data_cov: mne.Covariance | None
    error: ForwardError
    notes: tuple[str, ...]

    @classmethod
    def load(cls, job: Job, choices: list[Choice]) -> Self:
        """Read the files, the quick ones first, so that most faults show before the long steps."""
        check_choices(job, choices)
        levels = _forward_error_levels(job)
        noise_cov = reading.read_covariance(job.cov) if job.cov else None
        data_cov = reading.read_covariance(job.data_cov) if job.data_cov else None
        trace = reading.read_head_positions(job.head_pos) if job.head_pos else None
        if trace is not None and job.forward and not job.bem:
            raise InputError("--head-pos recomputes the forward model, so give its --bem too.")
        notes: list[str] = []
        recording, trial_times = read_recording(job, notes)
        if trace is None:
            error = ForwardError(**levels)
        else:
            trace = _during_trials(trace, trial_times, recording.info)
            error = ForwardError.from_head_positions(trace, **levels)
        forward, bem = head_model(recording, job, notes)
        if trace is not None:
            with step("Averaging the forward model over the head's positions"):
                forward = movement_averaged(forward, modelled(recording.info), bem, trace)
            notes.append(
                f"The forward model was averaged over {len(trace)} head positions, which is "
                "right for data without movement compensation."
            )
        return cls(job, recording, forward, bem, noise_cov, data_cov, error, tuple(notes))

    def run(self, choice: Choice, n_jobs: int = 1) -> Result:
        simex = methods.Simex(n_jobs=n_jobs) if choice.correction == "simex" else None
        with step(f"Localising with {choice}"):
            result = localize(
                self.recording,
                self.forward,
                self.noise_cov,
                method=methods.Auto(n_sources=choice.sources) if choice.sources else choice.method,
                correction=simex or choice.correction,
                error=self._error(choice),
                bem=self.bem,
                data_cov=self.data_cov,
                tmin=self.job.tmin,
                tmax=self.job.tmax,
            )
        problem = replace(result.problem, notes=self.notes + result.problem.notes)
        return replace(result, problem=problem)

    def _error(self, choice: Choice) -> Any:
        for kind, level in _entry_errors(self.job).items():
            if choice.correction:
                return methods.relative_error(self.forward, level, kind)
        return self.error


def _entry_errors(job: Job) -> dict[str, float]:
    stated = {"additive": job.additive_error, "multiplicative": job.multiplicative_error}
    return {
        kind: as_number(level, f"--{kind}-error (a fraction, so 0.1 for 10%)", 0, 2)
        for kind, level in stated.items()
        if level is not None
    }


def check_choices(job: Job, choices: list[Choice]) -> None:
    """Refuse, before any work, methods and corrections that do not suit the stated errors."""
    entrywise = _entry_errors(job)
    corrections = {choice.correction for choice in choices} - {None}
    if len(entrywise) > 1:
        raise InputError("Give --additive-error or --multiplicative-error, not both.")
    if entrywise and not corrections:
        raise InputError(f"--{next(iter(entrywise))}-error is used only by a correction; name one.")
    if not entrywise and corrections - {"simex"}:
        raise InputError("That correction needs --additive-error or --multiplicative-error.")
    # Only the kind of error matters here; its size is relative to a forward model yet to be made.
    kinds = {"additive": AdditiveError(1.0), "multiplicative": MultiplicativeError(1.0)}
    error = kinds.get(next(iter(entrywise), ""), ForwardError(**_forward_error_levels(job)))
    for choice in choices:
        if choice.correction:
            method, correction = (
                methods.METHODS[choice.method],
                methods.CORRECTIONS[choice.correction],
            )
            check_combination(method(), correction(), error)


def _forward_error_levels(job: Job) -> dict[str, Any]:
    stated = {
        "translation_mm": job.translation_mm,
        "rotation_deg": job.rotation_deg,
        "gain": job.gain_error,
    }
    return {name: level for name, level in stated.items() if level is not None}


def _during_trials(trace: Floats, trial_times: Floats | None, info: mne.Info) -> Floats:
    """One row for each trial, where their times are known: what happens between is not averaged."""
    if not len(mne.pick_types(info, meg=True, ref_meg=False)):
        raise InputError("--head-pos applies to MEG alone, as electrodes move with the head.")
    if trial_times is None or np.any(np.diff(trace[:, 0]) <= 0):
        return trace
    rows = trace[(np.searchsorted(trace[:, 0], trial_times, side="right") - 1).clip(0)]
    rows[:, 0] = np.arange(len(rows))
    return rows
