"""How an EEG map changes when the cap slides, or the skull conducts otherwise.

Both act on the map's spherical harmonics, whatever its sources, so each is one matrix.
"""

import numpy as np
from numpy.polynomial import legendre

from ..._types import Bools, Floats
from ..head.sensors import fit_sphere
from ..problem.forward_error import ForwardError

_DEGREES = np.arange(1, 41)
_ECCENTRICITY = 0.75  # of a typical source; sets how smooth a map is between electrodes
_SKULL = 0.87, 0.92  # inner and outer radius, over the scalp's
_CONDUCTIVITY = 0.02  # the skull's over the scalp's, as in MNE's BEM
_FEWEST_ELECTRODES = 8


def cap_maps(positions: Floats, eeg: Bools, error: ForwardError) -> Floats:
    """Return (4, channels, channels): a map's change for one standard deviation of each error.

    They are the cap's turn about x, y and z, and the skull's conductivity. Without enough placed
    electrodes there are none.
    """
    electrodes = positions[eeg]
    placed = np.isfinite(electrodes).all() and electrodes.any(axis=1).all()
    if len(electrodes) < _FEWEST_ELECTRODES or not placed:
        return np.zeros((0, len(eeg), len(eeg)))
    centre, radius = fit_sphere(electrodes)
    directions = (electrodes - centre) / np.linalg.norm(electrodes - centre, axis=1, keepdims=True)
    cosines = directions @ directions.T
    power = (2 * _DEGREES + 1) * (_ECCENTRICITY**_DEGREES * skull_filter(_CONDUCTIVITY)) ** 2
    slope = np.log(skull_filter(1.01 * _CONDUCTIVITY) / skull_filter(_CONDUCTIVITY)) / np.log(1.01)

    kernel = legendre.legval(cosines, np.r_[0, power])
    steepness = legendre.legval(cosines, legendre.legder(np.r_[0, power]))
    turns = np.cross(directions[:, None], directions).transpose(2, 0, 1) * steepness
    # The first degree's change is left out: it cannot be told from the source's size.
    blur = legendre.legval(cosines, np.r_[0, power * (slope - slope[0])])
    changes = np.array([*(turns * error.electrode_mm / 1000 / radius), error.skull * blur])

    centring = np.eye(len(kernel)) - 1 / len(kernel)  # no reference is special
    ridge = 1e-4 * kernel[0, 0] * np.eye(len(kernel))
    maps = np.zeros((4, len(eeg), len(eeg)))
    expansion = np.linalg.solve(centring @ kernel @ centring + ridge, centring)
    maps[np.ix_(np.ones(4, bool), eeg, eeg)] = changes @ expansion
    return maps


def skull_filter(ratio: float) -> Floats:
    """What three shells leave of each degree of a uniform sphere's map (Ary et al. 1981)."""
    n, (inner, outer) = _DEGREES, _SKULL
    power, mixed = 2 * n + 1, (n + 1) * ratio + n
    divisor = mixed * (n * ratio / (n + 1) + 1 + (1 - ratio) * (inner**power - outer**power))
    divisor -= n * (1 - ratio) ** 2 * (inner / outer) ** power
    return ratio * power**2 / (divisor * (n + 1))
