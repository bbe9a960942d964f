"""Which channels of a recording can be used."""

import mne
import numpy as np

from ..._types import Bools, Floats
from ...exceptions import InputError
from .consistency.header import derived_channels
from .messages import listed

_FLAT = 1e-4  # of the typical channel's spread
_WILD_BASELINE = 8.0  # times the typical channel's spread
_WILD_ALONE = 5.0  # times the spread of the typical channel, and of any that moves with it


def usable_channels(
    info: mne.Info, forward: mne.Forward, noise_cov: mne.Covariance | None
) -> tuple[list[str], list[str]]:
    """Return the good MEG and EEG channels that all inputs share, and notes on the others."""
    picks = mne.pick_types(info, meg=True, eeg=True, ref_meg=False, exclude=[])
    derived, notes = derived_channels(info)
    names = [info.ch_names[pick] for pick in picks if info.ch_names[pick] not in derived]
    bads = {*info["bads"], *(noise_cov["bads"] if noise_cov is not None else ())}
    if marked := [name for name in names if name in bads]:
        notes.append(f"Left out, marked bad: {listed(marked)}.")
    names = [name for name in names if name not in bads]
    if not names:
        raise InputError("The data hold no good MEG or EEG channel; check types and bad channels.")
    for label, other in (("forward model", forward), ("noise covariance", noise_cov)):
        known = set(names if other is None else other.ch_names)
        if missing := [name for name in names if name not in known]:
            if len(missing) == len(names):
                raise InputError(
                    f"The {label} has none of the data's channels ({listed(names)}); "
                    "compute it for this recording."
                )
            notes.append(f"Left out, not in the {label}: {listed(missing)}.")
            names = [name for name in names if name in known]
    return names, notes


def faulty_channels(
    data: Floats, baseline: Floats, kinds: np.ndarray, stated_spread: Floats | None
) -> tuple[Bools, Bools]:
    """Return masks of the dead and the wild channels, each judged among those of its kind."""
    dead, wild = np.zeros((2, len(data)), bool)
    if data.shape[1] < 10:
        return dead, wild
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        centred = data[rows] - data[rows].mean(axis=1, keepdims=True)
        spread = np.linalg.norm(centred, axis=1)
        typical = np.median(spread)
        dead[rows] = spread < _FLAT * np.percentile(spread, 75)
        # A field from the brain shows in several channels at a like size; a fault does not.
        for row in np.flatnonzero((spread > _WILD_ALONE * typical) & (typical > 0)):
            together = np.abs(centred @ centred[row]) > 0.7 * spread * spread[row]
            together[row] = False
            wild[rows[row]] = spread[row] > _WILD_ALONE * spread[together].max(initial=0)
        if baseline.size:
            noise = baseline[rows].std(axis=1)
            if np.median(noise) > _FLAT * typical / np.sqrt(data.shape[1]):
                wild[rows] |= noise > _WILD_BASELINE * np.median(noise)
    if stated_spread is not None:
        dead |= stated_spread == 0
    return dead, wild & ~dead


def kind_mean(values: Floats, kinds: np.ndarray) -> Floats:
    """Return, for each channel, the mean of ``values`` (channels,) over those of its kind."""
    index = np.unique(kinds, return_inverse=True)[1]
    return (np.bincount(index, values) / np.bincount(index))[index]


def kind_scale(values: Floats, kinds: np.ndarray) -> Floats:
    """Return, for each channel, the root mean square of ``values`` over those of its kind."""
    rows = values.reshape(len(kinds), -1)
    scale = np.sqrt(kind_mean(np.vecdot(rows, rows) / rows.shape[1], kinds))
    return np.where(scale > 0, scale, 1)
