"""Every family of cases: how one is made, how many there are, and the routes to try."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from . import backgrounds, real, simulated
from .cortex import cortex

AVERAGE = ("average",)
EITHER = ("average, covariance", "average")
TRIALS = ("trials", "average, covariance")
EVERY = ("trials", *EITHER)


@dataclass(frozen=True)
class Family:
    table: (
        str  # "known" sources, a "reference" place, a clear "response", or "nothing" in the brain
    )
    make: Callable
    cases: int
    routes: tuple


_injected, _background = backgrounds.injected, backgrounds.background
_one_eeg_source = partial(_injected, kind="eeg", count=1, nam=(60, 150))

FAMILIES = {
    "stimulation": Family("strongest", real.stimulation, 1, AVERAGE),
    "stimulation, half": Family("strongest", partial(real.stimulation, share=2), 6, AVERAGE),
    "stimulation, quarter": Family("strongest", partial(real.stimulation, share=4), 6, AVERAGE),
    "somatosensory": Family("strongest", real.somatosensory, 8, EITHER),
    "right auditory": Family("both_sides", real.right_auditory, 4, EITHER),
    "burst": Family("response", real.burst, 8, AVERAGE),
    "attention": Family("response", real.attention, 8, EVERY),
    "spikes": Family("strongest", backgrounds.spikes, 12, EVERY),
    "injected, MEG": Family("known", partial(_injected, kind="meg"), 18, EVERY),
    "injected, EEG": Family("known", partial(_injected, kind="eeg", nam=(40, 100)), 18, EVERY),
    "wrong EEG head, BEM": Family("strongest", _one_eeg_source, 24, TRIALS),
    "wrong EEG head, sphere": Family(
        "strongest", partial(_one_eeg_source, sphere=True), 24, TRIALS
    ),
    "rough error": Family(
        "strongest", partial(_one_eeg_source, nam=(300, 900), rough=0.2), 12, TRIALS
    ),
    "cortex": Family("known", cortex, 72, TRIALS),
    "cortex, weak": Family("known", partial(cortex, strength=0.35), 54, TRIALS),
    "cortex, surface": Family("known", partial(cortex, surface=True), 9, TRIALS),
    "cortex, blinks": Family("known", partial(cortex, artefact="blinks"), 9, EVERY),
    "cortex, heartbeats": Family("known", partial(cortex, artefact="heart"), 6, TRIALS),
    "cortex, jaw": Family("known", partial(cortex, artefact="jaw"), 6, TRIALS),
    "plus-minus": Family("nothing", partial(real.somatosensory, condition=1), 8, EITHER),
    "real blinks and heartbeats": Family("nothing", real.artefact, 4, EVERY),
    "background, simulated": Family("nothing", partial(cortex, strength=0.0), 20, EVERY),
    "background, MEG": Family("nothing", partial(_background, kind="meg"), 40, EVERY),
    "background, EEG 59": Family("nothing", partial(_background, kind="eeg"), 40, EVERY),
    "background, EEG 30": Family("nothing", partial(_background, kind="attention"), 40, EVERY),
}

# Only the ablations use these.
_STATED = ("average, covariance",)
EXTRA = {
    name: Family("known", partial(simulated.cell, name=name), 12, _STATED)
    for name in ("gain", "gain and pose", "sphere for a BEM")
} | {
    "turning": Family("known", simulated.turning, 6, _STATED),
    "broad patch": Family("known", simulated.broad_patch, 6, _STATED),
    "background, no baseline": Family("nothing", backgrounds.cropped, 40, _STATED),
    "shuffled channels": Family("nothing", real.shuffled, 6, AVERAGE),
}
