"""Squares, logistic and Poisson: all that the search and the solvers know about an outcome."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, xlogy

from .._kernels.tilted_counts import tilted_counts
from .._types import Floats

# Keeps exp() finite, and its square too.
_LARGEST_LOG = 300.0
# The logistic curve is within 0.01 of a normal distribution function with this variance.
_LOGISTIC_VARIANCE = 1.7**2


class Score(NamedTuple):
    """A row ``w`` with error covariance ``D`` has the unbiased score ``residual w + pull D b``.

    Both terms depend on ``eta = w'b`` and ``q = b'D b``; the other fields are their derivatives.
    """

    residual: Floats
    pull: Floats
    residual_eta: Floats
    residual_q: Floats
    pull_eta: Floats
    pull_q: Floats


class Loss(ABC):
    """An outcome whose mean is a function of the linear predictor ``eta``."""

    #: Whether the loss is a quadratic with a noise variance to estimate.
    is_linear: ClassVar[bool] = False

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The expected outcome."""

    @abstractmethod
    def link(self, mean: float) -> float:
        """The inverse of `mean`."""

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Twice each row's negative log-likelihood, less that of a perfect fit."""

    @abstractmethod
    def newton(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Each row's negative gradient and expected curvature of half the deviance."""

    @abstractmethod
    def score(self, y: Floats, eta: Floats, q: Floats) -> Score:
        """The estimating function when ``eta`` carries Gaussian error of variance ``q``."""

    @abstractmethod
    def corrected_deviance(self, y: Floats, eta: Floats, q: Floats) -> Floats:
        """An estimate of the deviance without that error."""

    def blurred(self, eta: Floats, variance: Floats) -> tuple[Floats, Floats | float]:
        """The predictor whose mean is that of ``eta`` plus Gaussian noise, and its slope."""
        return eta, 1.0

    def adapted(self, y: Floats, eta: Floats, fitted: int) -> "Loss":
        """The loss with the dispersion shown by a fit of so many coefficients."""
        return self

    def information(self, y: Floats) -> float:
        """The number of rows, or of events if those are what limits a fit."""
        return len(y)


@dataclass(frozen=True)
class Squares(Loss):
    """Least squares. Its score is the method of moments."""

    is_linear: ClassVar[bool] = True

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mean: float) -> float:
        return mean

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return (y - eta) ** 2

    def newton(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return y - eta, np.ones_like(eta)

    def score(self, y: Floats, eta: Floats, q: Floats) -> Score:
        one, zero = np.ones_like(eta), np.zeros_like(eta)
        return Score(y - eta, one, -one, zero, zero, zero)

    def corrected_deviance(self, y: Floats, eta: Floats, q: Floats) -> Floats:
        return self.deviance(y, eta) - q


@dataclass(frozen=True)
class Logistic(Loss):
    """An outcome of 0 or 1, with the conditional score of Stefanski and Carroll (1987)."""

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def link(self, mean: float) -> float:
        return float(logit(np.clip(mean, 1e-10, 1 - 1e-10)))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0) - y * eta)

    def newton(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = expit(eta)
        return y - mean, np.maximum(mean * (1 - mean), 1e-10)

    def score(self, y: Floats, eta: Floats, q: Floats) -> Score:
        residual, variance = self.newton(y, eta + (y - 0.5) * q)
        return _conditional(y, residual, variance, variance)

    def corrected_deviance(self, y: Floats, eta: Floats, q: Floats) -> Floats:
        # No exact form exists. This undoes the blur of the normal approximation to the curve.
        sharpness = np.sqrt(np.maximum(1 - q / _LOGISTIC_VARIANCE, 0.1))
        return sharpness * self.deviance(y, eta / sharpness)

    def blurred(self, eta: Floats, variance: Floats) -> tuple[Floats, Floats | float]:
        slope = 1 / np.sqrt(1 + variance / _LOGISTIC_VARIANCE)
        return slope * eta, slope

    def information(self, y: Floats) -> float:
        return float(min(y.sum(), len(y) - y.sum()))


@dataclass(frozen=True)
class Poisson(Loss):
    """Counts with a log link, and the variance ``scale (mean + excess mean^2)``.

    The conditional score needs true Poisson counts. With ``conditional=False`` the score is
    Nakamura's (1990), which is less efficient but needs only the mean to be right.
    """

    excess: float = 0.0
    scale: float = 1.0
    conditional: bool = True

    def mean(self, eta: Floats) -> Floats:
        return np.exp(np.clip(eta, -_LARGEST_LOG, _LARGEST_LOG))

    def link(self, mean: float) -> float:
        return float(np.log(max(mean, 1e-100)))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        mean, excess = self.mean(eta), self.excess
        rest = y - mean
        if excess:
            rest = (y + 1 / excess) * (np.log1p(excess * y) - np.log1p(excess * mean))
        return 2 * (xlogy(y, y) - y * eta - rest) / self.scale

    def newton(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta)
        dispersion = self.scale * (1 + self.excess * mean)
        return (y - mean) / dispersion, mean / dispersion

    def score(self, y: Floats, eta: Floats, q: Floats) -> Score:
        if self.conditional and q.any():
            tilt = np.clip(eta, -_LARGEST_LOG, 40.0) + y * q
            mean, variance, with_square = tilted_counts(tilt, q + np.zeros(len(y)))
            return _conditional(y, y - mean, variance, with_square)
        mean = self.mean(eta - q / 2)
        return Score(y - mean, mean, -mean, mean / 2, mean, -mean / 2)

    def corrected_deviance(self, y: Floats, eta: Floats, q: Floats) -> Floats:
        return 2 * (xlogy(y, y) - y * eta - y + self.mean(eta - q / 2))

    def blurred(self, eta: Floats, variance: Floats) -> tuple[Floats, Floats | float]:
        return eta + variance / 2, 1.0

    def adapted(self, y: Floats, eta: Floats, fitted: int) -> "Loss":
        mean, free = self.mean(eta), max(len(y) - fitted, 1)
        pearson = (y - mean) ** 2 / mean
        if (y % 1).any():  # rates and amounts have units, so their variance has no natural size
            return Poisson(scale=max(pearson.sum() / free, 1e-12 * mean.mean()))

        def surplus(log_excess: float) -> float:
            return float(np.sum(pearson / (1 + np.exp(log_excess) * mean))) - free

        if surplus(-30.0) <= 0:
            return Poisson()
        return Poisson(np.exp(brentq(surplus, -30, 30, xtol=1e-12) if surplus(30.0) < 0 else 30))

    def information(self, y: Floats) -> float:
        return float(np.count_nonzero(y))


def _conditional(y: Floats, residual: Floats, variance: Floats, with_square: Floats) -> Score:
    """The score given ``w + y D b``, from the variance of ``y`` and its covariance with ``y^2``."""
    by_q = with_square / 2 - y * variance
    return Score(
        residual, residual**2, -variance, by_q, -2 * residual * variance, 2 * residual * by_q
    )
