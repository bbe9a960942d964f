"""One call for every imaging method."""

from dataclasses import replace
from typing import Any

import mne
from mne.bem import ConductorModel

from .._checks import as_choice
from ..error_models import MeasurementError
from ..exceptions import InputError
from .head.anatomy import Anatomy
from .methods import CORRECTIONS, METHODS, Correction, Method
from .problem import Problem, Recording
from .problem.baseline import BaselineInterval
from .problem.forward_error import ForwardError
from .problem.limits import check_map_size
from .problem.trials import Trials
from .result import Result


def localize(
    evoked: Recording,
    forward: mne.Forward,
    noise_cov: mne.Covariance | None = None,
    method: str | Method = "auto",
    correction: str | Correction | None = None,
    *,
    error: ForwardError | MeasurementError | None = None,
    bem: ConductorModel | None = None,
    data_cov: mne.Covariance | None = None,
    tmin: float | None = None,
    tmax: float | None = None,
    baseline: BaselineInterval = "auto",
    anatomy: Anatomy | None = None,
) -> Result:
    """Find the sources of a recording.

    Parameters
    ----------
    evoked : mne.Evoked or mne.Epochs
    forward : mne.Forward
    noise_cov : mne.Covariance, optional
        Of single trials, as in MNE. By default it is estimated from the trials or the baseline.
    method : str or settings from `steadfield.meg.methods`
        ``"auto"``, ``"minimum_norm"``, ``"dspm"``, ``"sloreta"``, ``"beamformer"``, ``"lasso"``,
        ``"elastic_net"``, ``"sqrt_lasso"``, ``"ped"``, ``"mixed_norm"`` or ``"com_lasso"``.
    correction : str or settings from `steadfield.meg.methods`, optional
        ``"simex"``, ``"conditional_score"`` or ``"corrected"``.
    error : ForwardError, AdditiveError or MultiplicativeError, optional
        How wrong the lead field may be; ``ForwardError()`` by default. The other two are stated
        on ``forward["sol"]["data"]``, and need a correction.
    bem : mne.bem.ConductorModel, optional
        The forward model's conductor, with which ``"auto"`` makes its final fields exact.
    data_cov : mne.Covariance, optional
        Of single trials in the window. ``"beamformer"`` and ``"com_lasso"`` need it, or Epochs.
    tmin, tmax : float, optional
        The window, in seconds.
    baseline : (float, float), "auto" or None
        The interval that shows each channel's offset and, for an average, the noise; None at
        either end is an end of the data. By default it is the time before zero, less what the
        window takes of it. With None there is no baseline.
    anatomy : Anatomy, optional
        The subject's MRI, or a template with an atlas. Without one, MNI coordinates come from a
        template that is fitted to the recording's head shape, electrodes or fiducials.

    Returns
    -------
    Result

    References
    ----------
    Davies (2017), for the methods and corrections that are not ``"auto"``.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov)
    >>> result.outcome, len(result.positions)
    ('sources', 1)
    >>> bool(abs(result.positions - run.positions).max() < 0.003)
    True
    """
    if not isinstance(method, Method):
        method = METHODS[as_choice(method, "method", METHODS)]()
    if not isinstance(correction, Correction | None):
        correction = CORRECTIONS[as_choice(correction, "correction", CORRECTIONS)]()
    error = ForwardError() if error is None else error
    check_combination(method, correction, error)

    trials = Trials()
    if method.needs_trials:
        trials = Trials(evoked if isinstance(evoked, mne.BaseEpochs) else None, data_cov)
        if not trials:
            raise InputError(
                f"{method.name} works from the covariance of single trials, which an average has "
                "lost; pass Epochs, or give data_cov."
            )
        if data_cov is not None and isinstance(evoked, Recording):
            evoked = _matched(evoked, data_cov)
    problem = Problem.from_mne(
        evoked, forward, noise_cov, tmin=tmin, tmax=tmax, loose=method.loose, baseline=baseline
    )
    stated = error if isinstance(error, ForwardError) else problem.error
    currents = len(problem.sources.positions) if method.fits_error else problem.lead_field.shape[1]
    check_map_size(currents, len(problem.times))
    fit = method.fit(problem.in_head(stated, bem, anatomy), trials)
    if correction is None:
        return fit.report(fit.coef)
    coef, remarks = correction.apply(fit, error)
    result = fit.report(coef)
    settings = {**(result.settings or {}), "correction": correction.name}
    return replace(result, settings=settings, remarks=(*result.remarks, *remarks))


def check_combination(method: Method, correction: Correction | None, error: Any) -> None:
    """Refuse, with the reason, a method, correction and error model that make no sense together."""
    if not isinstance(error, ForwardError | MeasurementError):
        raise InputError(
            "error must be a ForwardError, AdditiveError or MultiplicativeError, "
            f"not {type(error).__name__}."
        )
    if method.fits_error and (correction is not None or not isinstance(error, ForwardError)):
        raise InputError(
            f"{method.name} fits a ForwardError itself, so it takes no correction and no other "
            "kind of error; leave them out, or choose a method such as lasso."
        )
    if correction is not None:
        correction.check(method, error)
    elif not isinstance(error, ForwardError):
        raise InputError(
            f"{method.name} would ignore the error model; give a correction, or leave it out."
        )


def _matched(recording: Recording, data_cov: mne.Covariance) -> Recording:
    """Mark the channels that ``data_cov`` lacks or calls bad, and take on its projectors."""
    picks = mne.pick_types(recording.info, meg=True, eeg=True, ref_meg=False)
    known = set(data_cov.ch_names) - set(data_cov["bads"])
    unknown = [recording.ch_names[pick] for pick in picks if recording.ch_names[pick] not in known]
    if len(unknown) == len(picks):
        raise InputError("data_cov has none of the data's good channels; compute it from them.")
    projectors = [proj for proj in data_cov["projs"] if proj not in recording.info["projs"]]
    if unknown or projectors:
        recording = recording.copy().add_proj(projectors, verbose="error")
        recording.info["bads"] = [*recording.info["bads"], *unknown]
    return recording
