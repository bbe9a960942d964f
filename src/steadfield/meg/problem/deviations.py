"""The noise that single trials show, with the response taken out."""

import mne
import numpy as np

from ..._types import Floats
from .baseline import Baseline

FEWEST_TRIALS = 4
_VALUES = 10**7  # kept in all; past this, trials are pooled
_GROUPS = 16, 200


def trial_deviations(
    recording: mne.Evoked | mne.BaseEpochs, names: list[str], baseline: Baseline
) -> Floats | None:
    """Return (groups, channels, samples), each group with as much noise as the average has.

    Many trials are pooled into groups and none is left out, so a rare artefact still counts.
    An average, a handful of trials or identical ones give None.
    """
    if isinstance(recording, mne.Evoked):
        return None
    trials = recording.get_data(copy=False, verbose="error")
    if len(trials) < FEWEST_TRIALS:
        return None
    rows = mne.pick_channels(recording.ch_names, names, ordered=True)
    count = min(len(trials), int(np.clip(_VALUES // trials[0].size, *_GROUPS)))
    groups = np.array_split(trials, count)
    sizes = np.array([len(group) for group in groups])
    means = baseline.corrected(np.array([group.mean(axis=0)[rows] for group in groups], float))
    if np.array_equal(means[0], means[-1]):
        return None
    means -= np.tensordot(sizes / len(trials), means, 1)
    means *= np.sqrt(sizes / (len(trials) - sizes))[:, None, None]
    return means
