"""Each mechanism of the default localiser switched off, on cases where it should matter."""

from contextlib import ExitStack
from dataclasses import dataclass
from unittest import mock

import numpy as np

from steadfield.meg.methods.auto import blocks, waveforms
from steadfield.meg.problem import covariance, spectrum

COVARIANCE, AVERAGE, TRIALS = "average, covariance", "average", "trials"


@dataclass(frozen=True)
class Ablation:
    patches: dict  # name under steadfield.meg: replacement
    family: str
    route: str
    summary: str = ""  # in place of the family's own

    def applied(self):
        stack = ExitStack()
        for name, value in self.patches.items():
            stack.enter_context(mock.patch(f"steadfield.meg.{name}", value))
        return stack


def constant(**values):
    return {f"methods.auto.constants.{name}": value for name, value in values.items()}


def without_block(kind):
    original = blocks.blocks_of

    def blocks_of(point, fine):
        return [block for block in original(point, fine) if block.name != kind]

    return {"methods.auto.fit.blocks_of": blocks_of}


def _white_in_time(baseline, problem):
    return np.full(len(problem.times), np.mean(baseline**2))


def _no_drift(baseline, problem, original=spectrum._from_baseline):
    variances = original(baseline, problem)
    slowest = int(np.ceil(len(variances) / baseline.shape[1]))
    variances[:slowest] = variances[min(slowest, len(variances) - 1)]
    return variances


def _no_diffuse(whitener, segments, kinds, diffuse):
    return covariance.recalibration(whitener, segments, kinds, None)


def _whole_band(spectrum):
    none = np.empty((0, 3, len(spectrum.cosines)))
    return waveforms.Waveforms(none, np.array([none.shape[2]]), np.zeros(1))


def _nothing(*_):
    return None


DETECTOR, AUTO = "methods.auto.detection.Detector", "methods.auto"

ABLATIONS = {
    "whitening in time": Ablation(
        {"problem.spectrum._from_baseline": _white_in_time}, "background, EEG 30", COVARIANCE
    ),
    "drift slower than the baseline": Ablation(
        {"problem.spectrum._from_baseline": _no_drift}, "background, EEG 30", COVARIANCE
    ),
    "diffuse brain noise": Ablation(
        {"problem.problem.recalibration": _no_diffuse}, "cortex, blinks", AVERAGE
    ),
    "mending an overfitted covariance": Ablation(
        {"problem.problem.overfit_remedy": _nothing}, "injected, MEG", COVARIANCE
    ),
    "heavy-tailed noise": Ablation(
        constant(NOISE_FREEDOM=(1e6, 1e6)), "background, EEG 30", COVARIANCE
    ),
    "noise in the residual": Ablation(
        {f"{DETECTOR}._residual_variances": lambda *_: 1.0}, "background, MEG", COVARIANCE
    ),
    "drift with no baseline": Ablation(
        {"problem.spectrum._with_drift": lambda variances, *_: variances},
        "background, no baseline",
        COVARIANCE,
    ),
    "each source's own baseline": Ablation(
        {f"{DETECTOR}._baseline_excess": lambda _, filters: np.ones((len(filters), 1))},
        "cortex, weak",
        COVARIANCE,
    ),
    "smooth time courses": Ablation(
        {f"{AUTO}.model.Waveforms.on": _whole_band}, "cortex, weak", TRIALS
    ),
    "turning moments": Ablation(
        {f"{AUTO}.moves.best_turn": _nothing}, "turning", COVARIANCE, "count"
    ),
    "extents": Ablation(constant(EXTENT_ODDS=-np.inf), "broad patch", COVARIANCE),
    "artefacts": Ablation({f"{AUTO}.moves.best_artefact": _nothing}, "cortex, blinks", COVARIANCE),
    "smooth error": Ablation(constant(SMOOTH_ERROR=(1e-3, 1.1e-3)), "sphere for a BEM", COVARIANCE),
    "rough error": Ablation(constant(ROUGH_ERROR=(2e-4, 1.1e-3)), "stimulation, half", AVERAGE),
    "its lumps": Ablation(constant(ERROR_LUMPS=1e3), "stimulation, half", AVERAGE),
    "its leakage in time": Ablation(constant(LEAKAGE=0.0), "stimulation, half", AVERAGE),
    "its faulty channels": Ablation(constant(CHANNEL_FREEDOM=1e9), "rough error", TRIALS),
    "pose": Ablation(without_block("pose"), "gain and pose", COVARIANCE),
    "the chance of an exact pose": Ablation(constant(EXACT_POSE_ODDS=1e-99), "gain", COVARIANCE),
    "gains": Ablation(
        without_block("gains") | {f"{AUTO}.refinement._gains_or_rough": lambda fit: fit},
        "gain and pose",
        COVARIANCE,
    ),
    "a displaced conductor": Ablation(without_block("head model"), "sphere for a BEM", COVARIANCE),
    "cap and skull": Ablation(without_block("cap"), "wrong EEG head, BEM", TRIALS, "coverage"),
    "large moments are rare": Ablation(
        constant(MOMENT_TAIL=0.0, DEEPEST=0.0), "right auditory", COVARIANCE, "largest_moment"
    ),
    "faint directions": Ablation(
        constant(SILENT_SHARE=1e3), "right auditory", COVARIANCE, "largest_moment"
    ),
    "no cancelling neighbours": Ablation(
        constant(MOST_CANCELLATION=1.0), "somatosensory", COVARIANCE, "largest_moment"
    ),
    "looking ahead": Ablation(constant(LOOK_AHEAD=0), "right auditory", COVARIANCE),
    "a second look at a short window": Ablation(constant(CONTEXT=0.0), "right auditory", AVERAGE),
    "explaining a clear peak": Ablation(
        {f"{AUTO}.search.SourceSearch._explain_the_peak": _nothing}, "attention", COVARIANCE
    ),
    "undoing attenuation": Ablation(
        {f"{AUTO}.courses._unattenuated": lambda _, courses: courses}, "attention", TRIALS
    ),
    "dropping what no dipole fits": Ablation(
        {f"{AUTO}.search.SourceSearch._drop_misfits": _nothing}, "shuffled channels", AVERAGE
    ),
    "unseen head error in the regions": Ablation(
        constant(OFFSET_PER_ERROR=0.0), "wrong EEG head, sphere", TRIALS, "coverage"
    ),
    "doubt about other sources": Ablation(
        {f"{AUTO}.regions._doubt": lambda _: 0.0}, "attention", COVARIANCE, "region_size"
    ),
}
