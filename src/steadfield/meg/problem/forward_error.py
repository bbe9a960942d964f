"""How wrong a lead field may be, in the units that a laboratory knows."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_covariance, as_number
from ..._types import Floats
from ...exceptions import InputError
from ..head.pose import trace_poses
from .consistency.trace import as_trace


@dataclass(frozen=True)
class ForwardError:
    """Standard deviations of the errors in a lead field.

    Parameters
    ----------
    translation_mm, rotation_deg : float
        Of the sensors' place in the head frame, for each axis; rotation is about the frame's
        origin. They apply to MEG alone: EEG electrodes move with the head.
    gain : float
        Of each channel's calibration, relative. ``method="auto"`` raises it if the data demand.
    movement : ndarray (6, 6), optional
        Covariance of the pose over a recording (metres, then radians), added to the above.
    electrode_mm : float
        Of an EEG cap's slide over the scalp, about each axis.
    skull : float
        Of the logarithm of the skull's conductivity, for EEG; 0.7 is a factor of two.

    Examples
    --------
    >>> from steadfield import meg
    >>> error = meg.ForwardError(translation_mm=4, rotation_deg=2, gain=0.03)
    >>> error.pose_covariance.shape
    (6, 6)
    """

    translation_mm: float = 2.0
    rotation_deg: float = 1.5
    gain: float = 0.01
    movement: Floats | None = field(default=None, repr=False, compare=False)
    electrode_mm: float = 4.0
    skull: float = 0.6

    def __post_init__(self) -> None:
        as_number(self.translation_mm, "translation_mm", 0, 50)
        as_number(self.rotation_deg, "rotation_deg", 0, 30)
        as_number(self.gain, "gain (a fraction, so 0.01 for 1%)", 0, 0.5)
        as_number(self.electrode_mm, "electrode_mm", 0, 30)
        as_number(self.skull, "skull", 0, 2)
        if self.movement is not None and as_covariance(self.movement, "movement").shape != (6, 6):
            raise InputError("movement must be a 6 x 6 covariance: translation, then rotation.")

    @classmethod
    def from_head_positions(cls, head_positions: ArrayLike, **levels: float) -> Self:
        """Add the spread of a measured trace, as ``mne.chpi.read_head_pos`` returns it.

        Use it with the forward model of :func:`movement_averaged`.
        """
        _, poses, weights = trace_poses(as_trace(head_positions))
        return replace(cls(**levels), movement=(poses.T * weights) @ poses)  # type: ignore[arg-type]

    @property
    def pose_covariance(self) -> Floats:
        """The 6 x 6 covariance of translation (metres) and rotation (radians)."""
        spreads = np.repeat([self.translation_mm / 1000, np.deg2rad(self.rotation_deg)], 3)
        return np.diag(spreads**2) + (0 if self.movement is None else self.movement)

    @property
    def pose_root(self) -> Floats:
        """The symmetric square root of :attr:`pose_covariance`."""
        values, vectors = np.linalg.eigh(self.pose_covariance)
        return (vectors * np.sqrt(values.clip(0))) @ vectors.T

    def draw(self, names: list[str], rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a random pose (6,) and each named channel's gain error, whatever their order."""
        pose = self.pose_root @ rng.standard_normal(6)
        return pose, self.gain * rng.standard_normal(len(names))[np.argsort(np.argsort(names))]
