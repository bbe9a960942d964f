"""Standard electrode positions, and the names that laboratories give them."""

import re
from collections import Counter
from functools import cache

import mne

from ..._types import Floats

STANDARD = "colin27_1005"  # the 10-05 system, which holds the 10-20 and 10-10 names
_REFERENCED = re.compile(r"(.+?)\s*[-:]\s*(ref|avg|av|le|a1|a2|m1|m2|a1a2|cz|g\d)")


@cache
def standard_positions() -> dict[str, Floats]:
    """Each standard electrode in the head frame, by name."""
    montage = mne.channels.make_standard_montage(STANDARD)
    return mne.channels.transform_to_head(montage).get_positions()["ch_pos"]


def matched(names: list[str], known: list[str]) -> dict[str, str]:
    """Return the known name of each channel that has one: 'EEG FP1-Ref' and 'Fp1.' are Fp1.

    Only the commonest reference is stripped, as channels against another are not comparable.
    """
    spelled = {_plain(name): name for name in known}
    parts = {name: _REFERENCED.fullmatch(_plain(name)) for name in names}
    references = Counter(match[2] if match else None for match in parts.values())
    common = references.most_common(1)[0][0] if names else None
    keys = {
        name: match[1] if match else _plain(name)
        for name, match in parts.items()
        if (match[2] if match else None) == common
    }
    found = {name: spelled[key] for name, key in keys.items() if key in spelled}
    return found | {name: name for name in names if name in known}


def _plain(name: str) -> str:
    return re.sub(r"^eeg[ _-]+|[. ]+$", "", name.strip().lower())
