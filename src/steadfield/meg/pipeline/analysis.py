"""A job's files, read once, and any number of methods run on them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import mne
from mne.bem import ConductorModel

from ..._progress import step
from ...exceptions import InputError
from .. import methods
from ..fields.movement import averaged_over
from ..head.anatomy import Anatomy
from ..imaging import localize
from ..io import reading
from ..io.recordings import Opened
from ..joint import localize_jointly
from ..problem import Recording
from ..problem.consistency.sizes import WrongUnits
from ..problem.consistency.trace import at_trials, check_trace_applies
from ..problem.forward_error import ForwardError
from ..problem.limits import check_joint_size, check_trials_together
from ..result import Result
from .choice import MethodChoice, check_choices, entry_errors, forward_error_levels
from .conductor import HeadModel, check_head_options, modelled
from .job import Job
from .noise import read_noise
from .recordings import open_data, read_condition


@dataclass(frozen=True, eq=False)
class Analysis:
    """Everything that ``localize`` needs for one condition of one run."""

    job: Job
    recording: Recording
    forward: mne.Forward
    bem: ConductorModel | None
    anatomy: Anatomy | None
    noise_cov: mne.Covariance | None
    data_cov: mne.Covariance | None
    error: ForwardError
    notes: tuple[str, ...]

    @classmethod
    def load(cls, job: Job, choices: list[MethodChoice]) -> list[Self]:
        """Read each part's files, the quick ones first, so that most faults show early."""
        check_choices(job, choices)
        check_head_options(job)
        check_joint_size(len(parts := job.parts()), 0)
        data_cov = reading.read_covariance(job.data_cov) if job.data_cov else None
        trace = reading.read_head_positions(job.head_pos) if job.head_pos else None
        opened: dict[Any, Opened] = {}
        analyses: list[Self] = []
        head = None
        for part in parts:
            if part.data not in opened:
                opened = {part.data: open_data(part)}
            notes: list[str] = []
            recording, trial_times = read_condition(part, opened[part.data], notes)
            check_trials_together([recording, *(each.recording for each in analyses)])
            noise_cov = read_noise(part, recording, notes) if job.cov else None
            error, positions = ForwardError(**(levels := forward_error_levels(job))), trace
            if trace is not None:
                check_trace_applies(opened[part.data].info, trace)
                positions = trace if trial_times is None else at_trials(trace, trial_times)
                error = ForwardError.from_head_positions(positions, **levels)
            head = head or HeadModel(job, recording.info)
            forward, bem = head.of(recording, notes)
            if positions is not None:
                with step("Averaging the forward model over the head's positions"):
                    forward = averaged_over(forward, modelled(recording.info), bem, positions)
                notes.append(
                    f"The forward model was averaged over {len(positions)} head positions, which "
                    "is right for data without movement compensation."
                )
            models = forward, bem, head.anatomy, noise_cov, data_cov, error
            analyses.append(cls(part, recording, *models, tuple(notes)))
        return analyses

    def run(self, choice: MethodChoice, n_jobs: int = 1) -> Result:
        simex = methods.Simex(n_jobs=n_jobs) if choice.correction == "simex" else None
        error: Any = self.error
        if choice.correction and (stated := entry_errors(self.job)):
            [(kind, level)] = stated.items()
            error = methods.relative_error(self.forward, level, kind)
        with step(f"Localising with {choice}"):
            result = localize(
                self.recording,
                self.forward,
                self.noise_cov,
                choice.settings(self.job),
                simex or choice.correction,
                error=error,
                bem=self.bem,
                data_cov=self.data_cov,
                **self._shared_options,
            )
        return self._annotated(result)

    @property
    def _shared_options(self) -> dict[str, Any]:
        job = self.job
        return {
            "tmin": job.tmin,
            "tmax": job.tmax,
            "baseline": job.baseline,
            "anatomy": self.anatomy,
        }

    def _annotated(self, result: Result) -> Result:
        # A file's format fixes its units, and the results would be written in nAm.
        if wrong := [note for note in result.notes if isinstance(note, WrongUnits)]:
            raise InputError(wrong[0])
        problem = replace(result.problem, notes=self.notes + result.problem.notes)
        return replace(result, problem=problem)


def run_jointly(analyses: list[Analysis], choice: MethodChoice) -> list[Result]:
    def each(name: str) -> list[Any]:
        return [getattr(analysis, name) for analysis in analyses]

    with step(f"Localising {len(analyses)} recordings jointly"):
        results = localize_jointly(
            each("recording"),
            each("forward"),
            each("noise_cov"),
            method=choice.settings(analyses[0].job),
            error=each("error"),
            bem=each("bem"),
            **analyses[0]._shared_options,
        )
    return [analysis._annotated(result) for analysis, result in zip(analyses, results, strict=True)]
