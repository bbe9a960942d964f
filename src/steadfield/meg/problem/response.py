"""Whether the window holds a response by size alone, whatever made it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ..._types import Floats
from .channels import kind_scale
from .whitening import colourer

if TYPE_CHECKING:
    from .problem import Problem

# Peak over baseline, in root mean square. Real background without blinks stays below this.
_CLEAR = 5.0
_USUAL = 2.0  # and is usually below this
_ENOUGH = 0.7  # of a clear peak's power
_FLIPS = 200
_FALSE_ALARM = 0.01


@dataclass(frozen=True, eq=False)
class Response:
    """The window's largest map, with each kind of channel in units of its noise."""

    units: Floats  # (channels,)
    peak: int  # sample of the window
    size: float  # over the noise, in root mean square
    clear: bool
    quiet: float  # the share of the peak's power that noise may hold

    @classmethod
    def of(cls, problem: "Problem") -> Self:
        data, noise = problem.measured.data, problem.baseline
        if problem.deviations is not None:
            noise = problem.deviations[..., problem.window].transpose(1, 0, 2)
        elif not noise.any():
            noise = colourer(problem.whitener, problem.projector) * np.sqrt(problem.rank)
        units = kind_scale(noise, problem.kinds)
        powers = np.mean((data / units[:, None]) ** 2, axis=0)
        peak = int(powers.argmax())
        if problem.deviations is not None:
            usual = min(_flipped_peak(problem, units), _CLEAR**2)
            clear = powers[peak] > max(usual, _USUAL**2)
        else:
            # Without a baseline the covariance's scale is unchecked, so the quiet times count too.
            level = 1.0 if problem.baseline.any() else max(float(np.percentile(powers, 10)), 1.0)
            usual, clear = _USUAL**2 * level, powers[peak] > _CLEAR**2 * level
        quiet = usual / max(float(powers[peak]), 1e-300)
        return cls(units, peak, float(np.sqrt(powers[peak])), bool(clear), float(quiet))

    def is_left(self, explained: float) -> bool:
        """Whether a fit that explains this share leaves too much of a clear response."""
        return self.clear and explained < min(_ENOUGH, 1 - self.quiet)

    def explained(self, measured: Floats, fitted: Floats) -> float:
        """Return the share of the peak's power that a fit explains; both are (channels, times)."""
        data = measured[:, self.peak] / self.units
        residual = data - fitted[:, self.peak] / self.units
        return float(np.clip(1 - residual @ residual / max(float(data @ data), 1e-300), 0, 1))


def sign_flips(groups: int, count: int) -> Floats:
    """Weights (count, groups) that turn trial deviations into averages of noise alone."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, groups))
    return signs / np.sqrt(groups)


def _flipped_peak(problem: "Problem", units: Floats) -> float:
    """The peak power that noise alone rarely passes."""
    assert problem.deviations is not None
    noise = problem.deviations[..., problem.window]
    noise = (noise[..., :: max(noise.shape[2] // 50, 1)] / units[:, None]).astype(np.float32)
    grams = noise.transpose(2, 0, 1) @ noise.transpose(2, 1, 0).copy() / len(units)
    flips = sign_flips(len(noise), _FLIPS).astype(np.float32)
    peaks = np.sum(flips @ grams * flips, axis=2).max(axis=0)
    # Flips of a few trials cannot reach as far as new noise does.
    return float(np.quantile(peaks, 1 - _FALSE_ALARM) * (1 + 10 / len(noise)))
