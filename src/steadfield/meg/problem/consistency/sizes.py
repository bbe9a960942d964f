"""Whether data and lead field are in units that go together."""

import numpy as np

from ...._types import Floats
from ..channels import kind_scale
from ..messages import Doubt

_UNITS = {"mag": "T", "grad": "T/m", "eeg": "V"}
# Am. A response is near 1e-8 and a large spike 1e-6; intracranial stimulation reaches 2e-5.
_POSSIBLE, _OF_A_BRAIN = (1e-13, 1e-3), 2e-5


class WrongUnits(Doubt):
    """Positions do not depend on units, but the moments are then meaningless."""


def check_sizes(data: Floats, fields: Floats, kinds: np.ndarray) -> list[str]:
    """Name each kind of channel whose values no source could give through typical ``fields``."""
    if data.shape[1] > 1:  # amplifiers' offsets can be huge
        data = data - data.mean(axis=1, keepdims=True)
    sizes, gains = kind_scale(data, kinds), kind_scale(fields, kinds)
    notes: list[str] = []
    for kind, row in zip(*np.unique(kinds, return_index=True), strict=True):
        moment, unit = sizes[row] / gains[row], _UNITS[kind]
        if not data[kinds == kind].any() or _POSSIBLE[0] < moment < _OF_A_BRAIN:
            continue
        impossible = not _POSSIBLE[0] < moment < _POSSIBLE[1]
        note = (
            f"The {kind} data are about {sizes[row]:.2g} {unit} and their lead field "
            f"{gains[row]:.2g} {unit} per Am, which takes sources of {1e9 * moment:.2g} nAm: "
            f"{'physically impossible' if impossible else 'more than a brain gives'}. Check the "
            f"units: data must be in {unit}{', not microvolts' * (kind == 'eeg')}."
        )
        notes.append(WrongUnits(note) if impossible else Doubt(note))
    return notes
