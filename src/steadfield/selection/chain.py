"""The spike-and-slab posterior of a working problem, by a seeded run of the sampler."""

from dataclasses import dataclass

import numpy as np

from .._kernels.alignment import aligned_zeros
from .._kernels.supports import (
    BACKGROUND,
    Prior,
    Products,
    Record,
    SweptSupport,
    sample_supports,
    weigh_backgrounds,
)
from .._types import Floats, Ints
from .background import (
    FEWEST_COLUMNS,
    LARGEST_SPECTRUM,
    Background,
    Unsampled,
    background_variances,
    spectrum,
)
from .working import Working

# Slab variances, as the t^2 that an effect is expected to add: 10, 40, 160 and so on.
WEAKEST_SLAB, SLAB_RATIO = 10.0, 4.0
# Terms imagined beside the real ones, so that the last of a few must still earn its place.
_SPARE = 2.0
_SMALL_EFFECTS = 0.03


@dataclass(frozen=True)
class Urn:
    """A slab that holds ``count`` of ``p`` terms takes another at odds ``rate (count + seed) / p``.

    Its count is then negative binomial, with a long tail if the rate is one. The weakest slab has
    a rate of its own. With ``caution``, the odds also fall as the support uses up the rows.
    """

    weak_rate: float
    rate: float
    seed: float
    caution: float = 0.0


#: Effects are few, unless the data insist.
FEW = Urn(0.01, 0.1, 9.0, caution=1.0)
#: For data that show a background: weak effects may be any number.
MANY = Urn(1.0, 0.1, 4.0)
#: Overfits, to find effects that show only when all of them are in.
EAGER = Urn(0.05, 3.0, 1.0)


@dataclass(frozen=True)
class Draws:
    """Supports drawn from the posterior, over the columns of a working problem.

    Attributes
    ----------
    means, variances : (draws, columns)
        Of the coefficients, given each support. The variance is 0 outside it.
    backgrounds : (draws,) int
        The size of the background.
    log_posterior : (draws,)
        Over that of the empty support.
    inclusion : (columns,)
    """

    means: Floats
    variances: Floats
    backgrounds: Ints
    log_posterior: Floats
    inclusion: Floats

    @classmethod
    def empty(cls, width: int) -> "Draws":
        """Certainty that no column is wanted."""
        nothing = np.zeros((1, width))
        return cls(nothing, nothing, np.zeros(1, np.intp), np.zeros(1), np.zeros(width))

    @property
    def doubt(self) -> float:
        """The summed variance of the presence of the columns that have a chance."""
        return float(np.sum((self.inclusion > 0.15) * self.inclusion * (1 - self.inclusion)))

    def joined(self, later: "Draws") -> "Draws":
        """These draws and some more."""
        arrays = list(zip(vars(self).values(), vars(later).values(), strict=True))
        means, variances, backgrounds, log_posterior = map(np.concatenate, arrays[:-1])
        inclusion = np.average(arrays[-1], 0, [len(self.means), len(later.means)])
        return Draws(means, variances, backgrounds, log_posterior, inclusion)

    @property
    def mode(self) -> Ints:
        """The likeliest support that was drawn."""
        best = np.argmax(self.log_posterior >= self.log_posterior.max() - 1e-4)
        return np.flatnonzero(self.variances[best])


class Chain:
    """Samples supports. It keeps its place from one working problem to the next.

    Parameters
    ----------
    terms : (columns,) int
        Equal for adjacent columns that enter together.
    candidates : int
        The number of terms searched, including any that screening left out.
    strictness : float
        Each term's prior odds are divided by ``candidates ** (strictness - 1)``.
    """

    def __init__(self, terms: Ints, candidates: int, strictness: float) -> None:
        self.starts = np.append(np.flatnonzero(np.diff(terms, prepend=-1)), len(terms))
        self.sizes = np.diff(self.starts)
        self.candidates, self.strictness = max(candidates, 1), strictness
        # About the log-likelihood ratio that one more column needs.
        self._bar = float(np.log(self.candidates)) + 3
        self.levels = np.full(len(self.sizes), -1, np.intp)
        self.counters = np.zeros(4, np.intp)
        self.rng = np.random.default_rng(0)

    def start_at(self, columns: Ints) -> None:
        """Put these columns in the support."""
        self.levels[np.isin(self.starts[:-1], columns)] = 1

    def aim(self, working: Working, forced: Ints, settled: int) -> None:
        """Take up a problem whose ``forced`` columns, ``settled`` candidates among them, are in."""
        self.working, self._open = working, self.candidates - settled
        self.common, own = working.inflation
        self._responses = np.column_stack([working.response(raw, forced) for raw in (False, True)])
        self._design, self._gram, self._forced_basis = working.design, working.gram, None
        if forced.size:
            values, vectors = spectrum(working.gram[np.ix_(forced, forced)])
            self._forced_basis = working.design[:, forced] @ (vectors / np.sqrt(values))
            overlap = (vectors / np.sqrt(values)).T @ working.gram[forced]
            self._gram = working.gram - overlap.T @ overlap
            self._responses = self._without_forced(self._responses)
        self._free = max(len(self._design) - working.outcome.fit_intercept - len(forced), 1)
        self._energy = float(np.median(working.gram.diagonal())) or 1.0
        self._correlations = self._responses.T @ self._design
        self._totals = np.einsum("ij,ij->j", self._responses, self._responses)

        # A column whose score varies more than the model says must clear a bar higher by as much.
        odds = working.curvature_odds() / self.common - self._bar * (own - 1)
        spent = self._gram.diagonal() <= 1e-10 * working.gram.diagonal()
        odds = np.add.reduceat(np.where(spent, 0.0, odds), self.starts[:-1])
        odds[np.logical_and.reduceat(spent, self.starts[:-1])] = -1e9
        self.prior = self._prior(odds - (self.strictness - 1) * np.log(self.candidates))
        self._room = min(len(self._gram), max(self._free - 2, 1))
        self.levels[odds < -1e8] = -1
        np.minimum(self.levels, len(self.prior.ridges) - 1, out=self.levels)
        if self.sizes @ (self.levels >= 0) > self._room:
            self.levels[:] = -1
        self.drop_background()

    def add_background(self, unsampled: Unsampled | None) -> None:
        """Give every column a small effect too, of a size that is sampled with the support."""
        working, design = self.working, self._design
        n, p = (design if unsampled is None else unsampled.X).shape
        if (
            n if unsampled is not None else min(n, p)
        ) > LARGEST_SPECTRUM or self._open < FEWEST_COLUMNS:
            return
        variances = background_variances(n, p, self._energy)
        if unsampled is None and p <= n:
            values, vectors = spectrum(self._gram)
            projections = np.ascontiguousarray((vectors * np.sqrt(values)).T)
            responses = (self._correlations @ vectors / np.sqrt(values)).T
            self._use(Background(variances, values, projections, responses, None, (n, p)))
            return
        kernel = design @ design.T if unsampled is None else unsampled.kernel.copy()
        for _ in range(2):
            kernel = kernel if unsampled is None else working.centred(working.transform(kernel))
            kernel = self._without_forced(kernel).T
        values, basis = spectrum(kernel)
        kept = None if unsampled is None else basis
        projections, responses = basis.T @ design, basis.T @ self._responses
        self._use(Background(variances, values, projections, responses, kept, (n, p)))

    def drop_background(self) -> None:
        """Allow no effects outside the support."""
        self._use(Background.none(len(self._gram)))

    def background_odds(self, support: Ints) -> float:
        """Roughly, the log odds of a background: beside a likely support, or in its place."""
        levels = np.where(np.isin(self.starts[:-1], support), self.levels, -1)
        levels[np.isin(self.starts[:-1], support) & (levels < 0)] = 1
        beside, instead = values = np.empty((2, len(self.background.variances)))
        for row, chosen in zip(values, (levels, np.full_like(levels, -1)), strict=True):
            weigh_backgrounds(self.problem, self._filled(FEW), self._state(chosen), row)
        return float(np.logaddexp.reduce(np.append(beside[1:], instead[1:])) - beside[0])

    def run(self, urn: Urn, count: int, fewest: int, budget: float) -> Draws:
        """Draw ``count`` supports, or no more than ``fewest`` once the budget of work is spent."""
        width = len(self._gram)
        record = Record(
            np.zeros((count, width)), np.zeros((count, width)),
            np.empty(count, np.intp), np.empty(count), np.zeros(width),
        )  # fmt: skip
        prior, state = self._filled(urn), self._state(self.levels)
        done = sample_supports(self.problem, prior, state, self.rng, record, fewest, int(budget))
        return Draws(
            record.means[:done],
            record.variances[:done],
            record.backgrounds[:done],
            record.log_posterior[:done],
            record.inclusion / done,
        )

    def _filled(self, urn: Urn) -> Prior:
        rates = np.full(len(self.prior.ridges), urn.rate)
        # Where there can be no background, the weakest slab has to hold the small effects.
        rates[0] = max(urn.weak_rate, _SMALL_EFFECTS * (self._open < FEWEST_COLUMNS))
        # With few rows, the best of many columns can also fit the noise that it is judged by.
        crowding = urn.caution * self.working.is_linear * self._bar / self._free
        return self.prior._replace(rates=rates, seed=urn.seed, crowding=crowding)

    def _state(self, levels: Ints) -> SweptSupport:
        width, room, widest = len(self._gram), self._room, self.sizes.max(initial=1)
        return SweptSupport(
            levels, self.counters, np.empty(1), np.empty(room, np.intp), np.empty(width, np.intp),
            np.empty(len(self.prior.ridges)), aligned_zeros(room, room), aligned_zeros(room, width),
            np.empty(room), np.empty(width), np.empty(width), np.empty(width),
            np.empty((widest, widest + 1)),
        )  # fmt: skip

    def _without_forced(self, values: Floats) -> Floats:
        basis = self._forced_basis
        return values if basis is None else values - basis @ (basis.T @ values)

    def _prior(self, log_odds: Floats) -> Prior:
        working, energy = self.working, self._energy / self.common
        strongest = 16 * energy
        if working.is_linear:
            noise = max(working.residual @ working.residual, 1e-10 * self._totals[0]) or 1.0
            strongest = 4 * self._free * max(self._totals[0] / noise, 4.0)
        count = max(int(np.log(strongest / WEAKEST_SLAB) / np.log(SLAB_RATIO) + 0.37) + 1, 3)
        levels = np.arange(count)
        return Prior(
            self.starts,
            np.repeat(np.arange(len(self.sizes)), self.sizes),
            np.repeat(self.sizes == 1, self.sizes).astype(float),
            np.flatnonzero((self.sizes > 1) & (log_odds > -1e8)),
            np.repeat(log_odds, self.sizes),
            energy / (WEAKEST_SLAB * SLAB_RATIO**levels),
            np.ones(count),
            1.0,
            0.0,
            self._open + _SPARE,
        )

    def _use(self, background: Background) -> None:
        """Evidence is tempered by the common inflation, as if there were fewer rows."""
        self.background, self.counters[BACKGROUND] = background, 0
        shares, projections, responses = (
            background.shares,
            background.projections,
            background.responses,
        )
        common, count, width = self.common, len(shares), len(self._gram)
        correlations = self._correlations - (shares[:, None] * responses.T) @ projections
        self.problem = Products(
            self._gram if common == 1 else self._gram / common,
            projections,
            shares / common,
            (self._gram.diagonal() - shares @ projections**2) / common,
            correlations / common,
            (self._totals - shares @ responses**2) / common,
            background.log_weights / (common if self.working.is_linear else 1.0),
            np.empty((count - 1, width, width)),
            np.zeros((count - 1, width), bool),
            self._free / common if self.working.is_linear else 0.0,
        )
