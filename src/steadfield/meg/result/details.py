"""What the default localiser reports besides its sources."""

from dataclasses import dataclass

from ..._types import Floats


@dataclass(frozen=True)
class Selection:
    """Why this number of sources was chosen."""

    log_evidence: Floats  # of 0, 1, 2, ... sources against none: their log odds, summed
    components: int  # temporal components that stood for the window's samples
    reason: str
    gave_up: bool = False  # on something well above the noise, that no dipole fits


@dataclass(frozen=True)
class Calibration:
    """What the data say about the lead field's error. Each ``*_sd`` is a posterior spread.

    The pose moves the sensors in the head frame: a rotation vector about its origin, then a
    translation. A spread near the prior's means that the data say nothing.
    """

    translation_mm: Floats  # (3,)
    translation_sd_mm: Floats
    translation_prior_mm: Floats
    rotation_deg: Floats  # (3,)
    rotation_sd_deg: Floats
    rotation_prior_deg: Floats
    gains: Floats  # (channels,), relative error, in the order of ``Result.measured``
    gains_sd: Floats
    gain_level: float  # the spread of the gains: as stated, or higher if the data demand it
    background: float  # smooth misfit (conductor error, brain noise), as a share of a map
    roughness: float = 0.0  # the misfit that differs from one channel to the next, likewise


@dataclass(frozen=True, eq=False)
class Artefact:
    """Activity from outside the brain. Its field is the product of ``pattern`` and ``course``."""

    region: str  # "eyes", "left jaw", "right jaw", "mouth", "neck or heart" or "heart"
    pattern: Floats  # (channels,), in the order of ``Result.measured``
    course: Floats  # (times,)
