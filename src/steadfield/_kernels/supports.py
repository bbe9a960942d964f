"""A Gibbs sampler over supports, with the coefficients and the noise integrated out.

A term is one column, or several adjacent ones that enter together. Each term in the support has a
level, which names the ridge of its Gaussian slab. The state is the swept Gram matrix, from which
every column is judged at once, and a change of support costs (size x columns).
"""

from typing import NamedTuple

import numpy as np

from .._types import Bools, Floats, Ints
from .jit import vector_kernel

_NEVER = -1e9
# Draws between fresh starts, against rounding.
_REFRESH = 16
_LOG_2 = float(np.log(2))
_SQRT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))


class Problem(NamedTuple):
    """Sums of products under each background: the first axis of all but the first two fields.

    Background ``g`` has the Gram matrix ``gram - projections' diag(shares[g]) projections``, whose
    rows are made in ``rows`` when first needed. Of the two targets, only the first has a say in the
    support, and only the second has its coefficients recorded. With ``freedom`` 0 the noise
    variance is known to be one.
    """

    gram: Floats
    projections: Floats
    shares: Floats
    diagonals: Floats
    correlations: Floats
    totals: Floats
    log_weights: Floats
    rows: Floats
    made: Bools
    freedom: float


class Prior(NamedTuple):
    """A term joins level ``l`` at odds of ``rates[l] (count[l] + seed) / absent`` times its own.

    Each term that is already present lowers the log odds by ``crowding``.

    Term ``t`` is the columns from ``starts[t]``, and its own log odds are at the first of them.
    ``singles`` is 1 for a column that is a term by itself, and ``groups`` lists the other terms.
    """

    starts: Ints
    terms: Ints
    singles: Floats
    groups: Ints
    log_odds: Floats
    ridges: Floats
    rates: Floats
    seed: float
    crowding: float
    candidates: float


class Record(NamedTuple):
    """What each draw was, and the sum over draws of each column's probability given the rest."""

    means: Floats
    variances: Floats
    backgrounds: Ints
    log_posterior: Floats
    inclusion: Floats


class State(NamedTuple):
    """The support, swept. ``counters`` is indexed by the constants below."""

    levels: Ints
    counters: Ints
    rss: Floats
    members: Ints
    places: Ints
    level_counts: Floats
    inverse: Floats
    loadings: Floats
    coef: Floats
    correlation: Floats
    pivots: Floats
    weights: Floats


COLUMNS, TERMS, BACKGROUND, WORK = range(4)


@vector_kernel
def _log(x: float) -> float:
    """The logarithm to 1e-10, in a form that vectorises, which the library's does not."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    s = z * z
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11)))))
    return 2 * z * series + exponent * _LOG_2


@vector_kernel
def _exp(x: float) -> float:
    """The exponential to 1e-10 between -300 and 300, and constant outside; see `_log`."""
    x = min(max(x, -300.0), 300.0)
    power = np.floor(x * (1 / _LOG_2) + 0.5)
    r = x - power * _LOG_2
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    return series * np.int64((np.int64(power) + 1023) << 52).view(np.float64)


@vector_kernel
def _gram_row(problem: Problem, background: int, j: int) -> Floats:
    if background == 0:
        return problem.gram[j]
    row = problem.rows[background - 1, j]
    if not problem.made[background - 1, j]:
        plain, projections = problem.gram[j], problem.projections
        for i in range(len(row)):
            row[i] = plain[i]
        for r in range(len(projections)):
            other = projections[r]
            weight = problem.shares[background, r] * other[j]
            for i in range(len(row)):
                row[i] -= weight * other[i]
        problem.made[background - 1, j] = True
    return row


@vector_kernel
def _add_column(state: State, gram: Floats, j: int, ridge: float) -> None:
    k, loadings, inverse, coef = state.counters[COLUMNS], state.loadings, state.inverse, state.coef
    members, correlation, pivots = state.members, state.correlation, state.pivots
    pivot, reach, width = max(pivots[j], 0.0) + ridge, correlation[j], len(pivots)
    row, scale = loadings[k], 1 / pivot
    for i in range(width):
        row[i] = gram[i] * scale
    for a in range(k):
        weight = gram[members[a]] * scale
        for i in range(width):
            row[i] -= weight * loadings[a, i]
        inverse[k, a] = inverse[a, k] = -loadings[a, j] * scale
    inverse[k, k] = scale
    for a in range(k):
        weight = loadings[a, j]
        for i in range(width):
            loadings[a, i] -= weight * row[i]
        for b in range(k):
            inverse[a, b] -= weight * inverse[k, b]
        coef[a] -= weight * reach * scale
    for i in range(width):
        correlation[i] -= reach * row[i]
        pivots[i] -= pivot * row[i] * row[i]
    coef[k], members[k], state.places[j] = reach * scale, j, k
    state.rss[0] -= reach * reach * scale
    state.counters[COLUMNS] += 1
    state.counters[WORK] += (k + 2) * width


@vector_kernel
def _drop_column(state: State, j: int) -> None:
    last, place, members = state.counters[COLUMNS] - 1, state.places[j], state.members
    loadings, inverse, coef = state.loadings, state.inverse, state.coef
    correlation, pivots = state.correlation, state.pivots
    pivot, row, width = 1 / inverse[place, place], loadings[place], len(pivots)
    reach = coef[place] * pivot
    for i in range(width):
        correlation[i] += reach * row[i]
        pivots[i] += pivot * row[i] * row[i]
    state.rss[0] += reach * coef[place]
    for a in range(last + 1):
        if a != place:
            weight = inverse[a, place] * pivot
            for i in range(width):
                loadings[a, i] -= weight * row[i]
            for b in range(last + 1):
                inverse[a, b] -= weight * inverse[place, b]
            coef[a] -= weight * coef[place]
    if place != last:
        for i in range(width):
            row[i] = loadings[last, i]
        for a in range(last + 1):
            inverse[place, a] = inverse[last, a]
        for a in range(last + 1):
            inverse[a, place] = inverse[a, last]
    coef[place], members[place] = coef[last], members[last]
    state.places[members[last]] = place
    state.places[j] = -1
    state.counters[COLUMNS] = last


@vector_kernel
def _add(problem: Problem, prior: Prior, state: State, term: int, level: int) -> None:
    for j in range(prior.starts[term], prior.starts[term + 1]):
        gram = _gram_row(problem, state.counters[BACKGROUND], j)
        _add_column(state, gram, j, prior.ridges[level])
    state.levels[term] = level
    state.level_counts[level] += 1
    state.counters[TERMS] += 1


@vector_kernel
def _restart(problem: Problem, prior: Prior, state: State, background: int) -> None:
    """Make the state afresh from its levels."""
    pivots, correlation, places = state.pivots, state.correlation, state.places
    diagonal, plain = problem.diagonals[background], problem.correlations[background, 0]
    for j in range(len(pivots)):
        pivots[j], correlation[j], places[j] = diagonal[j], plain[j], -1
    state.rss[0] = problem.totals[background, 0]
    state.counters[COLUMNS], state.counters[TERMS], state.counters[BACKGROUND] = 0, 0, background
    state.level_counts[:] = 0.0
    for term, level in enumerate(state.levels):
        if level >= 0:
            _add(problem, prior, state, term, level)


@vector_kernel
def _log_posterior(problem: Problem, prior: Prior, state: State, background: int) -> float:
    """Of the present support under any background, over that of the empty one under none."""
    k, members = state.counters[COLUMNS], state.members
    factor, solved, counts = np.empty((k, k)), np.empty(k), np.zeros(len(prior.ridges))
    value, rss, terms = problem.log_weights[background], problem.totals[background, 0], 0
    for a in range(k):
        j, row = members[a], factor[a]
        gram, level = _gram_row(problem, background, j), state.levels[prior.terms[j]]
        ridge = prior.ridges[level]
        pivot, reach = gram[j] + ridge, problem.correlations[background, 0, j]
        for b in range(a):
            entry = gram[members[b]]
            for c in range(b):
                entry -= row[c] * factor[b, c]
            row[b] = entry / factor[b, b]
            pivot -= row[b] ** 2
            reach -= row[b] * solved[b]
        row[a] = np.sqrt(max(pivot, ridge))
        solved[a] = reach / row[a]
        rss -= solved[a] ** 2
        value -= _log(row[a] ** 2 / ridge) / 2
        if prior.starts[prior.terms[j]] == j:
            odds = prior.rates[level] * (counts[level] + prior.seed) / (prior.candidates - terms)
            value += _log(odds) + prior.log_odds[j] - min(prior.crowding * terms, 30.0)
            counts[level] += 1
            terms += 1
    total = problem.totals[0, 0]
    return value + _fit_gain(problem.freedom, total, total - rss)


@vector_kernel
def _fit_gain(freedom: float, rss: float, gain: float) -> float:
    """The rise in log-likelihood when the residual sum of squares falls from ``rss``."""
    return gain / 2 if freedom == 0 else -freedom / 2 * _log(max(1 - gain / rss, 1e-14))


@vector_kernel
def _column_evidence(freedom: float, rss: float, reach: float, pivot: float, ridge: float) -> float:
    """The log Bayes factor of an absent column."""
    pivot = max(pivot, 0.0) + ridge
    return _fit_gain(freedom, rss, reach * reach / pivot) - _log(pivot / ridge) / 2


@vector_kernel
def _group_evidence(problem: Problem, state: State, first: int, end: int, ridge: float) -> float:
    """The log Bayes factor of several absent columns together."""
    size, members, loadings = end - first, state.members, state.loadings
    if state.counters[COLUMNS] + size > len(members):
        return _NEVER
    block = np.empty((size, size + 1))
    for a in range(size):
        gram = _gram_row(problem, state.counters[BACKGROUND], first + a)
        block[a, size] = state.correlation[first + a]
        for b in range(size):
            block[a, b] = gram[first + b] + (ridge if a == b else 0.0)
            for c in range(state.counters[COLUMNS]):
                block[a, b] -= gram[members[c]] * loadings[c, first + b]
    log_det = gain = 0.0
    for a in range(size):
        pivot = max(block[a, a], ridge)
        log_det += np.log(pivot / ridge)
        gain += block[a, size] ** 2 / pivot
        for b in range(a + 1, size):
            for c in range(a + 1, size + 1):
                block[b, c] -= block[b, a] / pivot * block[a, c]
    return _fit_gain(problem.freedom, state.rss[0], gain) - log_det / 2


@vector_kernel
def _weigh(problem: Problem, prior: Prior, state: State, ridge: float) -> float:
    """Fill ``weights`` with each absent term's Bayes factor and odds, over a returned log scale."""
    weights, correlation, pivots = state.weights, state.correlation, state.pivots
    half, share, log_odds = problem.freedom / 2, 1 / state.rss[0], prior.log_odds
    # `_column_evidence`, with the branch outside the loops and fewer divisions.
    if state.counters[COLUMNS] == len(state.members):
        weights[:] = _NEVER
    elif half:
        for j in range(len(weights)):
            inverse = 1 / (abs(pivots[j]) + ridge)
            rest = abs(1 - correlation[j] * correlation[j] * inverse * share) + 1e-14
            weights[j] = log_odds[j] + _log(ridge * inverse) * 0.5 - half * _log(rest)
    else:
        for j in range(len(weights)):
            inverse = 1 / (abs(pivots[j]) + ridge)
            gain = correlation[j] * correlation[j] * inverse
            weights[j] = log_odds[j] + (_log(ridge * inverse) + gain) * 0.5
    for term in prior.groups:
        first, end = prior.starts[term], prior.starts[term + 1]
        weights[first:end] = _NEVER
        if state.levels[term] < 0:
            weights[first] = _group_evidence(problem, state, first, end, ridge) + log_odds[first]
    for a in range(state.counters[COLUMNS]):
        weights[state.members[a]] = _NEVER
    # Positive numbers are ordered as their bits are, and a maximum of integers vectorises.
    bits = np.int64(0)
    for j in range(len(weights)):
        bits = max(bits, np.float64(weights[j]).view(np.int64))
    top = np.int64(bits).view(np.float64)
    for j in range(len(weights)):
        weights[j] = _exp(weights[j] - top)
    state.counters[WORK] += 8 * len(weights)
    return top


@vector_kernel
def _pick(weights: Floats, uniform: float, nothing: float) -> int:
    """Draw an index in proportion to its weight, or -1 in proportion to ``nothing``."""
    total = nothing
    for i in range(len(weights)):
        total += weights[i]
    rest = uniform * total - nothing
    for i in range(len(weights) if rest >= 0 else 0):
        rest -= weights[i]
        if rest < 0:
            return i
    return -1


@vector_kernel
def _level_odds(prior: Prior, state: State, odds: Floats) -> float:
    """Fill in the prior odds that an absent term joins each level, and return their sum."""
    absent, total = max(prior.candidates - state.counters[TERMS], 1.0), 0.0
    absent *= _exp(min(prior.crowding * state.counters[TERMS], 30.0))
    for level in range(len(odds)):
        odds[level] = prior.rates[level] * (state.level_counts[level] + prior.seed) / absent
        total += odds[level]
    return total


@vector_kernel
def _step(problem: Problem, prior: Prior, state: State, uniform: Floats, odds: Floats) -> None:
    """Empty one place in the support, or open a new one, and draw what fills it, if anything."""
    starts, ridges, size, level = prior.starts, prior.ridges, state.counters[TERMS], -1
    if uniform[0] < 0.5:
        if size == 0:
            return
        rank, term = int(2 * uniform[0] * size), 0
        for j in state.members[: state.counters[COLUMNS]]:
            term = prior.terms[j]
            rank -= starts[term] == j
            if rank < 0:
                break
        level, state.levels[term] = state.levels[term], -1
        for j in range(starts[term], starts[term + 1]):
            _drop_column(state, j)
        state.level_counts[level] -= 1
        state.counters[TERMS] -= 1
    total = _level_odds(prior, state, odds)
    if level < 0:
        level = max(_pick(odds, uniform[1], 0.0), 0)
    top = _weigh(problem, prior, state, ridges[level])
    j = _pick(state.weights, uniform[2], (state.counters[TERMS] + 1) / total * _exp(-top))
    if j < 0:
        return
    term, rss = prior.terms[j], state.rss[0]
    for other, ridge in enumerate(ridges):
        if prior.singles[j]:
            evidence = _column_evidence(
                problem.freedom, rss, state.correlation[j], state.pivots[j], ridge
            )
        else:
            evidence = _group_evidence(problem, state, j, starts[term + 1], ridge)
        odds[other] = evidence + _log(odds[other])
    top = odds.max()
    for other in range(len(odds)):
        odds[other] = _exp(odds[other] - top)
    _add(problem, prior, state, term, max(_pick(odds, uniform[3], 0.0), 0))


@vector_kernel
def _write(problem: Problem, state: State, record: Record, draw: int) -> None:
    k, members, background = state.counters[COLUMNS], state.members, state.counters[BACKGROUND]
    correlation, rest = problem.correlations[background, 1], problem.totals[background, 1]
    for a in range(k):
        mean = 0.0
        for b in range(k):
            mean += state.inverse[a, b] * correlation[members[b]]
        record.means[draw, members[a]] = mean
        rest -= mean * correlation[members[a]]
    noise = max(rest, 1e-14 * problem.totals[0, 1]) / max(problem.freedom - 2, 1)
    noise = noise if problem.freedom else 1.0
    for a in range(k):
        record.variances[draw, members[a]] = noise * state.inverse[a, a]
    record.backgrounds[draw] = background


@vector_kernel
def _add_inclusion(
    problem: Problem, prior: Prior, state: State, uniform: float, odds: Floats, inclusion: Floats
) -> None:
    """Add each column's probability given the others, which varies less than its presence."""
    total = _level_odds(prior, state, odds)
    top = _weigh(problem, prior, state, prior.ridges[max(_pick(odds, uniform, 0.0), 0)])
    weights, singles, nothing = state.weights, prior.singles, _exp(-top) / total
    for j in range(len(weights)):
        inclusion[j] += singles[j] * weights[j] / (weights[j] + nothing)
    for a, j in enumerate(state.members[: state.counters[COLUMNS]]):
        level, pivot = state.levels[prior.terms[j]], 1 / state.inverse[a, a]
        gain = state.coef[a] ** 2 * pivot
        evidence = _fit_gain(problem.freedom, state.rss[0] + gain, gain) + prior.log_odds[j]
        evidence -= _log(pivot / prior.ridges[level]) / 2
        state.level_counts[level] -= 1
        state.counters[TERMS] -= 1
        without = _level_odds(prior, state, odds)
        state.level_counts[level] += 1
        state.counters[TERMS] += 1
        inclusion[j] += 1 / (1 + singles[j] * _exp(-evidence) / without)


@vector_kernel
def sample_supports(
    problem: Problem,
    prior: Prior,
    state: State,
    rng: np.random.Generator,
    record: Record,
    fewest: int,
    budget: int,
) -> int:
    """Fill the record, or stop after ``fewest`` draws once the budget of work is spent."""
    odds, uniform, count = np.empty(len(prior.ridges)), np.empty(4), len(problem.totals)
    state.counters[WORK] = 0
    _restart(problem, prior, state, state.counters[BACKGROUND])
    # Fixed within a run, since a length that follows the state would favour some states.
    steps = 10 + state.counters[TERMS]
    for draw in range(len(record.means)):
        if draw >= fewest and state.counters[WORK] > budget:
            return draw
        for _ in range(steps):
            for i in range(4):
                uniform[i] = rng.random()
            _step(problem, prior, state, uniform, odds)
        background = state.counters[BACKGROUND]
        other = (background + 1 + int(rng.random() * (count - 1))) % count
        now = _log_posterior(problem, prior, state, background)
        then = _log_posterior(problem, prior, state, other) if other != background else _NEVER
        if np.log(rng.random()) < then - now:
            now = then
            _restart(problem, prior, state, other)
        elif draw % _REFRESH == _REFRESH - 1:
            _restart(problem, prior, state, background)
        record.log_posterior[draw] = now
        _write(problem, state, record, draw)
        _add_inclusion(problem, prior, state, rng.random(), odds, record.inclusion)
    return len(record.means)


@vector_kernel
def weigh_backgrounds(problem: Problem, prior: Prior, state: State, log_posteriors: Floats) -> None:
    """Fill in the log posterior of the state's support under each background."""
    _restart(problem, prior, state, 0)
    for background in range(len(log_posteriors)):
        log_posteriors[background] = _log_posterior(problem, prior, state, background)
