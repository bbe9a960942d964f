"""One search for every loss: linearise at the best support so far, sample supports, and repeat."""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Floats, Ints
from .background import Background, Unsampled
from .blend import tuned_net
from .chain import EAGER, FEW, MANY, Chain, Draws
from .credible import PURITY
from .working import Outcome, Working

_ROUNDS, _ADMITTED = 12, 0.9
# With fewer rows than this, a true support can be hard to find at all.
_HARD_SEARCH = 100
# Draws of supports, and the multiplications after which a run is cut short.
_SHORT_RUN, _FIRST_RUN, _LONG_RUN, _BUDGET = 10, 50, 300, 6e8
# Above this probability, a background is taken to show that effects are many.
_CLEAR = 0.85
# The elastic net's share of the averaged coefficients, once the background rivals the noise.
_BLEND = 2 / 3
# Sampling costs the square of the support's size. In a large one, a column that beats every
# alternative by this t^2 is therefore taken as given.
_LARGE, _CERTAIN = 20, 50.0
# Sums of squares cannot resolve a residual below this share of the target.
_RESOLVED, _EXACT = 1e-8, 1e-24


@dataclass(frozen=True)
class SupportSpace:
    """What a search is over.

    Attributes
    ----------
    X : (n, p)
        Standardised columns, in an order that does not depend on the user's.
    terms : (p,) int
        Equal for adjacent columns that enter together.
    kept : int array
        Columns that are in every support.
    candidates : int
        The number of other terms, including any that screening left out.
    unsampled, gram
        The whole design, if ``X`` is only part of it, and ``X'X``, if it is at hand.
    """

    X: Floats
    terms: Ints
    kept: Ints
    candidates: int
    strictness: float = 1.0
    unsampled: Unsampled | None = None
    gram: Floats | None = None


@dataclass(frozen=True)
class Posterior:
    """The draws, the problem that they came from, and the columns that were in all of them."""

    working: Working
    draws: Draws
    forced: Ints
    background: Background
    unsampled: Unsampled | None = None
    is_diffuse: bool = False

    def coefficients(self) -> tuple[Floats, Floats | None]:
        """The averaged coefficients of the sampled columns, and what to add to those of all."""
        coef, spread = self._mean()
        signal = self.background.signals[self.draws.backgrounds].mean()
        weight = _BLEND * np.clip(2 * signal - 0.5, 0, 1)
        if not (weight and self.background.is_concentrated):
            return coef, spread
        working, unsampled = self.working, self.unsampled
        free = np.union1d(self.forced, np.flatnonzero(self.draws.inclusion > 0.99))
        if unsampled is None:
            X, columns = working.design.copy(), np.arange(len(coef))
        else:
            X, columns = working.centred(working.transform(unsampled.X.copy())), unsampled.sampled
            X[:, columns] = working.design
        net = tuned_net(X, working.response(raw=True), columns[free], working.outcome.fit_intercept)
        coef += weight * (net[columns] - coef)
        net[columns] = 0.0
        return coef, None if spread is None else spread + weight * (net - spread)

    def scores(self) -> Floats:
        """Minus twice the highest log posterior met at each size, less the empty support's."""
        sizes = np.count_nonzero(self.draws.variances, axis=1) + len(self.forced)
        scores = np.full(sizes.max() + 1, np.inf)
        scores[len(self.forced)] = 0.0
        np.minimum.at(scores, sizes, -2 * self.draws.log_posterior)
        return scores

    def _mean(self) -> tuple[Floats, Floats | None]:
        working, forced, background, draws = self.working, self.forced, self.background, self.draws
        coef, dual = draws.means.mean(axis=0), np.zeros(len(background.values))
        if not self.is_diffuse:
            coef *= _discounts(draws, working.gram)
        for size in np.unique(draws.backgrounds[draws.backgrounds > 0]):
            among = draws.backgrounds == size
            rest = background.responses[:, 1] - background.projections @ draws.means[among].mean(0)
            dual += among.mean() * background.shares[size] / background.values * rest
        spread, fitted = None, np.zeros(len(working.X))
        if self.unsampled is None or background.basis is None:
            coef += dual @ background.projections
        else:
            spread = working.transform(background.basis @ dual, adjoint=True) @ self.unsampled.X
            fitted = working.transform(self.unsampled.X @ spread)
        if forced.size:
            rest = working.response(raw=True) - working.design @ coef - fitted
            coef[forced] += _least_squares(working, forced, rest)
        return coef, spread


def _least_squares(working: Working, columns: Ints, response: Floats) -> np.ndarray:
    """By the Gram matrix, which is at hand, unless that would lose digits."""
    gram = working.gram[np.ix_(columns, columns)]
    values = np.linalg.eigvalsh(gram)
    if values[0] > 1e-4 * values[-1]:
        return np.linalg.solve(gram, (response @ working.design)[columns])
    return np.linalg.lstsq(working.design[:, columns], response)[0]


def linearise(X: Floats, outcome: Outcome, support: Ints, gram: Floats | None = None) -> Working:
    """Fit a support, with the dispersion that it shows, and make the working problem there."""
    columns = X[:, support]
    fit = outcome.fit(columns)
    for _ in range(2):
        loss = outcome.loss.adapted(outcome.y, fit.eta, len(fit.coef))
        if loss != outcome.loss:
            outcome = replace(outcome, loss=loss)
            fit = outcome.fit(columns, fit.coef)
    return Working(X, outcome, support, fit, gram)


def average_supports(
    search: SupportSpace, outcome: Outcome, start: Ints | None = None, explore_only: bool = False
) -> Posterior:
    """Sample the posterior over supports, from the support ``start``."""
    X, forced = search.X, search.kept
    chain = Chain(search.terms, search.candidates, search.strictness)
    support = forced if start is None else np.union1d(forced, start)
    chain.start_at(support)
    # Draws are cheap among few columns, and beside the work that many rows or columns have needed.
    effort = int(
        np.clip(max(500 // max(X.shape[1], 1), len(X) // 100, search.candidates // 1000), 1, 3)
    )
    short = effort if len(X) < _HARD_SEARCH else 1
    seen: set[int] = set()
    working = linearise(X, outcome, support, search.gram)
    for turn in range(_ROUNDS):
        if turn:
            working = linearise(X, working.outcome, support, working.plain_gram)
        if outcome.loss.is_linear and _share_left(working, forced) < _RESOLVED:
            forced = _needed(working, search)
            working = linearise(X, outcome, forced, working.plain_gram)
        if len(support) > len(forced) + _LARGE:
            forced = np.union1d(forced, _beyond_doubt(working, search.terms))
        if len(forced) == X.shape[1] or _is_exact(working):
            return Posterior(working, Draws.empty(X.shape[1]), forced, Background.none(X.shape[1]))
        chain.aim(working, forced, len(np.unique(search.terms[np.setdiff1d(forced, search.kept)])))
        if not turn:
            chain.run(EAGER, short * _SHORT_RUN, 3, _BUDGET / 100)
        draws = chain.run(FEW, short * _SHORT_RUN, 5, _BUDGET / 20)
        seen.update(support.tolist())
        mode = draws.mode
        if working.residual is not working.raw_residual:
            # Once fitted, a column is credited with its rows' outliers, so it must be clear first.
            mode = mode[_effect_probabilities(draws, working.gram, mode) > _ADMITTED]
        best = np.union1d(forced, mode)
        # Doubtful columns come and go for ever; only a clear newcomer changes the problem.
        clear = best[
            draws.means[:, best].mean(axis=0) ** 2 > 4 * draws.variances[:, best].max(axis=0)
        ]
        if np.array_equal(best, support) or (turn and seen.issuperset(clear.tolist())):
            break
        support = best
    if explore_only:
        return Posterior(working, draws, forced, chain.background)
    chain.add_background(search.unsampled)
    draws, is_diffuse = _sample(chain, draws.mode, effort, short, _share_left(working, forced))
    return Posterior(working, draws, forced, chain.background, search.unsampled, is_diffuse)


def _sample(
    chain: Chain, likely: Ints, effort: int, short: int, unexplained: float
) -> tuple[Draws, bool]:
    """The final draws, and whether effects are many: a clear background, where much is at stake."""
    # Among independent columns a background is only more noise, so it stays only if it is clear.
    may_confound, draws = chain.background.is_concentrated, None
    if may_confound or (chain.background.values.size and chain.background_odds(likely) > 0):
        draws = chain.run(FEW, effort * _FIRST_RUN, 20, _BUDGET / 5)
        if np.mean(draws.backgrounds > 0) > _CLEAR - 0.1:
            draws = draws.joined(chain.run(FEW, effort * _FIRST_RUN, 20, _BUDGET / 5))
        probability = np.mean(draws.backgrounds > 0)
        if probability > (_CLEAR if unexplained > 0.5 else 0.99):
            budget = _BUDGET * np.clip(2 * unexplained - 0.3, 0.05, 1)
            for _ in range(3):  # a run's length of step follows the size that it starts at
                chain.run(MANY, 2 * _SHORT_RUN, 5, budget / 20)
            return chain.run(MANY, effort * _LONG_RUN, 40, budget), True
        draws = draws if may_confound or probability > _CLEAR else None
    if draws is None:
        chain.drop_background()
        draws = chain.run(FEW, max(short, min(effort, 2)) * _FIRST_RUN, 30, _BUDGET / 2)
    if more := min(_FIRST_RUN * round(3 * draws.doubt), _LONG_RUN):
        draws = draws.joined(chain.run(FEW, effort * more, 30, _BUDGET / 2))
    return draws, False


def _discounts(draws: Draws, gram: Floats) -> Floats:
    """Where effects are few, what each column's mean counts for."""
    drawn, factors = np.flatnonzero(draws.variances.any(axis=0)), np.ones(len(gram))
    inclusion = draws.inclusion[drawn]
    # A column that was drawn by luck counts only for its probability.
    factors[drawn] = np.minimum(inclusion / np.mean(draws.variances[:, drawn] > 0, axis=0), 1)
    # The prior errs towards finding effects, so the odds that one exists at all are halved.
    factors[drawn] /= 2 - _effect_probabilities(draws, gram, drawn)
    return factors


def _effect_probabilities(draws: Draws, gram: Floats, columns: Ints) -> Floats:
    """That each of some columns, or a rival of it, has an effect."""
    drawn, norms = np.flatnonzero(draws.variances.any(axis=0)), np.sqrt(np.abs(gram.diagonal()))
    alike = np.abs(gram[np.ix_(columns, drawn)]) > PURITY * np.outer(norms[columns], norms[drawn])
    return np.minimum(alike @ draws.inclusion[drawn], 1)


def _beyond_doubt(working: Working, terms: Ints) -> Ints:
    """The single columns of a fit that could be neither dropped nor replaced."""
    reference, gram, response = working.reference, working.gram, working.response(raw=False)
    rows, correlation = gram[reference], response @ working.design
    inverse = np.linalg.pinv(rows[:, reference], hermitian=True)
    coef, loadings, own = inverse @ correlation[reference], inverse @ rows, inverse.diagonal()
    pivots = gram.diagonal() - np.einsum("ij,ij->j", loadings, rows)
    freed = np.maximum(pivots + loadings**2 / own[:, None], 1e-10 * gram.diagonal() + 1e-200)
    gains = (correlation - coef @ rows + loadings * (coef / own)[:, None]) ** 2 / freed
    gains[:, reference] = 0.0
    common, inflation = working.inflation
    noise = common * inflation[reference]
    if working.is_linear:
        noise *= working.residual @ working.residual / max(len(response) - len(reference) - 1, 1)
    single = np.bincount(terms)[terms[reference]] == 1
    return reference[single & (coef**2 / own - gains.max(axis=1) > _CERTAIN * noise)]


def _share_left(working: Working, forced: Ints) -> float:
    response, residual = working.response(raw=True, without=forced), working.raw_residual
    return float(residual @ residual / (response @ response or 1.0))


def _is_exact(working: Working) -> bool:
    y = working.outcome.y
    if not working.is_linear:
        return (
            working.outcome.fit_intercept
            and not np.ptp(y)
            and not np.any(working.outcome.rows.offset)
        )
    return bool(working.raw_residual @ working.raw_residual <= _EXACT * (y @ y))


def _needed(working: Working, search: SupportSpace) -> Ints:
    """The terms of a nearly exact fit that stand far above what it leaves."""
    reference, y = working.reference, working.outcome.y
    coef = working.fit.coef[int(working.outcome.fit_intercept) :]
    left = max(working.raw_residual @ working.raw_residual, _EXACT * (y @ y))
    needed = reference[coef**2 * working.gram.diagonal()[reference] > 100 * left]
    return np.union1d(search.kept, np.flatnonzero(np.isin(search.terms, search.terms[needed])))
