"""The minimum norm, and its noise-normalised maps dSPM and sLORETA."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ...._checks import as_choice, as_floats, as_number
from ...._types import Floats, Ints
from ....exceptions import InputError
from ...problem import Problem
from ...problem.trials import Trials
from ...result import Result
from ..base import Method, MethodFit, PenalisedForm
from ..blocks import by_location, columns_of, diagonal_basis

_CANDIDATES = np.geomspace(1e-6, 1e3, 91)


@dataclass(frozen=True)
class MinimumNorm(Method):
    """The estimate ``R G' (G R G' + lambda2 I)^-1 y`` on whitened data (Davies 2017, eq. 1.3).

    Parameters
    ----------
    lambda2 : float, "auto" or "gcv"
        The regularisation, scaled as in MNE: ``G R G'`` has a mean eigenvalue of one, so that
        ``lambda2`` is ``1 / SNR^2``. By default it is the likeliest, given the noise that the
        baseline or the trials show; with neither, generalised cross-validation ("gcv").
    depth : float
        The exponent of the depth weighting in ``R``, from 0 (the plain estimate) to 1.
    prior : array (locations,) or (locations x orientations,), optional
        Relative source variances, which multiply ``R``.

    References
    ----------
    Hämäläinen and Ilmoniemi (1984).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.MinimumNorm(lambda2=1 / 9)
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> result.unit, result.stc.data.shape[1]
    ('nAm', 125)
    """

    name: ClassVar[str] = "minimum_norm"
    unit: ClassVar[str] = "nAm"
    corrections: ClassVar[tuple[str, ...]] = ("simex", "conditional_score", "corrected")

    lambda2: float | str = "auto"
    depth: float = 0.6
    prior: ArrayLike | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.lambda2, str):
            as_choice(self.lambda2, "lambda2, if not a number,", ["auto", "gcv"])
        else:
            as_number(self.lambda2, "lambda2", 1e-12)
        as_number(self.depth, "depth", 0, 1)

    def fit(self, problem: Problem, trials: Trials) -> MethodFit:
        if self.lambda2 == "auto":
            problem = problem.recalibrated()
        scale = problem.column_scale(self.depth) * self._prior_spread(problem)
        gain = problem.gain * scale
        values, vectors = np.linalg.eigh(gain @ gain.T)
        values, data = np.maximum(values, 0), vectors.T @ problem.whitener @ problem.measured.data
        if self.lambda2 == "auto" and problem.held_out is not None:
            lambda2 = _likeliest(values / values.mean(), data)
        elif isinstance(self.lambda2, str):
            lambda2 = _cross_validated(values / values.mean(), np.einsum("it,it->i", data, data))
        else:
            lambda2 = self.lambda2
        ridge = lambda2 * values.mean()
        gain = vectors.T @ gain
        filters = (gain * scale / (values + ridge)[:, None]).T
        uncorrected = filters @ data
        spread = None
        if (weights := self._noise_weights(values, ridge)) is not None:
            variances = weights @ gain**2 * scale**2
            spread = np.sqrt(by_location(variances, problem).sum(axis=1, keepdims=True))
            spread[spread == 0] = np.inf

        def refit(gain: Floats, locations: Ints) -> Floats:
            columns = columns_of(locations, problem)
            gain = gain * scale[columns]
            system = gain @ gain.T + ridge * np.eye(len(gain))
            return scale[columns, None] * (gain.T @ np.linalg.solve(system, problem.data))

        def report(coef: Floats) -> Result:
            statistic = None if spread is None else _sizes(by_location(coef, problem), spread)
            settings = {"lambda2": float(lambda2), "depth": self.depth}
            fitted = None
            if coef is uncorrected and coef.shape[1] > problem.rank:  # the cheaper order
                fitted = problem.lead_field @ filters @ data
            return Result.from_map(
                problem,
                self.name,
                coef,
                statistic,
                sensor_field=fitted,
                settings=settings,
                unit=self.unit,
            )

        return MethodFit(
            problem,
            uncorrected,
            report,
            refit,
            PenalisedForm(diagonal_basis(scale, problem), l2=ridge),
        )

    def _noise_weights(self, values: Floats, ridge: float) -> Floats | None:
        """What each eigenvector of ``G R G'`` adds to the variance that normalises the map."""
        return None

    def _prior_spread(self, problem: Problem) -> Floats | float:
        if self.prior is None:
            return 1.0
        prior = as_floats(self.prior, "prior", 1)
        locations, n_orient = problem.sources.orientation_scale.shape
        if len(prior) not in (locations, locations * n_orient):
            raise InputError(
                f"prior has {len(prior)} values; give one for each of the {locations} locations "
                f"or {locations * n_orient} columns of the forward model."
            )
        if prior.min() < 0 or not prior.any():
            raise InputError("prior holds variances: none may be negative, nor all zero.")
        return np.repeat(np.sqrt(prior / prior.max()), locations * n_orient // len(prior))


@dataclass(frozen=True)
class DSPM(MinimumNorm):
    """The minimum norm over its standard deviation under noise alone (Dale et al. 2000).

    References
    ----------
    Dale et al. (2000).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.DSPM()
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> result.unit
    'dSPM'
    """

    name: ClassVar[str] = "dspm"
    unit: ClassVar[str] = "dSPM"
    corrections: ClassVar[tuple[str, ...]] = ("simex",)

    # Lighter regularisation, such as GCV's, pulls this map's peak some 30 mm inwards.
    lambda2: float | str = 15.0
    depth: float = 0.0  # the normalisation already favours depth

    def _noise_weights(self, values: Floats, ridge: float) -> Floats:
        return 1 / (values + ridge) ** 2


@dataclass(frozen=True)
class SLORETA(MinimumNorm):
    """The minimum norm over its standard deviation under noise and prior (Pascual-Marqui 2002).

    References
    ----------
    Pascual-Marqui (2002).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), seed=0)
    >>> method = meg.methods.SLORETA()
    >>> result = meg.localize(run.evoked, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "sloreta"
    unit: ClassVar[str] = "sLORETA"
    corrections: ClassVar[tuple[str, ...]] = ("simex",)

    depth: float = 0.0  # the normalisation already favours depth

    def _noise_weights(self, values: Floats, ridge: float) -> Floats:
        return 1 / (ridge * (values + ridge))


def _likeliest(values: Floats, data: Floats) -> float:
    """Maximise the evidence for data on the eigenvectors, with noise of unit variance.

    Only the louder half of the power counts: the quiet times of a long window hold no response.
    """
    power = np.einsum("it,it->t", data, data)
    order = np.argsort(-power)
    loudest = order[: np.searchsorted(np.cumsum(power[order]), power.sum() / 2) + 1]
    variances = 1 + values / _CANDIDATES[:, None]
    deviance = np.mean(data[:, loudest] ** 2, axis=1) / variances + np.log(variances)
    return float(_CANDIDATES[deviance.sum(axis=1).argmin()])


def _cross_validated(values: Floats, power: Floats) -> float:
    """Minimise ``|residual|^2 / tr(I - hat)^2``, given the data's power on each eigenvector."""
    unexplained = _CANDIDATES[:, None] / (values + _CANDIDATES[:, None])
    return float(_CANDIDATES[np.argmin(unexplained**2 @ power / unexplained.sum(axis=1) ** 2)])


def _sizes(blocks: Floats, spread: Floats) -> Floats:
    """Over the spread, and signed where the orientation is fixed."""
    if blocks.shape[1] == 1:
        return blocks[:, 0] / spread
    sizes = np.einsum("lot,lot->lt", blocks, blocks)
    return np.divide(np.sqrt(sizes, out=sizes), spread, out=sizes)
