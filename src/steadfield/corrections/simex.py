"""SIMEX (Cook and Stefanski): add more error, refit, and extrapolate back to none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice, as_count, as_floats
from .._parallel import run_tasks
from .._progress import track
from .._types import Floats, Seed
from ..error_models import ErrorModel, MeasurementError
from ..exceptions import InputError

EXTRAPOLANTS = ("linear", "quadratic", "rational")
LEVELS = (0.5, 1.0, 1.5, 2.0)
#: Far beyond the few hundred after which simulation noise no longer matters.
MOST_DRAWS, _MOST_LEVELS = 100_000, 100

Estimator = Callable[[Floats], ArrayLike]

# Draws in one task: even, to hold whole antithetic pairs, and fixed, so that n_jobs has no say.
_TASK_DRAWS = 4


@dataclass(frozen=True)
class Extrapolation:
    """Mean estimates against added error.

    Attributes
    ----------
    levels : (levels,)
        The added error variance over the original one, starting with 0.
    means : (levels, ...)
        The mean estimate at each level.
    extrapolant : str
    """

    levels: Floats
    means: Floats
    extrapolant: str

    @property
    def naive(self) -> Floats:
        """The estimate from the observed design."""
        return self.means[0]

    @property
    def estimate(self) -> Floats:
        """The estimate with no error."""
        return self.at(-1.0)

    def at(self, level: float) -> Floats:
        """The extrapolant at a level of -1 or more."""
        # Fitting changes keeps an estimate that never moves exactly as it is.
        changes = self.means - self.naive
        degree = 1 if self.extrapolant == "linear" else 2
        fit = np.linalg.pinv(np.vander(self.levels, degree + 1))
        change = np.tensordot(np.vander([level], degree + 1)[0] @ fit, changes, 1)
        if self.extrapolant == "rational":
            change = _rational(self.levels, changes, level, fallback=change)
        return self.naive + change

    def plot(self, entries: ArrayLike, labels: Any = None, ax: Any = None) -> Any:
        """Plot entries of the flattened estimate with their extrapolants; returns the axes."""
        import matplotlib.pyplot as plt

        ax = ax or plt.subplots(layout="constrained")[1]
        entries = np.atleast_1d(entries)
        means = self.means.reshape(len(self.levels), -1)[:, entries]
        shown = Extrapolation(self.levels, means, self.extrapolant)
        grid = np.linspace(-1, self.levels[-1], 61)
        curves = ax.plot(grid, [shown.at(level) for level in grid], linewidth=1)
        for curve, mean, end in zip(curves, means.T, shown.estimate, strict=True):
            ax.plot(self.levels, mean, "o", color=curve.get_color())
            ax.plot(-1, end, "*", color=curve.get_color(), markersize=12)
        ax.axvline(0, color="0.8", zorder=0)
        ax.set_xlabel("added error variance / original (-1: no error, 0: as observed)")
        ax.set_ylabel("estimate")
        legend = ax.legend(curves, map(str, entries if labels is None else labels))
        for text in legend.get_texts():
            text.set_parse_math(False)
        return ax


def simex(
    refit: Estimator,
    W: ArrayLike,
    error: ErrorModel,
    *,
    naive: ArrayLike | None = None,
    levels: ArrayLike = LEVELS,
    n_draws: int = 100,
    extrapolant: str = "quadratic",
    seed: Seed = 0,
    n_jobs: int | None = None,
) -> Extrapolation:
    """Correct any estimate that is a function of the design.

    Every level sees the same draws, and additive and multiplicative draws come in pairs of
    opposite sign. Both take simulation noise out of the extrapolation.

    Parameters
    ----------
    refit : callable
        Takes a design like ``W`` and returns an array of any fixed shape. Its tuning should be
        fixed. It is called from several threads, and must pickle to run on a cluster.
    W : (n, p) array
    error : ErrorModel
        Anything with ``perturb(W, strength, rng)``.
    naive : array, optional
        ``refit(W)``, if it is at hand.
    levels : array
        Added error variances, as multiples of the original.
    n_draws : int
        Refits at each level, 100,000 at most. Only running sums are kept.
    extrapolant : {"linear", "quadratic", "rational"}
        The rational one falls back to the quadratic, entry by entry, when its pole is near.
    seed, n_jobs
        The result depends on the seed alone.

    Returns
    -------
    Extrapolation
        ``estimate`` is the corrected estimate, ``naive`` the uncorrected one, and ``means`` the
        mean at each of ``levels``.

    References
    ----------
    Cook and Stefanski (1994). Davies (2017), chapter 5.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.corrections.simex import simex
    >>> from steadfield import AdditiveError
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 5))
    >>> y, W = 2 * X[:, 3] + rng.normal(size=2000), X + rng.normal(0, 0.5, X.shape)
    >>> slopes = simex(lambda W: np.linalg.lstsq(W, y)[0], W, AdditiveError(0.25), n_draws=20)
    >>> print(slopes.naive[3].round(1), slopes.estimate[3].round(1))
    1.6 1.9
    """
    W = as_floats(W, "X", 2)
    extrapolant = as_choice(extrapolant, "extrapolant", EXTRAPOLANTS)
    n_draws = as_count(n_draws, "n_draws", high=MOST_DRAWS)
    if not isinstance(error, ErrorModel):
        raise InputError(f"error must be an error model such as AdditiveError, not {error!r}.")
    added = np.setdiff1d(as_floats(levels, "levels", 1), [0.0])
    needed = 1 if extrapolant == "linear" else 2
    if len(added) < needed or added[0] < 0:
        raise InputError(f"levels must be {needed} or more different positive numbers.")
    as_count(len(added), "The number of levels", high=_MOST_LEVELS)
    naive = np.asarray(refit(W) if naive is None else naive, dtype=float)
    seeds = np.random.default_rng(seed).integers(2**63, size=n_draws)
    tasks = [seeds[first : first + _TASK_DRAWS] for first in range(0, n_draws, _TASK_DRAWS)]
    outcomes = run_tasks(partial(_sum_of_changes, refit, W, error, added, naive), tasks, n_jobs)
    means = np.zeros((len(added) + 1, *naive.shape))
    for changes in track(outcomes, f"SIMEX: {n_draws * len(added)} refits", len(tasks)):
        means[1:] += changes
    return Extrapolation(np.append(0.0, added), naive + means / n_draws, extrapolant)


def _sum_of_changes(
    refit: Estimator, W: Floats, error: ErrorModel, levels: Floats, naive: Floats, seeds: Any
) -> Floats:
    total = np.zeros((len(levels), *naive.shape))
    for index, perturbed in _perturbed_designs(W, error, levels, seeds):
        # The first row nearly always settles whether anything changed.
        if (perturbed[0] != W[0]).any() or (perturbed != W).any():
            total[index] += np.asarray(refit(perturbed)) - naive
    return total


def _perturbed_designs(
    W: Floats, error: ErrorModel, levels: Floats, seeds: Any
) -> Iterator[tuple[int, Floats]]:
    noise = np.empty(0)
    for draw, seed in enumerate(seeds):
        if not isinstance(error, MeasurementError):
            for index, level in enumerate(levels):
                yield index, error.perturb(W, level, _generator(seed))
            continue
        noise = np.negative(noise, noise) if draw % 2 else error.draw(W, _generator(seed))
        for index, level in enumerate(levels):
            yield index, error.apply(W, noise, level)


def _generator(seed: int) -> np.random.Generator:
    # Drawing takes as long as a lasso's refits, and this is NumPy's quickest source.
    return np.random.Generator(np.random.SFC64(seed))


def _rational(levels: Floats, changes: Floats, level: float, fallback: Floats) -> Floats:
    """``slope z / (1 + bend z)`` through the changes at the middle and the last level."""
    middle = 1 + np.abs(levels[1:-1] - levels[-1] / 2).argmin()
    (z1, z2), (c1, c2) = levels[[middle, -1]], changes[[middle, -1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        bend = (c1 / z1 - c2 / z2) / (c2 - c1)
        change = c1 * (1 + bend * z1) / z1 * level / (1 + bend * level)
    # The bend is one minus the reliability, and the pole reaches -1 as it reaches 1.
    return np.where((bend >= 0) & (bend <= 0.8), change, fallback)
