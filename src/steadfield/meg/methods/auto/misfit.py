"""What a fit may leave unexplained: noise, and head-model error in proportion to the response.

On a time course that holds power ``p`` a channel, the whitened map has covariance

    I + p * (smooth**2 * K + rough**2 * diag(profile))

K is the covariance of fields from all over the brain. The profile has heavy tails, so a few
channels may hold most of the rough error. Work is done on the eigenvectors of the bracket.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...._types import Bools, Floats
from . import constants
from .model import Model

MEDIAN_SQUARE = 0.4549  # of a standard normal variable
_BINS = 60
_SAME_AXES = 0.2  # change in the log of a variance that is not worth new axes
_STEPS = 24  # levels tried for each kind of error


@dataclass(frozen=True, eq=False)
class Axes:
    """Coordinates in which both kinds of error are nearly independent."""

    model: Model
    profile: Floats  # (channels,), relative variances of the rough error
    rotation: Floats  # (rank, rank), from the problem's whitened coordinates
    smooth: Floats  # (rank,), each error's variances at a level of one
    rough: Floats
    balance: float  # the rough level over the smooth, for which they were made

    @classmethod
    def of(cls, model: Model, smooth: float, rough: float, profile: Floats) -> Self:
        root = model.problem.whitener * (model.units * np.sqrt(profile))
        weight, covariance = (rough * _lumpiness(model) / smooth) ** 2, root @ root.T
        both, vectors = np.linalg.eigh(model.smooth_covariance + weight * covariance)
        own = np.sum(vectors * (covariance @ vectors), axis=0).clip(0)
        return cls(model, profile, vectors.T, (both - weight * own).clip(0), own, rough / smooth)

    @cached_property
    def whitener(self) -> Floats:
        """From the channels: (rank, channels)."""
        return self.rotation @ self.model.problem.whitener

    @cached_property
    def data(self) -> Floats:
        """(bins, rank)."""
        return (self.rotation @ self.model.spectrum.data).T


@dataclass(frozen=True, eq=False)
class Misfit:
    """The levels of error, on a few orthonormal time courses."""

    axes: Axes
    smooth: float
    rough: float
    courses: Floats  # (components, bins)
    powers: Floats  # (components,), for each channel, in the model's units
    lumpy: bool = True  # False takes the rough error's channels as independent

    @classmethod
    def cautious(cls, model: Model) -> Self:
        """Until something fits, a map's fine detail is not believed."""
        levels = constants.SMOOTH_ERROR[0], 2 * _typical_rough(model)
        axes = Axes.of(model, *levels, _prior_profile(model))
        none = np.empty((0, len(model.spectrum.cosines)))
        return cls(axes, *levels, none, np.empty(0)).along(none)

    @cached_property
    def data(self) -> Floats:
        """The components' maps, (components, rank)."""
        return self.courses @ self.axes.data

    @cached_property
    def weights(self) -> Floats:
        """Their inverse variances."""
        errors = self.smooth**2 * self.axes.smooth + self.rough_variances
        return 1 / (1 + self.powers[:, None] * errors)

    @cached_property
    def precisions(self) -> list[Floats]:
        """Their inverse covariances on the channels."""
        _, first, which = np.unique(self.powers, return_index=True, return_inverse=True)
        roots = (np.sqrt(each)[:, None] * self.axes.whitener for each in self.weights[first])
        distinct = [root.T @ root for root in roots]
        return [distinct[index] for index in which]

    @property
    def rough_variances(self) -> Floats:
        """On each axis, for a map of unit power."""
        lumpiness = _lumpiness(self.axes.model) if self.lumpy else 1
        return (self.rough * lumpiness) ** 2 * self.axes.rough

    def along(self, courses: Floats) -> Self:
        """Move to these and the prominent time courses, mixed so that errors are independent."""
        prominent, lengths = self.axes.model.prominent_courses, np.linalg.norm(courses, axis=1)
        courses = courses[lengths > 0] / lengths[lengths > 0, None]
        # The prominent ones are kept exactly: a trace of a strong map outside them would have no
        # error allowed for it.
        _, singular, rest = np.linalg.svd(courses - courses @ prominent.T @ prominent, False)
        basis = np.vstack([prominent, rest[singular > 0.02]])
        basis = basis if len(basis) else self.axes.model.leading_courses[:1]
        maps = self.axes.model.maps @ basis.T
        powers, turn = np.linalg.eigh(maps.T @ maps / len(maps))
        return replace(self, courses=turn.T @ basis, powers=with_leakage(powers))

    def learned(self, residual: Floats, freedom: Floats) -> Self:
        """Return the likeliest levels and profile, given residuals and their degrees of freedom."""
        axes, grids = self.axes, []
        rough_range = _typical_rough(axes.model), constants.ROUGH_ERROR[1]
        for typical, most in (constants.SMOOTH_ERROR, rough_range):
            levels = np.geomspace(constants.LEAST_ERROR, most, _STEPS)
            grids.append((levels, (np.log(levels / typical) / constants.ERROR_SPREAD) ** 2))
        (smooth, smooth_cost), (rough, rough_cost) = grids
        squares, freedom = _binned(residual**2), _binned(freedom)
        errors = smooth[:, None, None] ** 2 * _binned(axes.smooth, True)
        errors = errors + rough[:, None] ** 2 * _binned(axes.rough, True)
        errors = (self.powers[:, None] * errors[:, :, None]).astype(np.float32)
        # Each component's noise may be louder than measured, which is no fault of the head model.
        deviances = [
            np.sum(squares / (noise + errors) + freedom * np.log(noise + errors), axis=-1)
            for noise in constants.NOISE_EXCESS
        ]
        deviance = np.min(deviances, axis=0).sum(axis=-1) + smooth_cost[:, None] + rough_cost
        first, second = np.unravel_index(deviance.argmin(), deviance.shape)
        return replace(self, smooth=float(smooth[first]), rough=float(rough[second]))

    def reprofiled(self, residual: Floats) -> Self:
        """Widen the rough error of each channel that lies far out, as Student's t would."""
        model, axes = self.axes.model, self.axes
        columns = axes.whitener * model.units
        stated = (self.rough * _lumpiness(model)) ** 2 * self.powers[:, None]
        information = stated * (self.weights @ columns**2)
        scores = np.sqrt(stated) * ((self.weights * residual) @ columns)
        # Each channel's variance is judged against the others', so its own is taken out first.
        kept = (1 - information * axes.profile).clip(1e-3)
        information, scores = information / kept, scores / kept
        prior, profile, freedom = _prior_profile(model), axes.profile, constants.CHANNEL_FREEDOM
        # A component that is noisier than measured is so on every channel.
        expected = information * (1 + prior * information)
        usual = np.median(scores**2 / expected.clip(1e-300), axis=1, keepdims=True) / MEDIAN_SQUARE
        scores /= np.sqrt(np.maximum(usual, 1))
        for _ in range(8):
            shrinkage = profile / (1 + profile * information)
            squares, seen = (shrinkage * scores) ** 2, shrinkage * information
            # One strong component can show a fault that the others do not.
            profile = np.max((freedom * prior + squares) / (freedom + seen), axis=0).clip(prior)
        changes = np.r_[profile / axes.profile, (self.rough / self.smooth / axes.balance) ** 2]
        if np.abs(np.log(changes)).max() < _SAME_AXES:
            return self
        return replace(self, axes=Axes.of(model, self.smooth, self.rough, profile))

    def smoother(self) -> Self:
        """Most of the rough error taken away, and no channel singled out."""
        model, rough = self.axes.model, self.rough / 8
        if self.channel_excess.max() == 1:
            return replace(self, rough=rough)
        axes = Axes.of(model, self.smooth, rough, _prior_profile(model))
        return replace(self, axes=axes, rough=rough)

    def at_least_typical(self) -> Self:
        """A source must stand out from the error that any laboratory has, seen or not."""
        smooth, rough = constants.SMOOTH_ERROR[0], _typical_rough(self.axes.model)
        return replace(self, smooth=max(self.smooth, smooth), rough=max(self.rough, rough))

    @property
    def channel_errors(self) -> Floats:
        """Each channel's rough error in the strongest component, beside noise of unit variance."""
        model = self.axes.model
        return (
            self.rough
            * _lumpiness(model)
            * model.units
            * np.sqrt(self.powers.max() * self.axes.profile)
        )

    @property
    def channel_excess(self) -> Floats:
        """Each channel's rough variance over that of the others of its kind."""
        return self.axes.profile / _prior_profile(self.axes.model)

    @property
    def faulty_channels(self) -> Bools:
        """Those that are singled out, with an error not far below the map's own size."""
        spreads = self.rough * _lumpiness(self.axes.model) * np.sqrt(self.axes.profile)
        return (self.channel_excess > constants.FAULTY[0]) & (spreads > constants.FAULTY[1])

    @property
    def is_rough(self) -> bool:
        """Whether there may be faulty channels, or were some that need judging again."""
        return self.rough > _typical_rough(self.axes.model) or self.channel_excess.max() > 2


def with_leakage(powers: Floats) -> Floats:
    """Part of a map's error changes in time, and so spills into the other components."""
    return np.maximum(powers, (constants.LEAKAGE**2 + 1e-12) * powers.max())


def _binned(values: Floats, mean: bool = False) -> np.ndarray:
    """Pool neighbouring axes, whose variances are alike; the last and largest stay apart."""
    count = values.shape[-1]
    starts = count - np.unique(np.geomspace(1, count, _BINS).round().astype(int))[::-1]
    sums = np.add.reduceat(values, starts, axis=-1)
    return (sums / np.diff(np.r_[starts, count]) if mean else sums).astype(np.float32)


def _lumpiness(model: Model) -> float:
    """Real rough error comes in lumps, so it does not average out over the channels."""
    return float(np.sqrt(max(model.problem.rank / constants.ERROR_LUMPS, 1)))


def _roughness(model: Model) -> Floats:
    return constants.ROUGH_ERROR[0] * np.where(model.fields.meg, 1, constants.ROUGH_EEG)


def _typical_rough(model: Model) -> float:
    return float(_roughness(model).mean())


def _prior_profile(model: Model) -> Floats:
    return (_roughness(model) / _typical_rough(model)) ** 2
