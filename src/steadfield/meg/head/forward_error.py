"""How wrong a lead field may be, in the units that a laboratory knows."""

from dataclasses import dataclass, field, replace
from typing import Self

import mne
import numpy as np
from mne.bem import ConductorModel
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ..._checks import as_covariance, as_floats, as_number
from ..._types import Floats
from ...exceptions import InputError
from .pose import moved

_REPRESENTATIVE_POSES = 12
_LEVER = 0.08  # metres; turns a rotation into a typical displacement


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
        _, poses, weights = _trace(head_positions)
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


def movement_averaged(
    forward: mne.Forward, info: mne.Info, bem: ConductorModel, head_positions: ArrayLike
) -> mne.Forward:
    """Return the forward model on the same sources, averaged over a trace of head positions.

    This is the lead field of trials that were averaged without movement compensation.
    """
    from sklearn.cluster import KMeans

    mean, poses, weights = _trace(head_positions)
    displacements = poses * np.repeat([1, _LEVER], 3)
    count = min(_REPRESENTATIVE_POSES, len(np.unique(displacements.round(6), axis=0)))
    labels = KMeans(count, n_init=3, random_state=0).fit_predict(
        displacements, sample_weight=weights
    )
    kinds = set(forward["info"].get_channel_types())

    def forward_at(pose: Floats) -> mne.Forward:
        return mne.make_forward_solution(
            moved(info, mean, pose),
            forward["mri_head_t"],
            forward["src"],
            bem,
            eeg="eeg" in kinds,
            on_inside="ignore",
            verbose="error",
        )

    # The average keeps the first model's geometry, so the mean pose goes first, with no weight.
    average, total = forward_at(np.zeros(6)), 0.0
    for label in np.unique(labels):
        members, share = labels == label, weights[labels == label].sum()
        posed = forward_at(weights[members] @ poses[members] / share)
        average = mne.average_forward_solutions([average, posed], [total, share], verbose="error")
        total += share
    return mne.convert_forward_solution(
        average,
        surf_ori=forward["surf_ori"],
        force_fixed=mne.forward.is_fixed_orient(forward),
        copy=False,
        verbose="error",
    )


def _trace(head_positions: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The mean device-to-head matrix, each row's pose from it, and its share of the time."""
    rows = as_floats(head_positions, "head_positions", 2)
    if rows.shape[1] != 10 or np.any(np.diff(rows[:, 0]) <= 0):
        raise InputError(
            "head_positions must have 10 columns and rising times, as mne.chpi.read_head_pos gives."
        )
    translations, matrices, times = mne.chpi.head_pos_to_trans_rot_t(rows)
    # A row holds until the next, and MaxFilter writes one only when the head has moved.
    durations = np.diff(times)
    weights = np.append(durations, np.median(durations) if len(durations) else 1.0)
    weights /= weights.sum()
    turns = Rotation.from_matrix(matrices)
    mean_turn, mean = turns.mean(weights), np.eye(4)
    mean[:3, :3], mean[:3, 3] = mean_turn.as_matrix(), weights @ translations
    relative = turns * mean_turn.inv()
    poses = np.hstack([translations - relative.apply(mean[:3, 3]), relative.as_rotvec()])
    return mean, poses, weights
