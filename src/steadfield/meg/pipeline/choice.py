"""A method and its correction by name, and whether a job suits them."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ..._checks import as_choice, as_count, as_number
from ...error_models import AdditiveError, MultiplicativeError
from ...exceptions import InputError
from .. import methods
from ..imaging import check_combination
from ..problem.forward_error import ForwardError
from .job import Job


@dataclass(frozen=True)
class MethodChoice:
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
            raise InputError(f"`sources` applies to auto, not {method}; leave it out.")
        return cls(method, correction, None if sources is None else as_count(sources, "`sources`"))

    def __str__(self) -> str:
        return f"{self.method}+{self.correction}" if self.correction else self.method

    def for_job(self, job: Job) -> Self:
        """A band or a control window asks for changes of power, which the beamformer finds."""
        if not (job.band or job.control):
            return self
        if self.method not in ("auto", "beamformer") or self.sources:
            raise InputError("`band` and `control` are for the beamformer; leave the method out.")
        return replace(self, method="beamformer")

    def settings(self, job: Job) -> Any:
        if self.method == "beamformer":
            return methods.Beamformer(control=job.control, band=job.band)
        if self.method == "auto":
            return methods.Auto(n_sources=self.sources)
        return methods.METHODS[self.method]()


def entry_errors(job: Job) -> dict[str, float]:
    stated = {"additive": job.additive_error, "multiplicative": job.multiplicative_error}
    return {
        kind: as_number(level, f"`{kind}_error` (a fraction, so 0.1 for 10%)", 0, 2)
        for kind, level in stated.items()
        if level is not None
    }


def forward_error_levels(job: Job) -> dict[str, Any]:
    stated = {
        "translation_mm": job.translation_mm,
        "rotation_deg": job.rotation_deg,
        "gain": job.gain_error,
        "electrode_mm": job.electrode_mm,
        "skull": job.skull_error,
    }
    return {name: level for name, level in stated.items() if level is not None}


def check_choices(job: Job, choices: list[MethodChoice]) -> None:
    """Refuse, before any work, methods and corrections that do not suit the job."""
    entrywise = entry_errors(job)
    corrections = {choice.correction for choice in choices} - {None}
    if len(entrywise) > 1:
        raise InputError("Give `additive_error` or `multiplicative_error`, not both.")
    if entrywise and not corrections:
        raise InputError(f"`{next(iter(entrywise))}_error` is used only by a correction; name one.")
    if not entrywise and corrections - {"simex"}:
        raise InputError("That correction needs `additive_error` or `multiplicative_error`.")
    if len(job.parts()) > 1 and [choice.method for choice in choices] != ["auto"]:
        raise InputError("Only auto shares sources between conditions and runs; give one of each.")
    if len({(part.data.resolve(), part.condition) for part in job.parts()}) < len(job.parts()):
        raise InputError(
            "A file or a condition is given twice, and would count twice; give it once."
        )
    if job.runs and (job.events or job.head_pos):
        raise InputError("`events` and `head_pos` belong to one run; give one data file.")
    if job.band and job.tmin is None:
        raise InputError("`band` compares two windows; give `tmin`, `tmax` and `control`.")
    # Only the kind of error matters here; its size is relative to a forward model yet to be made.
    kinds = {"additive": AdditiveError(1.0), "multiplicative": MultiplicativeError(1.0)}
    error = kinds.get(next(iter(entrywise), ""), ForwardError(**forward_error_levels(job)))
    for choice in choices:
        method = choice.settings(job)
        if choice.correction:
            check_combination(method, methods.CORRECTIONS[choice.correction](), error)
