"""Sources in a brain: MNI and MRI coordinates, and the atlas labels that their regions fall in."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from mne.transforms import apply_trans
from scipy.special import ndtri

from ..._types import Floats
from ..head.anatomy import Anatomy
from ..head.volumes import likeliest_label

CHI2_95 = 7.814727903251179  # three degrees of freedom
_EVEN_STEPS = 1.2207440846 ** -np.arange(1, 4)  # Roberts's sequence, which fills a cube evenly
_PEAK_SPREAD = 0.004  # metres; stands for the region of a map's peak, which has none


@dataclass(frozen=True, eq=False)
class Places:
    mni: Floats  # (k, 3), metres
    mni_cov: Floats  # (k, 3, 3); NaN where the method gives no region
    mri: Floats  # (k, 3); NaN without the subject's MRI
    shares: list[dict[str, float]]

    @classmethod
    def of(cls, anatomy: Anatomy | None, positions: Floats, covariances: Floats) -> Self:
        unknown = np.full(positions.shape, np.nan)
        if anatomy is None:
            return cls(
                unknown, np.full(covariances.shape, np.nan), unknown, [{} for _ in positions]
            )
        mni, stretch = apply_trans(anatomy.to_mni, positions), anatomy.to_mni[:3, :3]
        mni_cov = stretch @ covariances @ stretch.T
        mri = unknown if anatomy.to_mri is None else apply_trans(anatomy.to_mri, positions)
        shares = [
            anatomy.atlas.shares(_points_in(centre, covariance)) if anatomy.atlas else {}
            for centre, covariance in zip(mni, mni_cov, strict=True)
        ]
        return cls(mni, mni_cov, mri, shares)

    @property
    def reaches(self) -> Floats:
        """The longest semi-axis of each 95% region in MNI space."""
        largest = np.linalg.eigvalsh(np.nan_to_num(self.mni_cov))[:, -1]
        return np.where(np.isnan(self.mni_cov[:, 0, 0]), np.nan, np.sqrt(CHI2_95 * largest))

    @property
    def labels(self) -> list[str]:
        return [likeliest_label(shares) for shares in self.shares]


def _points_in(centre: Floats, covariance: Floats) -> Floats:
    """Points of the 95% region, as dense as the source is likely."""
    if np.isnan(covariance).any():
        covariance = _PEAK_SPREAD**2 * np.eye(3)
    values, axes = np.linalg.eigh(covariance)
    return centre + _standard_points() @ (axes * np.sqrt(values.clip(0))) @ axes.T


@cache
def _standard_points() -> Floats:
    points = ndtri((0.5 + np.arange(2048)[:, None] * _EVEN_STEPS) % 1)
    return points[np.sum(points**2, axis=1) < CHI2_95]
