"""Where a recording's sensors are, in the head frame."""

from collections.abc import Iterable

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans

from .._types import Floats


def sensor_positions(info: mne.Info, picks: Iterable[int]) -> Floats:
    """Return the positions (channels, 3) of MEG coils and EEG electrodes, in metres."""
    channels = [info["chs"][pick] for pick in picks]
    positions = np.array([channel["loc"][:3] for channel in channels])
    is_meg = np.array([channel["kind"] == FIFF.FIFFV_MEG_CH for channel in channels])
    if is_meg.any():
        positions[is_meg] = apply_trans(info["dev_head_t"], positions[is_meg])
    return positions
